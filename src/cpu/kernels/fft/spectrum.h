// Work on spectra, which are complex vectors. A "vector" of channels is one lane each.
#pragma once

#include "core/arithmetic.h"

namespace faltung::cpu {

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

  void (*pointwise)(const PointwiseArgs<T>& args);

  // Copies `runs` adjacent runs of complex vectors to ones that are `to_stride` scalars apart.
  void (*scatter)(const T* from, T* to, Index to_stride, Index runs, Index run_length);
  // The same, bypassing the caches. Call fence() before another thread reads the result.
  void (*scatter_uncached)(const T* from, T* to, Index to_stride, Index runs, Index run_length);
  void (*fence)();

  // vectors[i] = vectors[i] * scale + shift, where `shift` is a vector.
  void (*scale_and_shift)(T* vectors, Index count, T scale, const T* shift);
};

// For float and double.
template <class T>
SpectrumKernels<T> spectrum_kernels();

}  // namespace faltung::cpu
