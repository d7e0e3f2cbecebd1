// The direct sum, for every problem and type. A thread sums a few pixels of a few output channels
// in registers; weights and tap positions are shared by the block, and inputs come through the
// cache.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "core/border.h"
#include "core/problem.h"
#include "core/tensor.h"
#include "cuda/kernels/device.cuh"

namespace faltung::cuda {

inline constexpr int kDirectThreads = 128;
inline constexpr int kThreadPixels = 4;
inline constexpr int kBlockPixels = kDirectThreads * kThreadPixels;

// Taps are staged and summed a pass at a time, which also keeps any one running sum short.
inline constexpr int kPassTaps = 256;

template <class T>
inline constexpr int kWideChannels = 32 / sizeof(T);

struct Place {
  Index image;
  Index row;
  Index col;
};

// The grid is [group][pixel block][channel block].
template <class Stored>
struct DirectArgs {
  __device__ __forceinline__ Index group() const {
    return blockIdx.x / channel_blocks / pixel_blocks;
  }
  __device__ __forceinline__ Index first_pixel() const {
    return Index{blockIdx.x / channel_blocks % pixel_blocks} * kBlockPixels + thread_index();
  }
  constexpr Index pixels() const { return problem.batch * out_height * out_width; }

  // Threads past the end repeat the last pixel, and store nothing.
  constexpr Place place_of(Index pixel) const {
    const Index index = std::min(pixel, pixels() - 1);
    const Index line = index / out_width;
    const Index image = line / out_height;
    return {image, line - image * out_height, index - line * out_width};
  }

  Problem problem;
  Tensor<const Stored> input;
  Tensor<const Stored> weight;
  Tensor<Stored> output;
  const Stored* bias;
  Index bias_stride;
  Index out_height;
  Index out_width;
  unsigned channel_blocks;  // In a group.
  unsigned pixel_blocks;    // In the whole batch.
};

template <class T, int Channels>
struct alignas(Channels > 1 ? 16 : sizeof(T)) TapWeights {
  T of[Channels];
};

template <class T, int Channels>
struct DirectMemory {
  TapWeights<T, Channels> weights[kPassTaps];
  std::uint64_t offsets[kPassTaps];  // In the input, from a window's corner.
  Index planes[kPassTaps];           // The same for the channel alone,
  Index rows[kPassTaps];             // and the distances in pixels.
  Index cols[kPassTaps];
};

// Far outside the image this may wrap, but a corner's and a tap's still sum right wherever that is
// inside.
__device__ __forceinline__ std::uint64_t offset_of(Index planes, Index row, Index col,
                                                   const Strides& stride) {
  return planes + static_cast<std::uint64_t>(row) * stride.row +
         static_cast<std::uint64_t>(col) * stride.col;
}

// The window of one output pixel.
struct Corner {
  Index planes;  // The offset in the input of the group's first plane.
  Index row;
  Index col;
};

template <class Stored, class T, int Channels>
__device__ __forceinline__ void stage_taps(const DirectArgs<Stored>& args, Range channels,
                                           Range taps, DirectMemory<T, Channels>& memory) {
  const Problem& problem = args.problem;
  const Strides& stride = args.input.stride;
  for (int i = thread_index(); i < taps.count; i += kDirectThreads) {
    const Index line = (taps.first + i) / problem.cols.kernel;
    const Index col = taps.first + i - line * problem.cols.kernel;
    const Index plane = line / problem.rows.kernel;
    const Index row = line - plane * problem.rows.kernel;
    memory.planes[i] = plane * stride.channel;
    memory.rows[i] = row * problem.rows.dilation;
    memory.cols[i] = col * problem.cols.dilation;
    memory.offsets[i] = offset_of(memory.planes[i], memory.rows[i], memory.cols[i], stride);
    FALTUNG_UNROLL
    for (int channel = 0; channel < Channels; ++channel) {
      memory.weights[i].of[channel] =
          channel < channels.count
              ? *args.weight.item(channels.first + channel).at(plane, row, col).data
              : 0;
    }
  }
}

// sums += the pass's sum, where value(tap, pixel) reads the input.
template <class T, int Channels, class Total, class Value>
__device__ __forceinline__ void sum_pass(const DirectMemory<T, Channels>& memory, int taps,
                                         Total (&sums)[Channels][kThreadPixels],
                                         const Value& value) {
  T partial[Channels][kThreadPixels] = {};
  for (int tap = 0; tap < taps; ++tap) {
    const TapWeights<T, Channels> weights = memory.weights[tap];
    FALTUNG_UNROLL
    for (int pixel = 0; pixel < kThreadPixels; ++pixel) {
      const T input = value(tap, pixel);
      FALTUNG_UNROLL
      for (int channel = 0; channel < Channels; ++channel) {
        partial[channel][pixel] = mul_add(weights.of[channel], input, partial[channel][pixel]);
      }
    }
  }
  FALTUNG_UNROLL
  for (int channel = 0; channel < Channels; ++channel) {
    FALTUNG_UNROLL
    for (int pixel = 0; pixel < kThreadPixels; ++pixel)
      sums[channel][pixel] += partial[channel][pixel];
  }
}

template <class Stored, class T, int Channels>
__device__ __forceinline__ void sum_block(const DirectArgs<Stored>& args) {
  auto& memory = *shared_memory<DirectMemory<T, Channels>>();
  const Problem& problem = args.problem;
  const Strides& stride = args.input.stride;
  const Index group = args.group();
  Range channels = part_of(problem.out_channels, Channels, blockIdx.x % args.channel_blocks);
  channels.first += group * problem.out_channels;
  const Index first_pixel = args.first_pixel();
  const Index pixels = args.pixels();

  Corner corners[kThreadPixels];
  Index targets[kThreadPixels];
  bool inside = true;
  FALTUNG_UNROLL
  for (int pixel = 0; pixel < kThreadPixels; ++pixel) {
    const auto [image, row, col] = args.place_of(first_pixel + pixel * kDirectThreads);
    targets[pixel] = args.output.item(image).at(channels.first, row, col).data - args.output.data;
    const Corner corner{
        image * args.input.item_stride + group * problem.in_channels * stride.channel,
        problem.rows.position(row, 0), problem.cols.position(col, 0)};
    inside = inside && corner.row >= 0 &&
             corner.row + problem.rows.window() <= problem.rows.input && corner.col >= 0 &&
             corner.col + problem.cols.window() <= problem.cols.input;
    corners[pixel] = corner;
  }

  inside = __all_sync(~0U, inside ? 1 : 0) != 0;  // A divided warp would run two loops.

  const auto within = [&](int tap, int pixel) -> T {
    const Corner& corner = corners[pixel];
    return __ldg(args.input.data +
                 static_cast<Index>(offset_of(corner.planes, corner.row, corner.col, stride) +
                                    memory.offsets[tap]));
  };
  const auto amid_zeros = [&](int tap, int pixel) -> T {
    const Corner& corner = corners[pixel];
    const bool live = static_cast<std::uint64_t>(corner.row + memory.rows[tap]) <
                          static_cast<std::uint64_t>(problem.rows.input) &&
                      static_cast<std::uint64_t>(corner.col + memory.cols[tap]) <
                          static_cast<std::uint64_t>(problem.cols.input);
    return live ? within(tap, pixel) : 0;
  };
  const auto across_borders = [&](int tap, int pixel) -> T {
    const Corner& corner = corners[pixel];
    const Index row =
        source_index(corner.row + memory.rows[tap], problem.rows.input, problem.border);
    const Index col =
        source_index(corner.col + memory.cols[tap], problem.cols.input, problem.border);
    if (row < 0 || col < 0) return 0;
    return __ldg(args.input.data +
                 (corner.planes + memory.planes[tap] + row * stride.row + col * stride.col));
  };

  // A lone plane's kernel can have millions of taps, and there are registers to spare for it.
  std::conditional_t<Channels == 1, double, T> sums[Channels][kThreadPixels] = {};
  const Index taps = problem.in_channels * problem.rows.kernel * problem.cols.kernel;
  for (Index pass = 0; pass * kPassTaps < taps; ++pass) {
    const Range part = part_of(taps, kPassTaps, pass);
    __syncthreads();
    stage_taps(args, channels, part, memory);
    __syncthreads();
    if (inside) {
      sum_pass(memory, static_cast<int>(part.count), sums, within);
    } else if (problem.border == Border::zeros) {
      sum_pass(memory, static_cast<int>(part.count), sums, amid_zeros);
    } else {
      sum_pass(memory, static_cast<int>(part.count), sums, across_borders);
    }
  }

  FALTUNG_UNROLL
  for (int channel = 0; channel < Channels; ++channel) {
    if (channel >= channels.count) break;
    const T bias =
        args.bias == nullptr ? 0 : args.bias[(channels.first + channel) * args.bias_stride];
    FALTUNG_UNROLL
    for (int pixel = 0; pixel < kThreadPixels; ++pixel) {
      if (first_pixel + pixel * kDirectThreads >= pixels) break;
      args.output.data[targets[pixel] + channel * args.output.stride.channel] =
          static_cast<Stored>(sums[channel][pixel] + bias);
    }
  }
}

template <class Stored, class T, int Channels>
__global__ void __launch_bounds__(kDirectThreads, Channels == 1 ? 3 : 2)
    sum_directly(const DirectArgs<Stored> args) {
  sum_block<Stored, T, Channels>(args);
}

}  // namespace faltung::cuda
