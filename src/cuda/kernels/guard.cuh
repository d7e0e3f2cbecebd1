// The guard on the GPU: tiles that the FFT cannot be trusted with are flagged, and summed directly.
#pragma once

#include "core/promise.h"
#include "cuda/kernels/direct.cuh"
#include "cuda/kernels/tiles.cuh"

namespace faltung::cuda {

inline constexpr int kGuardThreads = 128;

struct ClearArgs {
  unsigned* words;
  Index count;
};

static __global__ void __launch_bounds__(kGuardThreads) clear_marks(const ClearArgs args) {
  const Index index = Index{blockIdx.x} * kGuardThreads + thread_index();
  if (index < args.count) args.words[index] = 0;
}

struct Flags {
  Tiles tiles;
  unsigned* any;
  unsigned* each;  // [group][tile]
};

struct JudgeArgs {
  Flags flags;
  Marks marks;
  Tensor<const float> input;
  Phases rows;  // With the kernel in one piece.
  Phases cols;
  Smear smear;
};

// A block for each group and each tile.
static __global__ void __launch_bounds__(kGuardThreads) judge_tiles(const JudgeArgs args) {
  const Tiles& tiles = args.flags.tiles;
  const Problem& problem = tiles.problem;
  const Index group = blockIdx.x / args.marks.tile_count;
  const Tile tile = tiles.at(blockIdx.x % args.marks.tile_count);
  if (tile.rows.count <= 0 || tile.cols.count <= 0) return;
  constexpr Arithmetic kArithmetic(DType::float32);
  const float peak = args.marks.tiles[blockIdx.x].peak();
  const auto terms =
      static_cast<double>(problem.in_channels * problem.rows.kernel * problem.cols.kernel);
  const auto points = static_cast<double>(tiles.rows.length() * kTileCols);

  bool trusted = true;
  for (Index out = thread_index(); out < problem.out_channels; out += kGuardThreads) {
    // Only the largest tap is known, which bounds the filter's total from both sides.
    const double tap = args.marks.filters[group * problem.out_channels + out].peak();
    trusted = trusted && peak <= kArithmetic.ceiling(tap, terms, points) &&
              peak <= kArithmetic.ceiling(tap * terms, terms, points);
  }
  const Witnesses down(args.rows, tile.rows, problem.rows.input);
  const Witnesses across(args.cols, tile.cols, problem.cols.input);
  const auto least = static_cast<float>(
      std::max(kArithmetic.floor(), peak * kArithmetic.least_share(args.smear, 1)));
  const Planes<const float> planes = args.input.item(tile.image).at(group * problem.in_channels);
  const auto width = static_cast<int>(across.count());
  const int count = peak == 0 ? 0 : static_cast<int>(down.count()) * width;
  for (int index = thread_index(); index < count && trusted; index += kGuardThreads) {
    trusted = reaches(planes, problem.in_channels, down.at(index / width), across.at(index % width),
                      least);
  }
  if (trusted) return;
  atomicMax(args.flags.each + blockIdx.x, 1U);
  atomicMax(args.flags.any, 1U);
}

struct RedoArgs {
  DirectArgs<float> direct;
  Flags flags;
};

// The direct sum's grid. Only blocks with a pixel in a flagged tile do their work.
template <int Channels>
__global__ void __launch_bounds__(kDirectThreads, Channels == 1 ? 3 : 2)
    redo_tiles(const RedoArgs args) {
  if (*args.flags.any == 0) return;
  const DirectArgs<float>& direct = args.direct;
  const Tiles& tiles = args.flags.tiles;
  const unsigned* flags = args.flags.each + direct.group() * tiles.count();
  int& wanted = *shared_memory<int>();
  if (thread_index() == 0) wanted = 0;
  __syncthreads();
  FALTUNG_NO_UNROLL
  for (int pixel = 0; pixel < kThreadPixels; ++pixel) {
    const Place place = direct.place_of(direct.first_pixel() + pixel * kDirectThreads);
    if (flags[tiles.index_of(place.image, place.row, place.col)] != 0) atomicMax(&wanted, 1);
  }
  __syncthreads();
  if (wanted != 0) sum_block<float, float, Channels>(direct);
}

}  // namespace faltung::cuda
