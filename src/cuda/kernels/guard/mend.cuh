// Settles the outputs that the judge left in doubt: one by one, or by the direct sum of their whole
// tile once that looks cheaper. A block is one warp, with a tile of direct.cuh.
#pragma once

#include "cuda/kernels/direct.cuh"
#include "cuda/kernels/guard/notes.cuh"

namespace faltung::cuda {

// In instructions of a warp.
inline constexpr float kLoneOutputCost = 250;
inline constexpr float kLoneStepCost = 40;

struct MendArgs {
  DirectArgs direct;
  TileGrid judged;
  Guard guard;
  float tile_cost;
};

// Adds up the magnitudes of an output's terms until they reach `least`. If they never do, it has
// the direct sum by then, and stores that. Gives the steps that it took.
template <class T>
__device__ __forceinline__ float settle_output(const DirectArgs& args, Index image, Index channel,
                                               Index row, Index col, double least) {
  constexpr int kLinesForLook = 4;
  const Problem& problem = args.tiles.problem;
  const Arrays& arrays = args.arrays;
  const Planes<const std::byte> inputs =
      arrays.input.item(image).at(channel / problem.out_channels * problem.in_channels);
  const Planes<const std::byte> taps = arrays.weight.item(channel);
  double sum = 0;
  double magnitudes = 0;
  Index lines = 0;
  const auto steps = [&] {
    return static_cast<float>(lines * ceil_div(problem.cols.kernel, kWarp));
  };
  for (Index plane = 0; plane < problem.in_channels; ++plane) {
    for (Index i = 0; i < problem.rows.kernel; ++i) {
      const Index down =
          source_index(problem.rows.position(row, i), problem.rows.input, problem.border);
      for (Index j = lane_index(); j < problem.cols.kernel; j += kWarp) {
        const Index across =
            source_index(problem.cols.position(col, j), problem.cols.input, problem.border);
        const double value =
            down < 0 || across < 0
                ? 0
                : load_as<T>(arrays.input_type, inputs.at(plane, down, across).data);
        const double term = value * load_real<T>(arrays.weight_type, taps.at(plane, i, j).data);
        sum += term;
        magnitudes += fabs(term);
      }
      if (++lines % kLinesForLook == 0 && warp_sum(magnitudes) > least) return steps();
    }
  }
  sum = warp_sum(sum) + arrays.bias_of<T>(channel);
  if (lane_index() == 0)
    store_as(arrays.output_type, arrays.output.item(image).at(channel, row, col).data, sum);
  return steps();
}

// False if it gave up.
template <class T, int Pixels>
__device__ __forceinline__ bool settle_singly(const MendArgs& args, const Tile& tile,
                                              Index channel) {
  const Guard& guard = args.guard;
  const Index plane = guard.plane_of(tile.image, channel);
  const auto row_of = [&](int lane) { return lane % args.direct.lane_rows; };
  const auto col_of = [&](int lane) { return lane / args.direct.lane_rows * Pixels; };
  const int first = col_of(lane_index());
  unsigned own = 0;
  for (int pixel = 0;
       pixel < Pixels && row_of(lane_index()) < tile.rows.count && first + pixel < tile.cols.count;
       ++pixel) {
    const Index at =
        guard.bit_of(plane, tile.rows.at(row_of(lane_index())), tile.cols.at(first + pixel));
    own |= (guard.doubts[at >> 5] >> (at & 31) & 1) << pixel;
  }
  const int count = warp_sum(__popc(own));
  float spent = 0;
  for (int done = 0; done < count; ++done) {
    const float each = kLoneOutputCost + (done == 0 ? 0 : spent / static_cast<float>(done));
    if (each * static_cast<float>(count - done) > args.tile_cost) return false;
    const int lane = __ffs(static_cast<int>(__ballot_sync(kAllLanes, own != 0 ? 1 : 0))) - 1;
    const int pixel = __ffs(static_cast<int>(__shfl_sync(kAllLanes, own, lane))) - 1;
    if (lane == lane_index()) own &= own - 1;
    const Index row = tile.rows.at(row_of(lane));
    const Index col = tile.cols.at(col_of(lane) + pixel);
    const double least =
        guard.least[channel * guard.tiles + args.judged.index_of(tile.image, row, col)];
    spent += kLoneStepCost * settle_output<T>(args.direct, tile.image, channel, row, col, least);
  }
  return true;
}

template <class T, int Pixels>
__global__ void __launch_bounds__(kWarp, kDirectBlocks<T, Pixels>)
    mend_outputs(const MendArgs args) {
  const DirectArgs& direct = args.direct;
  const Index channel = direct.first_channel(1);
  const Index image = direct.tile_index() / direct.image_tiles;
  if (args.guard.doubted_planes[args.guard.plane_of(image, channel)] == 0) return;
  const Tile tile = direct.tiles.at(direct.tile_index());
  if (tile.empty() || settle_singly<T, Pixels>(args, tile, channel)) return;
  __syncwarp();  // Its own stores come first.
  sum_tile<T, Pixels, 1>(direct, tile);
}

}  // namespace faltung::cuda
