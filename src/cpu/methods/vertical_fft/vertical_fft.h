// An FFT down the columns and a direct sum along the rows, for narrow kernels on few channels.
//
// SIMD lanes run along the rows throughout, so nothing is transposed, tiles may have any width, and
// a filter's spectrum is only as wide as the filter. For each tile:
//
//   1. Copy the rows of one butterfly, and do the first pass on them while they are in the cache.
//      The columns are real, so their halves pair up (lane_fft.h).
//   2. For each block that this leaves: do the other passes, correlate each row with that frequency
//      of the filter, and undo those passes.
//   3. Undo the first pass on the rows of one butterfly, and store those that are valid.
//
// This header has the sizes that the stages (vertical_fft.cpp) and their cost model
// (vertical_fft_cost.cpp) share.
#pragma once

#include <memory>

#include "core/algorithm.h"
#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/fft/fft_recipe.h"
#include "cpu/io/planes.h"
#include "cpu/kernels/fft/row_taps.h"

namespace faltung::cpu {

// Sizes count scalars.
struct VerticalFftShape {
  TileGrid grid;
  FftRecipe fft;  // Half a tile's height.
  Index lanes;
  Index scalar_bytes;
  Index out_channels;  // Of a group.
  bool uncached_outputs = false;

  Index points() const { return fft.length; }
  Index channels() const { return grid.channels(); }
  Index filters() const { return channels() * out_channels; }
  bool in_place() const { return filters() == 1; }

  // What the sums for this many outputs read, if their inputs start `shift` into a row.
  Index row_width(Index outputs, Index shift) const {
    return round_up(shift + round_up(outputs, lanes) + grid.cols.taps() - 1, 2 * lanes);
  }

  // Planes and filters are [point][re, im][column].
  Index pitch() const {
    const Index line = kCacheLine / scalar_bytes;
    return odd(ceil_div(row_width(grid.cols.tile_outputs(), lanes - 1 + kTapOverreach), line)) *
           line;
  }
  Index filter_pitch() const { return round_up(grid.cols.taps(), lanes); }
  Index plane_size() const { return 2 * points() * pitch(); }
  Index filter_size() const { return 2 * points() * filter_pitch(); }
};

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct VerticalFftScratch {
  VerticalFftScratch(const VerticalFftShape& shape, Carver& carver)
      : filters(take(shape, carver, shape.filters() * shape.filter_size())),
        inputs(take(shape, carver, shape.channels() * shape.plane_size())),
        sums(shape.in_place() ? inputs : take(shape, carver, shape.plane_size())),
        rows(carver.take<const T*>(2 * shape.points())),
        live(carver.take<Range>(shape.channels())),
        gains(carver.take<double>(shape.out_channels)) {}

  static T* take(const VerticalFftShape& shape, Carver& carver, Index scalars) {
    return carver.take<T>(scalars * (shape.scalar_bytes / static_cast<Index>(sizeof(T))));
  }

  T* filters;  // Of one group: [output][channel]
  T* inputs;   // [channel]
  T* sums;
  const T** rows;  // Where the array has each row of a tile.
  Range* live;     // For each channel, the columns of its window that are not border zeros.
  double* gains;   // For the guard, of each output.
};

inline Rooms rooms_of(const Problem& problem, const VerticalFftShape& shape) {
  Carver carver;
  VerticalFftScratch<std::byte>(shape, carver);
  return {0, carver.used(), problem.max_workspace};
}

// For tiles of this height, which is even and at least 4, and of up to this many columns of
// outputs.
VerticalFftShape vertical_fft_shape(const Problem& problem, Index tile_rows, Index output_cols);

std::unique_ptr<Executable> make_vertical_fft(const Problem& problem,
                                              const VerticalFftShape& shape);

}  // namespace faltung::cpu
