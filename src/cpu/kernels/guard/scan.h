// Questions about many values at once.
#pragma once

#include "cpu/simd/extremes.h"

namespace faltung::cpu {

struct Magnitudes {
  double total = 0;  // Not finite if any value is not.
  double largest = 0;
  bool negative = false;
};

template <class T>
struct ScanKernels {
  Index lanes;

  // These two take `count` values that are `step` apart.
  bool (*all_finite)(const T* values, Index step, Index count);
  void (*add_magnitudes)(const T* values, Index step, Index count, Magnitudes& to);

  // True only if each `span` adjacent values hold one of at least this magnitude, judging by five
  // of each. The values are finite, and make at least a vector of spans.
  bool (*spans_reach)(const T* values, Index count, Index span, T least);

  // `rows` runs of `pairs` pairs of aligned vectors, `pitch` scalars apart.
  void (*add_extremes)(const T* values, Index rows, Index pitch, Index pairs, Extremes<T>& to);
};

// For float and double.
template <class T>
ScanKernels<T> scan_kernels();

}  // namespace faltung::cpu
