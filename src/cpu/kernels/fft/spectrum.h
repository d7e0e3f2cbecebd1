// Work on spectra, which are complex vectors. A "vector" of channels is one lane each.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"

namespace faltung::cpu {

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
  const void* upcoming;  // Memory to draw into the cache meanwhile.
  Index upcoming_bytes;
};

inline constexpr Index kPointwiseChannels = 32;  // In one running sum.

// Lane by lane: to[i] = the sum over channels of inputs[channel][i] * conj(filters[channel][i]).
template <class T>
struct PointwiseArgs {
  const T* inputs;
  const T* filters;
  T* to;                // May equal `inputs`, if there is one channel.
  Index channel_pitch;  // In scalars, like the next.
  Index line_pitch;
  Index channels;
  Index lines;
  Index points;
};

template <class T>
struct SpectrumKernels {
  Index lanes;
  Index product_tiles;  // The most tiles whose sums stay in registers.

  void (*product)(const ProductArgs<T>& args);
  void (*pointwise)(const PointwiseArgs<T>& args);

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
