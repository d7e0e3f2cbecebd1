// The heart of the fused FFT: the filters' column transforms and the product, with no trip to
// memory between them.
//
// A block takes one u, one band, 32 output channels and a group of tiles. In each step it copies
// the rows of 4 x 32 filters to shared memory, each thread transforms one filter's column there,
// and then the thread in lane v multiplies frequency v for 8 outputs and every tile, in registers.
// The next step's filters are on their way meanwhile.
#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/kernels/channel_fft.cuh"

namespace faltung::cuda {

inline constexpr int kProductThreads = kStepTerms * kBlockOutputs;
inline constexpr int kThreadOutputs = kBlockOutputs * kWarp / kProductThreads;

// Sums are moved out of the registers this often, which keeps float32's rounding error small.
inline constexpr int kStepsPerSum = 16;

inline constexpr int kPairs = kBand / 2;

// Pairs of points. Odd, so that threads that each read their own line reach different banks.
inline constexpr int kFilterPitch = kPairs + 1;

// A block's share of the round. It is kept in shared memory, because no register is spare.
struct ProductShare {
  const float2* filters;
  const float2* inputs;
  float2* sums;
  int outputs;  // How many are left from the block's first on, as with the tiles.
  int tiles;
};

template <int GroupTiles>
struct ProductMemory {
  float4 filters[2][kProductThreads * kFilterPitch];   // [term][output][row, and then v]
  float4 inputs[kStepTerms * GroupTiles * kBand / 2];  // [term][tile][v]
  BandTwiddles<float> twiddles;
  ProductShare share;
};

// Starts copying one step's filter rows. Rows that the kernel lacks are zero.
__device__ __forceinline__ void fetch_filters(float4* to, const float2* from, int rows) {
  constexpr int kLinesAtOnce = kProductThreads / kPairs;
  const int pair = thread_index() % kPairs;
  to += thread_index() / kPairs * kFilterPitch + pair;
  from += thread_index() / kPairs * rows + 2 * pair;
  if (2 * pair < rows) {
    FALTUNG_UNROLL
    for (int line = 0; line < kProductThreads; line += kLinesAtOnce) {
      __pipeline_memcpy_async(to + line * kFilterPitch, from + line * rows, sizeof(float4));
    }
  } else {
    FALTUNG_UNROLL
    for (int line = 0; line < kProductThreads; line += kLinesAtOnce)
      to[line * kFilterPitch] = make_float4(0, 0, 0, 0);
  }
}

template <int Count>
__device__ __forceinline__ void fetch_inputs(float4 (&to)[Count], const float2* from) {
  FALTUNG_UNROLL
  for (int first = 0; first < Count; first += kProductThreads) {
    const int pair = first + thread_index();
    if (pair < Count) __pipeline_memcpy_async(to + pair, from + 2 * pair, sizeof(float4));
  }
}

__device__ __forceinline__ void load_pair(Point* x, float4 pair) {
  x[0] = {pair.x, pair.y};
  x[1] = {pair.z, pair.w};
}

__device__ __forceinline__ float4 pack_pair(const Point* x) {
  return make_float4(x[0].re, x[0].im, x[1].re, x[1].im);
}

// forward_band() on a line of shared memory, 16 bytes at a time. The sums leave too few registers
// for a whole line, so two of its quarters wait in shared memory after the second level.
__device__ __forceinline__ void transform_column(float4* line,
                                                 const BandTwiddles<float>& twiddles) {
  Point kept[2][8];
  FALTUNG_UNROLL
  for (int s = 0; s < 8; s += 2) {
    Point x[8];  // [quarter][s, s + 1]
    FALTUNG_UNROLL
    for (int q = 0; q < 4; ++q) load_pair(x + 2 * q, line[4 * q + s / 2]);
    descend<8, 2>(x, 1, twiddles);
    FALTUNG_UNROLL
    for (int q = 0; q < 2; ++q) {
      load_pair(kept[q] + s, pack_pair(x + 2 * q));
      line[4 * (q + 2) + s / 2] = pack_pair(x + 2 * (q + 2));
    }
  }
  forget_memory();
  FALTUNG_UNROLL
  for (int q = 0; q < 4; ++q) {
    Point* x = kept[q % 2];
    FALTUNG_UNROLL
    for (int s = 0; s < 8 && q >= 2; s += 2) load_pair(x + s, line[4 * q + s / 2]);
    descend<8>(x, 4 + q, twiddles);
    FALTUNG_UNROLL
    for (int s = 0; s < 8; s += 2) line[4 * q + s / 2] = pack_pair(x + s);
  }
}

// The sum of input * conj(filter), with three multiplications a term instead of four.
struct ProductSum {
  float reals = 0;
  float imaginaries = 0;
  float mixed = 0;

  __device__ __forceinline__ void add(float2 input, float input_sum, float2 filter,
                                      float filter_difference) {
    reals = mul_add(input.x, filter.x, reals);
    imaginaries = mul_add(input.y, filter.y, imaginaries);
    mixed = mul_add(input_sum, filter_difference, mixed);
  }
  __device__ __forceinline__ Point value() const {
    return {reals + imaginaries, mixed - (reals - imaginaries)};
  }
};

template <int GroupTiles>
__device__ __forceinline__ void multiply_step(const float4* all_filters, const float4* all_inputs,
                                              ProductSum (&sums)[kThreadOutputs][GroupTiles]) {
  const float2* filters =
      reinterpret_cast<const float2*>(all_filters + warp_index() * kThreadOutputs * kFilterPitch) +
      lane_index();
  const float2* inputs = reinterpret_cast<const float2*>(all_inputs) + lane_index();
  FALTUNG_UNROLL
  for (int term = 0; term < kStepTerms; ++term) {
    float2 input[GroupTiles];
    float input_sum[GroupTiles];
    FALTUNG_UNROLL
    for (int tile = 0; tile < GroupTiles; ++tile) {
      input[tile] = inputs[(term * GroupTiles + tile) * kBand];
      input_sum[tile] = input[tile].x + input[tile].y;
    }
    FALTUNG_UNROLL
    for (int output = 0; output < kThreadOutputs; ++output) {
      const float2 filter = filters[(term * kBlockOutputs + output) * 2 * kFilterPitch];
      const float difference = filter.x - filter.y;
      FALTUNG_UNROLL
      for (int tile = 0; tile < GroupTiles; ++tile) {
        sums[output][tile].add(input[tile], input_sum[tile], filter, difference);
      }
    }
  }
}

// `part` numbers [output block][tile group].
__device__ __forceinline__ ProductShare share_of(const ChannelRound& round, unsigned part,
                                                 int own_band) {
  const Index band = blockIdx.y * round.bands + own_band;
  const Index first_tile = Index{part % round.tile_groups} * round.group_tiles;
  const Index first_output = Index{part / round.tile_groups} * kBlockOutputs;
  return {round.row_spectra + blockIdx.y * round.row_pitch() +
              first_output * round.padded_terms * round.filter_rows,
          round.input_spectra + band * round.input_band_pitch() +
              first_tile * round.padded_terms * kBand,
          round.output_spectra + band * round.output_band_pitch() +
              (first_output * round.slab.count + first_tile) * kBand,
          static_cast<int>(round.outputs.count - first_output),
          static_cast<int>(round.slab.count - first_tile)};
}

template <int GroupTiles>
__device__ __forceinline__ void store_sums(const ProductShare share, Index output_pitch,
                                           bool accumulate,
                                           const ProductSum (&sums)[kThreadOutputs][GroupTiles]) {
  const int first_output = warp_index() * kThreadOutputs;
  FALTUNG_UNROLL
  for (int output = 0; output < kThreadOutputs; ++output) {
    if (first_output + output >= share.outputs) break;
    float2* to = share.sums + (first_output + output) * output_pitch + lane_index();
    // All loads come before the first store, so that they wait for memory together.
    float2 earlier[GroupTiles];
    FALTUNG_UNROLL
    for (int tile = 0; tile < GroupTiles; ++tile) {
      earlier[tile] = accumulate && tile < share.tiles ? to[tile * kBand] : make_float2(0, 0);
    }
    FALTUNG_UNROLL
    for (int tile = 0; tile < GroupTiles; ++tile) {
      if (tile < share.tiles)
        to[tile * kBand] = pair_of(plus(sums[output][tile].value(), point_of(earlier[tile])));
    }
  }
}

// The grid is [u][output block][tile group][band], so blocks that read the same memory run
// together.
template <int GroupTiles>
__global__ void __launch_bounds__(kProductThreads, 2) multiply_columns(const ChannelRound round) {
  auto& memory = *shared_memory<ProductMemory<GroupTiles>>();
  const ProductShare share =
      share_of(round, blockIdx.x / round.bands, static_cast<int>(blockIdx.x % round.bands));
  fetch_filters(memory.filters[0], share.filters, round.filter_rows);
  __pipeline_commit();
  if (thread_index() == 0) memory.share = share;
  if (warp_index() == 0)
    memory.twiddles.fill_for_band(static_cast<int>(blockIdx.x % round.bands), round.bands);

  const int steps = round.padded_terms / kStepTerms;
  for (int step = 0; step < steps;) {
    ProductSum sums[kThreadOutputs][GroupTiles];
    do {
      __pipeline_wait_prior(0);
      __syncthreads();  // This step's filters are in, and the last step's product is done.
      fetch_inputs(memory.inputs, memory.share.inputs + step * (kStepTerms * GroupTiles * kBand));
      __pipeline_commit();
      if (step + 1 < steps) {
        fetch_filters(memory.filters[(step + 1) % 2],
                      memory.share.filters + (step + 1) * kProductThreads * round.filter_rows,
                      round.filter_rows);
      }
      __pipeline_commit();

      transform_column(memory.filters[step % 2] + thread_index() * kFilterPitch, memory.twiddles);
      __pipeline_wait_prior(1);
      __syncthreads();
      multiply_step(memory.filters[step % 2], memory.inputs, sums);
    } while (++step < steps && step % kStepsPerSum != 0);
    store_sums(memory.share, round.slab.count * kBand, step > kStepsPerSum, sums);
  }
}

}  // namespace faltung::cuda
