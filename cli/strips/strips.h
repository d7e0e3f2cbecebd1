// Working on an image a strip of rows at a time, so that it need not fit in memory.
#pragma once

#include <future>

#include "formats/array.h"
#include "formats/pixels.h"

namespace faltung::cli {

// Rows in a strip, for an operation that reads `halo` more than it writes.
Index strip_rows(const ImageShape& shape, Index halo);

// Runs `work` beside the caller, or with one thread when its result is asked for.
std::future<void> in_background(int threads, std::function<void()> work);

// Room for some rows of an image. Row y takes the place of row y - capacity.
class RowRing {
 public:
  RowRing(const ImageShape& shape, Index capacity)
      : rows_({DType::uint8, {capacity, shape.row_bytes()}}) {}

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

  Strips(const ImageShape& shape, Index rows, int threads, Make make);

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

}  // namespace faltung::cli
