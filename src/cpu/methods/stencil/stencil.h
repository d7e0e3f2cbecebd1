// Direct and separable sums for depthwise layers, single planes and few channels.
//
// A task copies the inputs of a block of outputs into a dense stage, and runs sweeps over it
// (stencil_sweep.h). A separable filter is a vertical sum and then a horizontal one. For
// that second sum the block is read as one long row, folded so that a vector lies below the one
// before it: taps that are a vector apart then form a column, and the same kernel serves.
//
// SIMD lanes run along the rows. With interleaved groups, a row holds the pixels of several groups
// in turn, as a channels-last array does.
#pragma once

#include <algorithm>
#include <memory>
#include <numeric>

#include "core/algorithm.h"
#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/io/planes.h"
#include "cpu/kernels/sums/stencil_sweep.h"

namespace faltung::cpu {

// Sizes count scalars. A unit is a group, or the groups that are interleaved.
struct StencilShape {
  TileGrid grid;
  Index lanes;
  Index scalar_bytes;
  bool separable;
  Index period;  // Interleaved groups; 0 for none.
  Index units;
  Index out_channels;
  Index pass_channels = 1;  // Input channels that are staged together.

  Index depth() const { return std::max<Index>(1, period); }
  // The fewest pixels that make whole vectors.
  Index fold() const { return lanes / std::gcd(lanes, depth()); }
  Index weight_size() const { return period == 0 ? 1 : period + lanes; }

  Index passes() const { return grid.phases() * ceil_div(grid.in_channels, pass_channels); }
  Index filter_weights() const {
    const Index rows = grid.rows.taps();
    const Index cols = grid.cols.taps();
    return grid.channels() * (separable ? rows + cols : rows * cols) * weight_size();
  }

  // Of a block of this many columns of outputs: the pixels that are computed, and that are staged.
  Index summed_cols(Index cols) const {
    return round_up(cols + (separable ? grid.cols.taps() - 1 : 0), fold());
  }
  Index staged_cols(Index cols) const {
    return summed_cols(cols) + (separable ? 0 : grid.cols.taps() - 1);
  }
  Index summed_rows() const { return round_up(grid.rows.tile_outputs(), kSweepRows / 2); }

  Index row_pitch() const {
    const Index line = kCacheLine / scalar_bytes;
    const Index width = staged_cols(grid.cols.tile_outputs()) * depth();
    return width < 4 * line ? round_up(width, lanes) : odd(ceil_div(width, line)) * line;
  }
  Index channel_pitch() const { return (summed_rows() + grid.rows.taps() - 1) * row_pitch(); }
  // With room for the folded sum to run on to whole rows.
  Index sum_size() const {
    return (summed_rows() * summed_cols(grid.cols.tile_outputs()) +
            (separable ? kSweepRows * fold() + grid.cols.taps() : 0)) *
           depth();
  }
};

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct StencilScratch {
  StencilScratch(const StencilShape& shape, Carver& carver)
      : stage(take(shape, carver, shape.pass_channels * shape.channel_pitch())),
        sums(take(shape, carver, shape.sum_size())),
        between(take(shape, carver, shape.separable ? shape.sum_size() : 0)),
        bias(take(shape, carver, shape.weight_size())) {}

  static T* take(const StencilShape& shape, Carver& carver, Index scalars) {
    return carver.take<T>(scalars * (shape.scalar_bytes / static_cast<Index>(sizeof(T))));
  }

  T* stage;
  T* sums;
  T* between;  // The vertical sums of a separable filter.
  T* bias;
};

// Of every filter's weights, in the order that the sweeps read them.
inline std::size_t weight_bytes(const StencilShape& shape) {
  return static_cast<std::size_t>(round_up(
      shape.units * shape.out_channels * shape.filter_weights() * shape.scalar_bytes, kCacheLine));
}

inline Rooms rooms_of(const Problem& problem, const StencilShape& shape) {
  Carver carver;
  StencilScratch<std::byte>(shape, carver);
  return {weight_bytes(shape), carver.used(), problem.max_workspace};
}

// For blocks of up to this many outputs, with the smallest passes.
StencilShape stencil_shape(const Problem& problem, Index rows, Index cols, Index period,
                           bool separable);

std::unique_ptr<Executable> make_stencil(const Problem& problem, const StencilShape& shape);

}  // namespace faltung::cpu
