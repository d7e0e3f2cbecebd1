// Which type convolve() sums in: float32 where that is right, as it is twice as fast.
#pragma once

#include "api/convolve/magnitudes.h"
#include "core/problem.h"
#include "faltung/convolve.h"

namespace faltung {

struct KernelFacts {
  DType dtype;
  TapSizes sizes;
  Index taps;      // Of one sum.
  int passes = 1;  // One for each factor.
  bool in_turn = false;
};

// All of a problem but its sizes, packings and form.
Problem arithmetic_for(const ConstView& input, const KernelFacts& kernel, DType output,
                       const ConvolveOptions& options);

}  // namespace faltung
