// What the transforms note for the guard (guard.cuh) while they have the values in registers.
#pragma once

#include <algorithm>

#include "cuda/kernels/band_fft.cuh"

namespace faltung::cuda {

// The largest bit patterns among some floats, read as signed and as unsigned words. They give the
// largest value of each sign, and NaNs beat everything.
struct Extremes {
  static constexpr unsigned kSign = 1U << 31;

  __device__ __forceinline__ void add(const Point (&x)[kBand]) {
    int own_positive = 0;
    unsigned own_any = 0;
    const auto take = [&](float value) {
      own_positive = std::max(own_positive, static_cast<int>(__float_as_uint(value)));
      own_any = std::max(own_any, __float_as_uint(value));
    };
    FALTUNG_UNROLL
    for (int i = 0; i < kBand; ++i) {
      take(x[i].re);
      take(x[i].im);
    }
    atomicMax(&positive, own_positive);
    atomicMax(&any, own_any);
  }

  __device__ __forceinline__ float peak() const {
    return __uint_as_float(std::max(static_cast<unsigned>(positive), any & ~kSign));
  }
  // Another block may be adding the same values.
  __device__ __forceinline__ bool negative() const volatile { return any > kSign; }

  int positive;
  unsigned any;
};

// Both are null without the guard.
struct Marks {
  Extremes* tiles = nullptr;    // [group][tile]
  Extremes* filters = nullptr;  // [output channel]
  Index tile_count = 0;

  constexpr Extremes* of_tile(Index group, Index tile) const {
    return tiles == nullptr ? nullptr : tiles + (group * tile_count + tile);
  }
  constexpr Extremes* of_filter(Index channel) const {
    return filters == nullptr ? nullptr : filters + channel;
  }
};

__device__ __forceinline__ bool non_negative(const Extremes* tile, const Extremes* filter) {
  return tile != nullptr && !tile->negative() && !filter->negative();
}

}  // namespace faltung::cuda
