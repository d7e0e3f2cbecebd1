// The fused product of channel_product.cuh, on tensor cores and in split precision.
//
// A block takes one u, two bands, 32 output channels and up to 8 tiles. In each step a thread
// transforms one filter's column in its registers. A warp then holds, for each frequency, just the
// matrix B of 4 terms, with their real and imaginary parts, by 8 outputs. So the filters' spectra
// are never stored at all. The rows of A are the tiles' real parts, and then their imaginary ones.
//
// Each factor is a high and a low part, and three products leave out only low times low. Tensor
// cores truncate as they add, so each step starts from zero, and the steps are added in float32.
#pragma once

#include "cuda/kernels/channel_product.cuh"
#include "cuda/kernels/mma.cuh"

namespace faltung::cuda {

inline constexpr int kTensorTiles = 8;
inline constexpr int kTensorBands = 2;  // They share each copy of the filters' rows.
inline constexpr int kTensorThreads = kTensorBands * kProductThreads;
inline constexpr int kTensorStepsPerSum = 64;

struct TensorMemory {
  struct Inputs {
    float4 copied[kStepTerms * kTensorTiles * kPairs];  // [term][tile][v]
    // [v % 2][v / 2][lane]: the two high parts, and the two low ones. The odd pitch is for stores.
    float4 split[kBand * (kWarp + 1)];
  };
  struct Step {
    float4 filters[kProductThreads * kFilterPitch];  // [output][term][row]
    Inputs inputs[kTensorBands];
  };

  BandTwiddles<float> twiddles[kTensorBands];
  ProductShare shares[kTensorBands];
  Step step;  // At the end of a sum it holds a line for each thread.
};
static_assert(sizeof(TensorMemory::Step) >= sizeof(float4) * kTensorThreads * kFilterPitch);

// Each stage makes one anew, since no register is spare for what they have in common.
class TensorBlock {
 public:
  __device__ __forceinline__ explicit TensorBlock(const ChannelRound& round)
      : round_(round), memory_(*shared_memory<TensorMemory>()), thread_(fresh_thread_index()) {}

  // The grid is [u][output block][tile group][pair of bands]. A spare band repeats the last one.
  __device__ __forceinline__ void prepare() const {
    const auto pairs = static_cast<unsigned>(ceil_div(round_.bands, kTensorBands));
    const int band = static_cast<int>(blockIdx.x % pairs) * kTensorBands + half();
    const int own = std::min(band, round_.bands - 1);
    ProductShare share = share_of(round_, blockIdx.x / pairs, own);
    if (band >= round_.bands) share.outputs = 0;
    if (in_half() == 0) memory_.shares[half()] = share;
    if (in_half() < kWarp) memory_.twiddles[half()].fill_for_band(own, round_.bands);
  }

  __device__ __forceinline__ void fetch(int step) const {
    constexpr int kLinesAtOnce = kTensorThreads / kPairs;
    const int rows = round_.filter_rows;
    const int pair = in_half() % kPairs;
    const auto line = static_cast<int>(thread_ / kPairs);
    if (2 * pair < rows) {
      const int first =
          step * kProductThreads + line % kStepTerms * kBlockOutputs + line / kStepTerms;
      const float2* const from = share().filters + Index{first} * rows + 2 * pair;
      FALTUNG_UNROLL
      for (int at = 0; at < kProductThreads; at += kLinesAtOnce) {
        __pipeline_memcpy_async(memory_.step.filters + (line + at) * kFilterPitch + pair,
                                from + at / kStepTerms * rows, sizeof(float4));
      }
    }
    if (in_half() / kPairs < round_.group_tiles) {
      const int pitch = round_.group_tiles * kBand;
      const float2* const from =
          share().inputs + Index{step} * (kStepTerms * pitch) + 2 * in_half();
      FALTUNG_UNROLL
      for (int term = 0; term < kStepTerms; ++term) {
        __pipeline_memcpy_async(inputs().copied + term * kProductThreads + in_half(),
                                from + term * pitch, sizeof(float4));
      }
    }
    __pipeline_commit();
  }

  // Those that this thread copied. A tile that is not there spoils only its own rows of sums.
  __device__ __forceinline__ void split_inputs() const {
    float4* const to =
        inputs().split + in_half() % kPairs * (kWarp + 1) + in_half() / kPairs * kStepTerms;
    const auto split = [](float re, float im) {
      const SplitFloat real(re);
      const SplitFloat imaginary(im);
      return make_float4(__uint_as_float(real.high), __uint_as_float(imaginary.high),
                         __uint_as_float(real.low), __uint_as_float(imaginary.low));
    };
    FALTUNG_UNROLL
    for (int term = 0; term < kStepTerms; ++term) {
      const float4 pair = inputs().copied[term * kProductThreads + in_half()];
      to[term] = split(pair.x, pair.y);
      to[term + kPairs * (kWarp + 1)] = split(pair.z, pair.w);
    }
  }

  // Rows that the kernel lacks are zero, and no copy overwrites them.
  __device__ __forceinline__ void clear_filters() const {
    for (auto at = static_cast<int>(thread_); at < kProductThreads * kFilterPitch;
         at += kTensorThreads)
      memory_.step.filters[at] = make_float4(0, 0, 0, 0);
  }

  __device__ __forceinline__ void load_column(Band<float>& x) const {
    FALTUNG_UNROLL
    for (int pair = 0; pair < kPairs; ++pair)
      load_pair(x + 2 * pair, memory_.step.filters[in_half() * kFilterPitch + pair]);
  }

  // Each frequency is multiplied as soon as it is known, so that all pipes have work throughout.
  template <int Length, int First>
  __device__ __forceinline__ void descend_and_multiply(Band<float>& x,
                                                       float (&sums)[kBand][4]) const {
    if constexpr (Length == 1) {
      multiply(inputs().split[(First % 2 * kPairs + First / 2) * (kWarp + 1) + lane()], x[First],
               sums[First]);
    } else {
      // Never so. Without a branch here, ptxas runs further ahead than the registers allow.
      if (Length == 8 && round_.bands == -1 - First) return;
      descend<Length, Length / 2>(x + First, (kBand + First) / Length, memory_.twiddles[half()]);
      descend_and_multiply<Length / 2, First>(x, sums);
      descend_and_multiply<Length / 2, First + Length / 2>(x, sums);
    }
  }

  // Through shared memory, since a thread has all frequencies of two outputs of one tile.
  __device__ __forceinline__ void store(const float (&sums)[kBand][4], bool accumulate) const {
    float4* const lines =
        reinterpret_cast<float4*>(&memory_.step) + thread_ / kWarp * kWarp * kFilterPitch;
    const ProductShare own = share();
    const int tiles = std::min(own.tiles, round_.group_tiles);
    FALTUNG_UNROLL
    for (int odd = 0; odd < 2; ++odd) {
      __syncwarp();
      FALTUNG_UNROLL
      for (int v = 0; v < kBand; v += 2) {
        lines[lane() * kFilterPitch + v / 2] =
            make_float4(sums[v][odd], sums[v][2 + odd], sums[v + 1][odd], sums[v + 1][2 + odd]);
      }
      __syncwarp();
      FALTUNG_UNROLL_SOME
      for (int line = lane() / kPairs; line < 4 * tiles; line += kWarp / kPairs) {
        const int output = in_half() / kWarp * 8 + line % 4 * 2 + odd;
        if (output >= own.outputs) continue;
        float4* const to =
            reinterpret_cast<float4*>(own.sums + (output * round_.slab.count + line / 4) * kBand) +
            lane() % kPairs;
        const float4 more = lines[line * kFilterPitch + lane() % kPairs];
        const float4 earlier = accumulate ? *to : make_float4(0, 0, 0, 0);
        *to = make_float4(earlier.x + more.x, earlier.y + more.y, earlier.z + more.z,
                          earlier.w + more.w);
      }
    }
  }

 private:
  __device__ __forceinline__ int half() const {
    return static_cast<int>(thread_ / kProductThreads);
  }
  __device__ __forceinline__ int in_half() const {
    return static_cast<int>(thread_ % kProductThreads);
  }
  __device__ __forceinline__ int lane() const { return static_cast<int>(thread_ % kWarp); }
  __device__ __forceinline__ const ProductShare& share() const { return memory_.shares[half()]; }
  __device__ __forceinline__ TensorMemory::Inputs& inputs() const {
    return memory_.step.inputs[half()];
  }

  // sums += input * conj(filter). The small products go first.
  static __device__ __forceinline__ void multiply(float4 input, Point filter, float (&sums)[4]) {
    constexpr unsigned kSign = 1U << 31;
    const SplitFloat re(filter.re);
    const SplitFloat im(filter.im);
    const unsigned high[] = {__float_as_uint(input.x), __float_as_uint(input.y),
                             __float_as_uint(input.y), __float_as_uint(input.x) ^ kSign};
    const unsigned low[] = {__float_as_uint(input.z), __float_as_uint(input.w),
                            __float_as_uint(input.w), __float_as_uint(input.z) ^ kSign};
    float step[4] = {};
    multiply_tf32(step, low, {re.high, im.high});
    multiply_tf32(step, high, {re.low, im.low});
    multiply_tf32(step, high, {re.high, im.high});
    FALTUNG_UNROLL
    for (int part = 0; part < 4; ++part) sums[part] += step[part];
  }

  const ChannelRound& round_;
  TensorMemory& memory_;
  unsigned thread_;
};

// A launch makes one running sum, and adds it to those of the steps before.
struct TensorRound {
  ChannelRound round;
  int first_step;
  int end_step;
};

static __global__ void __launch_bounds__(kTensorThreads, 1)
    multiply_on_tensor_cores(const TensorRound args) {
  const ChannelRound& round = args.round;
  TensorBlock(round).prepare();
  if (round.filter_rows < kBand) TensorBlock(round).clear_filters();
  __syncthreads();
  int step = args.first_step;
  TensorBlock(round).fetch(step);
  float sums[kBand][4] = {};
  FALTUNG_NO_UNROLL
  do {
    __pipeline_wait_prior(0);
    __syncthreads();  // This step's copies are in, and the last step's product is done.
    TensorBlock(round).split_inputs();
    Band<float> x;
    TensorBlock(round).load_column(x);
    __syncthreads();
    if (++step < args.end_step) TensorBlock(round).fetch(step);
    TensorBlock(round).descend_and_multiply<kBand, 0>(x, sums);
  } while (step < args.end_step);
  __syncthreads();
  TensorBlock(round).store(sums, args.first_step > 0);
}

}  // namespace faltung::cuda
