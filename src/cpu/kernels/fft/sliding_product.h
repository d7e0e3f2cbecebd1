// A correlation along a sequence of spectra, for each frequency.
#pragma once

#include "core/arithmetic.h"

namespace faltung::cpu {

inline constexpr Index kSlidingRun = 32;  // Taps in one running sum.

// sums[o] = the sum over t of inputs[o * step + t] * conj(filters[t]), lane by lane.
template <class T>
struct SlidingArgs {
  const T* const* spectra;  // The `taps` filters, and then the inputs.
  T* const* sums;           // Each may be the first input that it meets.
  Index outputs;
  Index taps;
  Index step;
  Range live;    // The other inputs are zeros.
  Range points;  // Complex vectors of each spectrum.
};

template <class T>
struct SlidingKernels {
  Index outputs_at_once;
  void (*product)(const SlidingArgs<T>& args);
};

// For float and double.
template <class T>
SlidingKernels<T> sliding_kernels();

}  // namespace faltung::cpu
