// What the transforms note for the guard (guard.cuh) while they have the values in registers.
#pragma once

#include <algorithm>

#include "cuda/kernels/band_fft.cuh"

namespace faltung::cuda {

// The largest magnitude among some floats. Its bits sort as it does, and NaNs beat everything.
struct Extremes {
  static __device__ __forceinline__ unsigned size_of(float value) {
    return __float_as_uint(value) & ~(1U << 31);
  }

  __device__ __forceinline__ void add(const Point (&x)[kBand]) {
    unsigned own = 0;
    FALTUNG_UNROLL
    for (int i = 0; i < kBand; ++i) own = std::max({own, size_of(x[i].re), size_of(x[i].im)});
    atomicMax(&bits, own);
  }

  __device__ __forceinline__ float peak() const { return __uint_as_float(bits); }

  unsigned bits;
};

struct Marks {
  Extremes* tiles = nullptr;  // [group][tile], or null without the guard.
  Index tile_count = 0;

  constexpr Extremes* of_tile(Index group, Index tile) const {
    return tiles == nullptr ? nullptr : tiles + (group * tile_count + tile);
  }
};

}  // namespace faltung::cuda
