// The guard on the GPU: after the FFT, each output adds up the magnitudes of its terms until they
// are enough for its tile's error. One that runs out of terms has its direct sum.
#pragma once

#include <cmath>

#include "core/promise.h"
#include "cuda/kernels/tiles.cuh"

namespace faltung::cuda {

inline constexpr int kGuardThreads = 128;

struct ClearArgs {
  Extremes* marks;
  Index count;
};

static __global__ void __launch_bounds__(kGuardThreads) clear_marks(const ClearArgs args) {
  const Index index = Index{blockIdx.x} * kGuardThreads + thread_index();
  if (index < args.count) args.marks[index].bits = 0;
}

// Combines a value from each thread of the block, in a fixed order, and gives it to all.
template <class Combine>
__device__ __forceinline__ double reduce_block(double own, const Combine& combine) {
  double* const values = shared_memory<double>();
  __syncthreads();
  values[thread_index()] = own;
  for (int half = kGuardThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (thread_index() < half)
      values[thread_index()] = combine(values[thread_index()], values[thread_index() + half]);
  }
  __syncthreads();
  return values[0];
}

__device__ __forceinline__ double block_sum(double own) {
  return reduce_block(own, [](double a, double b) { return a + b; });
}

struct JudgeArgs {
  Tiles tiles;
  Marks marks;
  FilterSize* filters;
  Tensor<const float> input;
  Tensor<const float> weight;
  Results results;
  Smear smear;
  double tolerance;
};

// A block for each output channel.
static __global__ void __launch_bounds__(kGuardThreads) measure_filters(const JudgeArgs args) {
  const Problem& problem = args.tiles.problem;
  const Index width = problem.cols.kernel;
  const Index plane = problem.rows.kernel * width;
  double total = 0;
  double squares = 0;
  double fractions = 0;
  for (Index at = thread_index(); at < problem.in_channels * plane; at += kGuardThreads) {
    const double tap =
        *args.weight.item(blockIdx.x).at(at / plane, at % plane / width, at % width).data;
    total += fabs(tap);
    squares += tap * tap;
    fractions += fabs(tap - rint(tap));
  }
  const double norm = sqrt(block_sum(squares));
  const FilterSize size{block_sum(total), norm, norm, true, block_sum(fractions) == 0};
  if (thread_index() == 0) args.filters[blockIdx.x] = size;
}

// One output channel's part of one tile.
class Judged {
 public:
  __device__ __forceinline__ Judged(const JudgeArgs& args, const Tile& tile, Index channel)
      : problem_(args.tiles.problem),
        tile_(tile),
        image_(
            args.input.item(tile.image).at(channel / problem_.out_channels * problem_.in_channels)),
        taps_(args.weight.item(channel)),
        outputs_(args.results.output.item(tile.image).at(channel)) {}

  // Calls visit(row, col, output) for this thread's share.
  template <class Visit>
  __device__ __forceinline__ void for_each_output(const Visit& visit) const {
    const auto width = static_cast<int>(tile_.cols.count);
    for (int at = thread_index(); at < tile_.rows.count * width; at += kGuardThreads) {
      const Index row = tile_.rows.at(at / width);
      const Index col = tile_.cols.at(at % width);
      visit(row, col, *outputs_.at(0, row, col).data);
    }
  }

  // Whether the inputs of the tile's windows are whole numbers.
  __device__ __forceinline__ bool has_whole_inputs(const Tiles& tiles) const {
    double fractions = 0;
    for (Index term = 0; term < tiles.terms() && fractions == 0; ++term) {
      const Source source = tiles.source_of({term, 1});
      const Samples rows = tiles.rows.inputs_of(tile_.rows, source.row_phase);
      const Samples cols = tiles.cols.inputs_of(tile_.cols, source.col_phase);
      for (Index at = thread_index(); at < rows.count * cols.count; at += kGuardThreads) {
        const float value = input(source.channels.first, row_of(rows.at(at / cols.count)),
                                  cols.at(at % cols.count));
        fractions += fabsf(value - rintf(value)) > 0 ? 1 : 0;
      }
    }
    return block_sum(fractions) == 0;
  }

  // Adds up the magnitudes of an output's terms until they reach `least`, which is true. If they
  // never do, `sum` is the direct sum.
  __device__ __forceinline__ bool reaches(Index row, Index col, double least, double& sum) const {
    double magnitudes = 0;
    for (Index channel = 0; channel < problem_.in_channels; ++channel) {
      for (Index i = 0; i < problem_.rows.kernel; ++i) {
        const Index source = row_of(problem_.rows.position(row, i));
        for (Index j = 0; j < problem_.cols.kernel; ++j) {
          const double term = double{*taps_.at(channel, i, j).data} *
                              input(channel, source, problem_.cols.position(col, j));
          sum += term;
          magnitudes += fabs(term);
        }
        if (magnitudes > least) return true;
      }
    }
    return false;
  }

 private:
  __device__ __forceinline__ Index row_of(Index position) const {
    return source_index(position, problem_.rows.input, problem_.border);
  }
  __device__ __forceinline__ float input(Index channel, Index row, Index position) const {
    const Index col = source_index(position, problem_.cols.input, problem_.border);
    return row < 0 || col < 0 ? 0.0F : __ldg(image_.at(channel, row, col).data);
  }

  const Problem& problem_;
  Tile tile_;
  Planes<const float> image_;
  Planes<const float> taps_;
  Planes<float> outputs_;
};

// A block for each output channel and each tile. Left to itself, ptxas spills to fit a fifth block.
static __global__ void __launch_bounds__(kGuardThreads, 4) judge_outputs(const JudgeArgs args) {
  constexpr Arithmetic kArithmetic(DType::float32);
  const Tiles& tiles = args.tiles;
  const Index channel = blockIdx.x / args.marks.tile_count;
  const Index index = blockIdx.x % args.marks.tile_count;
  const Tile tile = tiles.at(index);
  if (tile.empty()) return;
  const FilterSize filter = args.filters[channel];
  const double peak = args.marks.of_tile(channel / tiles.problem.out_channels, index)->peak();
  const Results& results = args.results;
  const double bias = results.bias == nullptr ? 0 : results.bias[channel * results.bias_stride];
  const Judged judged(args, tile, channel);

  double least = HUGE_VAL;
  if (peak <=
      kArithmetic.ceiling(filter.total, static_cast<double>(tiles.rows.length() * kTileCols))) {
    if (peak == 0 || filter.total == 0) return;  // Zeros transform exactly.
    double own = 0;
    judged.for_each_output(
        [&](Index, Index, float output) { own = fmax(own, fabs(output - bias)); });
    const double largest =
        fmin(peak * filter.total, reduce_block(own, [](double a, double b) { return fmax(a, b); }));
    const double of_peak = largest / (peak * filter.norm);
    const double of_gain = filter.total / filter.norm;
    const double error =
        kArithmetic.error(kArithmetic.rounding * peak *
                              sqrt(args.smear.squared(of_peak * of_peak, 0, 1, of_gain * of_gain)),
                          filter);
    least = error / args.tolerance;
    if (filter.whole && bias == rint(bias) && judged.has_whole_inputs(tiles)) {
      if (rounds_to_truth(error, largest, bias, kArithmetic.rounding))
        return judged.for_each_output(
            [](Index, Index, float& output) { output = rintf(output) + 0.0F; });
      least = fmax(least, kArithmetic.inexact());
    }
  }
  const double near = least + 4 * kArithmetic.rounding * fabs(bias);
  judged.for_each_output([&](Index row, Index col, float& output) {
    double sum = 0;
    if (fabs(output - bias) > near || judged.reaches(row, col, least, sum)) return;
    output = static_cast<float>(sum + bias);
  });
}

}  // namespace faltung::cuda
