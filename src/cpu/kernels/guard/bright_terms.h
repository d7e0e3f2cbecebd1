// Bounds the sums of magnitudes S of a 3x3 layer by the terms of each pixel's brightest channels.
// A network's activations are mostly zeros, with a few large values, so those terms are a good
// part of S, and all filters share the search for them. Lanes run across channels.
//
// A mark is an input's magnitude with its channel in place of the lowest byte. A pixel has one
// vector of marks for each set of channels, and each lane holds the largest that it has met.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/tensor.h"

namespace faltung::cpu {

constexpr Index channels_in_set(Index lanes) { return std::max<Index>(32, 16 * lanes); }

// Raises the marks of one set by `count` of its channels, from its `first` on.
template <class T>
struct MarkArgs {
  const T* inputs;  // [pixel][channel], with zeros up to whole vectors.
  Index pixels;
  Index first;  // From 0, the marks start anew.
  Index count;
  T* marks;
  Index pitch;  // Between those of pixels.
};

// A block of outputs of one panel of filters.
template <class T>
struct ProofArgs {
  Planes<const T> outputs;
  Index rows;
  Index cols;
  Index vectors;
  const T* bias;
  const T* least;         // That each filter's S must reach, or 0.
  const T* taps;          // Their magnitudes: [channel][row][col][vector]
  Planes<const T> marks;  // Their channels are sets.
  Index sets;
  Index row_step;  // Between windows.
  Index col_step;
};

template <class T>
struct BrightKernels {
  void (*mark)(const MarkArgs<T>& args);
  // A bit for each filter that has an output whose S was not shown to be enough.
  std::uint64_t (*unproven)(const ProofArgs<T>& args);
};

// For float and double.
template <class T>
BrightKernels<T> bright_kernels();

}  // namespace faltung::cpu
