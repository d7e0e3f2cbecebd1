// The loop of cpu/guard/tally.h.
#pragma once

#include "core/tensor.h"

namespace faltung::cpu {

inline constexpr Index kWidestPatch = 32;

// Patches that start in every column, and in the rows from `first` on that are `step` apart, until
// one is at `last` or beyond. One that would overhang the area is moved up.
template <class T>
struct PatchArgs {
  Planes<const T> values;
  Index rows;  // Of the area.
  Index cols;
  Extents patch;
  Index first;
  Index step;
  Index last;
  T clip;
  T wanted;  // It may stop at a sum below this.
};

template <class T>
struct PatchKernels {
  // The least sum of min(|value|, clip) that a patch has. One with a NaN may be left out.
  T (*least_sum)(const PatchArgs<T>& args);
};

// For float and double.
template <class T>
PatchKernels<T> patch_kernels();

}  // namespace faltung::cpu
