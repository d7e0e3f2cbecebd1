// Kernels that are bound by memory alone: gray conversion, and a strided copy.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cuda/kernels/stored.cuh"

namespace faltung::cuda {

inline constexpr int kElementThreads = 256;

__device__ __forceinline__ Index element_index() {
  return Index{blockIdx.x} * kElementThreads + thread_index();
}

// Numbers the elements of two arrays of one shape, the last axis fastest.
struct Walk {
  static constexpr int kMaxAxes = 8;

  Index count = 1;
  int axes = 0;
  Index extents[kMaxAxes] = {};  // Innermost first.
  Index from_strides[kMaxAxes] = {};
  Index to_strides[kMaxAxes] = {};

  constexpr void add_outer_axis(Index extent, Index from_stride, Index to_stride) {
    count *= extent;
    extents[axes] = extent;
    from_strides[axes] = from_stride;
    to_strides[axes++] = to_stride;
  }

  __device__ __forceinline__ void locate(Index index, Index& from, Index& to) const {
    from = to = 0;
    FALTUNG_UNROLL
    for (int axis = 0; axis < kMaxAxes; ++axis) {
      if (axis >= axes) break;
      const Index rest = axis + 1 == axes ? 0 : index / extents[axis];
      from += (index - rest * extents[axis]) * from_strides[axis];
      to += (index - rest * extents[axis]) * to_strides[axis];
      index = rest;
    }
  }
};

template <class T>
struct GrayArgs {
  // float holds 8-bit sums exactly; 16-bit pixels need double to round right.
  using Real = std::conditional_t<std::is_same_v<T, float> || sizeof(T) == 1, float, double>;

  const T* red;
  Index channel_stride;
  T* gray;
  Real weights[3];
  Walk pixels;

  __device__ __forceinline__ T mix(T r, T g, T b) const {
    const auto real = [](T value) { return static_cast<Real>(value); };
    if constexpr (std::is_floating_point_v<T>) {
      return mul_add(weights[2], b, mul_add(weights[1], g, weights[0] * r));
    } else {
      constexpr auto kWhite = static_cast<Real>(static_cast<T>(-1));
      const Real sum =
          mul_add(weights[2], real(b),
                  mul_add(weights[1], real(g), mul_add(weights[0], real(r), Real{0.5})));
      return static_cast<T>(sum > 0 ? (sum < kWhite ? sum : kWhite) : 0);
    }
  }
};

template <class T>
struct alignas(16) Packet {
  static constexpr int kSize = 16 / sizeof(T);
  T values[kSize];
};

// For dense, 16-byte-aligned pixels of three channels: three 16-byte loads and one store a thread.
template <class T>
__global__ void __launch_bounds__(kElementThreads) gray_packets(const GrayArgs<T> args) {
  constexpr int kSize = Packet<T>::kSize;
  const Index index = element_index();
  const bool reversed = args.channel_stride < 0;
  const T* first = args.red - (reversed ? 2 : 0);
  const auto mix = [&](T a, T b, T c) { return args.mix(reversed ? c : a, b, reversed ? a : c); };
  if ((index + 1) * kSize > args.pixels.count) {
    for (Index i = index * kSize; i < args.pixels.count; ++i) {
      args.gray[i] = mix(first[3 * i], first[3 * i + 1], first[3 * i + 2]);
    }
    return;
  }
  const Packet<T>* from = reinterpret_cast<const Packet<T>*>(first) + 3 * index;
  const Packet<T> packets[3] = {from[0], from[1], from[2]};
  const auto value = [&](int i) { return packets[i / kSize].values[i % kSize]; };
  Packet<T> gray;
  FALTUNG_UNROLL
  for (int i = 0; i < kSize; ++i)
    gray.values[i] = mix(value(3 * i), value(3 * i + 1), value(3 * i + 2));
  reinterpret_cast<Packet<T>*>(args.gray)[index] = gray;
}

// For any strides: a pixel a thread.
template <class T>
__global__ void __launch_bounds__(kElementThreads) gray_pixels(const GrayArgs<T> args) {
  if (element_index() >= args.pixels.count) return;
  Index from = 0;
  Index to = 0;
  args.pixels.locate(element_index(), from, to);
  const T* red = args.red + from;
  args.gray[to] = args.mix(red[0], red[args.channel_stride], red[2 * args.channel_stride]);
}

// Strides count bytes.
struct CopyArgs {
  const std::byte* from;
  std::byte* to;
  DType from_type;
  DType to_type;
  Walk elements;
};

static __global__ void __launch_bounds__(kElementThreads) copy_strided(const CopyArgs args) {
  if (element_index() >= args.elements.count) return;
  Index from = 0;
  Index to = 0;
  args.elements.locate(element_index(), from, to);
  store_as(args.to_type, args.to + to,
           args.from == nullptr ? 0 : load_as<double>(args.from_type, args.from + from));
}

}  // namespace faltung::cuda
