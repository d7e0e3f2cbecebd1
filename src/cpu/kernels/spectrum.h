// Work on spectra whose SIMD lanes run across channels. A "vector" of channels is one lane each.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"

namespace faltung::cpu {

// Memory that a kernel should draw into the cache, evenly, while it computes.
struct Upcoming {
  const void* data = nullptr;
  Index bytes = 0;
};

// For each frequency: sums[out][tile] (+)= the sum over channels of inputs * conj(filters).
template <class T>
struct ProductArgs {
  const T* inputs;     // [frequency][channel vector][tile], complex vectors
  const T* filters;    // [frequency][out vector][channel], complex vectors across output channels
  T* sums;             // [frequency][out vector][tile], likewise
  Index filter_pitch;  // Scalars from one frequency to the next.
  Index sum_pitch;
  Index frequencies;
  Index tiles;
  Index channels;
  Index out_vectors;
  bool accumulate;
  Upcoming upcoming;
};

template <class T>
struct SpectrumKernels {
  Index lanes;
  Index product_tiles;  // The most tiles whose sums stay in registers.

  void (*product)(const ProductArgs<T>& args);

  // Copies adjacent complex vectors to ones that are `to_stride` scalars apart.
  void (*scatter)(const T* from, T* to, Index to_stride, Index count);
  // The same, bypassing the caches. Call fence() before another thread reads the result.
  void (*scatter_uncached)(const T* from, T* to, Index to_stride, Index count);
  void (*fence)();

  // vectors[i] = vectors[i] * scale + shift, where `shift` is a vector.
  void (*scale_and_shift)(T* vectors, Index count, T scale, const T* shift);
};

// For float and double.
template <class T>
SpectrumKernels<T> spectrum_kernels();

}  // namespace faltung::cpu
