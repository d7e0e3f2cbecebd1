// Cross-correlates each colour channel of an image that is read from top to bottom.
//
// A ring holds the rows that the current strip reaches, as they were decoded, while the next
// strip's are decoded into it. A strip is cut into tiles. For each, one thread gathers one channel
// with its halo and border as real numbers, filters that, and rounds it into the output. So those
// three steps work within a core's cache, and the result does not depend on the thread count.
#pragma once

#include <faltung/filter.h>

#include <optional>
#include <vector>

#include "formats/image.h"
#include "kernel/kernel.h"
#include "strips/strips.h"

namespace faltung::cli {

class StripFilter {
 public:
  // The tap at `anchor` lies on the pixel that is computed.
  StripFilter(const ImageReader& image, const Kernel& kernel, Pair anchor, Border border,
              int threads);

  Index rows() const { return rows_; }

  // As Strips::Make, for strips of rows().
  void make(Index first, Index count, std::byte* to);

 private:
  struct Tile {
    Index top;
    Index rows;
    Index left;
    Index cols;
    Index channel;
  };
  // One thread's.
  struct Scratch {
    Array input;
    Array output;
  };

  void read_ends();
  void read_until(Index end);
  const std::byte* source_row(Index row) const;
  template <class T>
  void gather(const Tile& tile, RealFor<T>* to) const;
  template <class T>
  void run(const Tile& tile, const Scratch& scratch, std::byte* strip) const;

  const ImageReader& image_;
  ImageShape shape_;
  Pair halo_;
  Pair anchor_;
  Border border_;
  int threads_;
  Filter filter_;
  Index reach_;  // Rows above and below a strip that it may need.
  Index rows_;
  Index tile_cols_;
  RowRing ring_;
  std::optional<RowRing> top_;  // With `wrap`, the reach_ rows at either end.
  std::optional<RowRing> bottom_;
  Index rows_read_ = 0;
  std::vector<Scratch> scratch_;
  std::future<void> reading_;  // Last, so that it is waited for before the ring is destroyed.
};

}  // namespace faltung::cli
