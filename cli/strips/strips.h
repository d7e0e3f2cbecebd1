// Working on an image a strip of rows at a time, so that it need not fit in memory.
#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <memory>

#include "formats/array.h"
#include "formats/image.h"

namespace faltung::cli {

// Each strip works through its halo anew, which then adds a quarter.
inline constexpr Index kRowsPerHaloRow = 4;

// Rows in a strip, for an operation that reads `halo` more than it writes.
Index strip_rows(Index row_bytes, Index height, Index halo);

// Runs `work` beside the caller, or with one thread when its result is asked for.
std::future<void> in_background(int threads, std::function<void()> work);

// Room for some rows of an image. Row y takes the place of row y - capacity.
class RowRing {
 public:
  RowRing(const Page& page, Index capacity) : rows_({DType::uint8, {capacity, page.row_bytes()}}) {}

  std::byte* operator()(Index row) const {
    const Dims& extents = rows_.layout().shape;
    return rows_.data<std::byte>() + row % extents[0] * extents[1];
  }

 private:
  Array rows_;
};

// Hands out the rows of one strip while the next is made.
class Strips {
 public:
  // Fills `count` rows, which lie one after another. Called for each strip in turn.
  using Make = std::function<void(Index first, Index count, std::byte* to)>;

  Strips(const Page& page, Index rows, int threads, Make make);

  const std::byte* row(Index row);

 private:
  void start_next();

  Index height_;
  Index rows_;
  int threads_;
  Make make_;
  RowRing ring_;
  Index ready_ = 0;         // Where the current strip ends.
  std::future<void> next_;  // Last, so that it is waited for before what it uses is destroyed.
};

// One page's way through a filter or to gray.
struct PageJob {
  const ImageFile& file;
  Index index;
  Page from;  // The file's page, and what else the user has said of it.
  Page to;
  int threads;
  std::atomic<Index>& clipped;  // Counts samples.
};

// The way of all of a file's pages.
struct StackJob {
  PageJob of_page(Index index, int own_threads) const {
    return {file, index, from(index), to(index), own_threads, clipped};
  }

  const ImageFile& file;
  std::function<Page(Index index)> from;
  std::function<Page(Index index)> to;
  int threads;
  std::atomic<Index>& clipped;
};

// For a kernel of three axes. Throws Error if the pages make no volume.
Depth volume_depth(const StackJob& job);

// As Picture::row.
using StackRows = std::function<const std::byte*(Index index, Index row)>;

// Hands out the rows of one page after another. Small pages are too small to share among threads,
// so each thread takes a page of its own, ahead of the one that is asked for.
class PageQueue {
 public:
  using Start = std::function<std::unique_ptr<Strips>(const PageJob& job)>;

  PageQueue(const StackJob& job, Start start) : job_(job), start_(std::move(start)) {}

  static StackRows rows(const StackJob& job, const Start& start) {
    return std::bind_front(&PageQueue::row, std::make_shared<PageQueue>(job, start));
  }

  const std::byte* row(Index index, Index row);

 private:
  void start_ahead();

  StackJob job_;
  Start start_;
  Index current_ = -1;
  std::unique_ptr<Strips> strips_;
  std::deque<std::future<std::unique_ptr<Strips>>> ahead_;  // From the page after the current one.
};

}  // namespace faltung::cli
