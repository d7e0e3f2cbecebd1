// What the values of a weight allow: leaving out a frame of zeros, and summing each axis alone.
#pragma once

#include "api/call.h"
#include "core/problem.h"
#include "core/tensor.h"
#include "faltung/view.h"

namespace faltung {

// A rectangle of the kernel, in each of a volume's planes.
struct Crop {
  Range rows;
  Range cols;

  Index taps() const { return rows.count * cols.count; }
};

struct TapFacts {
  Crop support;  // Every filter is zero outside it.
  bool separable = false;
  // These are measured only for a call that skips taps of zero.
  bool has_zeros = false;  // Within the support.
  bool finite = true;
};

// For a weight on the CPU. This reads only a few taps of most weights.
TapFacts measure_taps(const ConstView& weight, const Call& call);

// What a plan may assume without seeing the values.
TapFacts unknown_taps(const Problem& problem);

// The part of `crop` that ever meets more than a border of zeros.
Crop reaching_part(const Problem& problem, Crop crop);

// The same outputs from part of the kernel.
Problem cropped(Problem problem, const Crop& crop);
Operands cropped(Operands operands, const Crop& crop, DType dtype);

}  // namespace faltung
