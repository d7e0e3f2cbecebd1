// Bounds the sums of magnitudes S of a layer, with work that all its filters share.
//
// Clip the magnitudes of inputs and taps, and divide by the clips, so that x and w lie in [0, 1].
// Then xw >= x - (1 - w). So S over the two clips is at least the sum of a window's inputs, less
// what the taps lack of being all ones. These kernels find that sum for each output.
#pragma once

#include "cuda/kernels/tile_fft.cuh"

namespace faltung::cuda {

inline constexpr int kTallyWarps = 4;
inline constexpr Index kMostTalliedTerms = 4096;  // Their sum is good to 3e-4.

// From a tile's largest input. Activations have a few that are far above the others.
__device__ __forceinline__ float input_clip(const Mark& mark) {
  const float clip = size_from<float>(mark.largest) / 16;
  return clip > 0x1p-80F && clip < 0x1p80F ? clip : 0;
}

struct TallyArgs {
  Tiles tiles;
  Arrays arrays;
  Index group;
  Range slab;
  const Mark* marks;  // [tile][term]
  float* row_sums;    // These two are [tile][row][col].
  float* sums;

  // A warp for each.
  __device__ __forceinline__ unsigned line() const {
    return blockIdx.x * kTallyWarps + warp_index();
  }
};

// Over the terms, and the columns of each window.
static __global__ void __launch_bounds__(kTallyWarps* kWarp) tally_rows(const TallyArgs args) {
  const Tiles& tiles = args.tiles;
  const auto terms = static_cast<int>(tiles.terms());
  const auto length = static_cast<unsigned>(tiles.rows.length());
  const unsigned in_slab = args.line() / length;
  const Tile tile = tiles.at(args.slab.first + in_slab);
  const float clip = input_clip(Mark::of_all(args.marks + Index{in_slab} * terms, terms));
  const auto channels = static_cast<int>(tiles.in_channels);
  float* const own = shared_memory<float>() + warp_index() * kTileCols;
  FALTUNG_NO_UNROLL
  for (int col = lane_index(); col < kTileCols; col += kWarp) {
    float sum = 0;
    for (int term = 0; term < terms && clip > 0 && !tile.empty(); term += channels) {
      const Patch patch = tiles.input(args.arrays, tile, args.group, term);
      const std::byte* const row = patch.row_start(args.line() % length);
      const Index source = patch.column(col);
      if (row == nullptr || source < 0) continue;
      with_stored(patch.dtype, [&]<class Stored>(Stored) {
        FALTUNG_UNROLL_SOME
        for (int channel = 0; channel < channels; ++channel) {
          const std::byte* const at =
              row + (source * patch.plane.stride.col + channel * patch.plane.stride.channel);
          sum += fminf(magnitude(load_as<float, Stored>(at)), clip);
        }
      });
    }
    own[col] = clip > 0 ? sum / clip : 0;
  }
  __syncwarp();
  const auto taps = static_cast<int>(tiles.cols.taps());
  for (int col = lane_index(); col + taps <= kTileCols; col += kWarp) {
    float sum = 0;
    for (int tap = 0; tap < taps; ++tap) sum += own[col + tap];
    args.row_sums[Index{args.line()} * kTileCols + col] = sum;
  }
}

// And over its rows.
static __global__ void __launch_bounds__(kTallyWarps* kWarp) tally_columns(const TallyArgs args) {
  const auto taps = static_cast<unsigned>(args.tiles.rows.taps());
  const auto length = static_cast<unsigned>(args.tiles.rows.length());
  if (args.line() % length + taps > length) return;
  for (int col = lane_index(); col + args.tiles.cols.taps() <= kTileCols; col += kWarp) {
    const Index at = Index{args.line()} * kTileCols + col;
    float sum = 0;
    FALTUNG_UNROLL_SOME
    for (unsigned tap = 0; tap < taps; ++tap) sum += args.row_sums[at + Index{tap} * kTileCols];
    args.sums[at] = sum;
  }
}

// A kernel much larger than a tile has a core that all the tile's windows hold, and one sum over
// that serves them all. This is one warp's part of it, with a stride and a dilation of 1.
__device__ __forceinline__ float tally_of_core(const Tiles& tiles, const Arrays& arrays,
                                               const Tile& tile, Index group, float clip,
                                               int warps) {
  const Problem& problem = tiles.problem;
  const auto core = [](const Axis& axis, const Samples& outputs) -> Samples {
    return {axis.position(outputs.at(outputs.count - 1), 0), 1, axis.kernel - outputs.count + 1};
  };
  Patch patch = tiles.input(arrays, tile, group, 0);
  patch.rows = core(problem.rows, tile.rows);
  patch.cols = core(problem.cols, tile.cols);
  // Zeros add nothing, and leaving out any other border is sound too.
  const Range cols = inside_part(patch.cols, patch.width);
  float total = 0;
  for (Index channel = 0; channel < problem.in_channels && clip > 0 && cols.count > 0; ++channel) {
    for (Index line = warp_index(); line < patch.rows.count; line += warps) {
      const std::byte* const row = patch.row_start(line);
      if (row == nullptr) continue;
      const Index step = patch.plane.stride.col;
      const std::byte* const first =
          row + (channel * patch.plane.stride.channel + patch.cols.at(cols.first) * step);
      float sum = 0;
      with_stored(patch.dtype, [&]<class Stored>(Stored) {
        FALTUNG_UNROLL_SOME
        for (int col = lane_index(); col < static_cast<int>(cols.count); col += kWarp)
          sum += fminf(magnitude(load_as<float, Stored>(first + col * step)), clip);
      });
      total += sum;
    }
  }
  return clip > 0 ? warp_sum(total) / clip : 0;
}

}  // namespace faltung::cuda
