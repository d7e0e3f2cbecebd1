// A matrix product whose SIMD lanes run across a panel of output channels. Inputs are read one
// scalar at a time, through tables of offsets, so their layout and strides cost nothing.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

// sums[pixel] (+)= the sum over taps of input[pixels[pixel] + taps[tap]] * weights[tap].
template <class T>
struct PanelArgs {
  const T* input;
  const std::int32_t* pixels;
  const std::int32_t* taps;
  const T* weights;  // [tap][vector]
  T* sums;           // [pixel][vector]
  Index pixel_count;
  Index tap_count;
  Index vectors;
  bool accumulate;
  const T* bias;            // [vector], added last; or null.
  bool plain_nans = false;  // Whether every NaN is stored as the same one.
  Lookahead upcoming;       // Told of each pixel.
};

template <class T>
struct PanelKernels {
  Index most_vectors;
  Index pixel_group;  // Pixels that share each load of the weights.
  void (*sum)(const PanelArgs<T>& args);
};

// For float and double.
template <class T>
PanelKernels<T> panel_kernels();

}  // namespace faltung::cpu
