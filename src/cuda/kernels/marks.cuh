// What the transforms note for the guard while they have the values in registers.
#pragma once

#include <algorithm>

#include "cuda/kernels/band_fft.cuh"

namespace faltung::cuda {

// A magnitude in 32 bits that sort as it does. NaNs beat everything, and a double is rounded up.
__device__ __forceinline__ unsigned size_bits(float value) {
  return __float_as_uint(value) & ~(1U << 31);
}
__device__ __forceinline__ unsigned size_bits(double value) {
  return (static_cast<unsigned>(__double2hiint(value)) & ~(1U << 31)) +
         (__double2loint(value) != 0 ? 1 : 0);
}

template <class T>
__device__ __forceinline__ T size_from(unsigned bits) {
  if constexpr (sizeof(T) == 4) {
    return __uint_as_float(bits);
  } else {
    return __hiloint2double(static_cast<int>(bits), 0);
  }
}

// Of all the parts that a warp holds.
template <class T>
__device__ __forceinline__ unsigned largest_in_warp(const Band<T>& x) {
  unsigned own = 0;
  FALTUNG_UNROLL
  for (int i = 0; i < kBand; ++i) own = std::max({own, size_bits(x[i].re), size_bits(x[i].im)});
  return __reduce_max_sync(kAllLanes, own);
}

// Of some values.
struct Mark {
  unsigned largest = 0;    // As size_bits() gives it.
  unsigned fractions = 0;  // Not 0 if any is not a whole number.

  template <class T>
  static __device__ __forceinline__ Mark of_warp(const Band<T>& x) {
    // Other data gives itself away at once.
    bool any = any_lane(has_fraction(x[0].im) || has_fraction(x[kBand / 2].re));
    if (!any) {
      FALTUNG_UNROLL
      for (int i = 0; i < kBand; ++i) any = any || has_fraction(x[i].re) || has_fraction(x[i].im);
      any = any_lane(any);
    }
    return {largest_in_warp(x), any ? 1U : 0U};
  }

  // A whole warp calls this.
  static __device__ __forceinline__ Mark of_all(const Mark* marks, int count) {
    Mark own;
    FALTUNG_NO_UNROLL
    for (int at = lane_index(); at < count; at += kWarp) own.add(marks[at]);
    return {__reduce_max_sync(kAllLanes, own.largest), __reduce_max_sync(kAllLanes, own.fractions)};
  }

  __device__ __forceinline__ void add(const Mark& other) {
    largest = std::max(largest, other.largest);
    fractions |= other.fractions;
  }
};

}  // namespace faltung::cuda
