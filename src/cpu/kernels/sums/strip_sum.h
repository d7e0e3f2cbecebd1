// A matrix product whose SIMD lanes run along a strip of pixels, for 1x1 kernels on planes.
// It prefetches the strips that follow in the same planes.
#pragma once

#include "core/arithmetic.h"

namespace faltung::cpu {

inline constexpr Index kStripOutputs = 6;  // In a bundle, which shares each load of the pixels.

// to[output] = earlier[output] + bias[output] + the sum over channels of weight * from[channel],
// where each is `vectors` long. Pitches count scalars.
template <class T>
struct StripArgs {
  const T* from;
  Index from_pitch;
  T* packed;         // Room for [channel][vector]. The first bundle fills it for the others.
  const T* weights;  // [bundle][channel][kStripOutputs]
  Index bundle_pitch;
  const T* earlier;  // [output][vector], which may be `to`; or null.
  const T* bias;     // Or null.
  T* to;             // Every NaN is stored as the same one.
  Index to_pitch;
  Index channels;
  Index outputs;
  Index vectors;
};

template <class T>
struct StripKernels {
  Index most_vectors;
  void (*sum)(const StripArgs<T>& args);
};

// For float and double.
template <class T>
StripKernels<T> strip_kernels();

}  // namespace faltung::cpu
