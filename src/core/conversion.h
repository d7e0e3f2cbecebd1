// What a back end gives the Reader and the Writer.
#pragma once

#include "core/tensor.h"
#include "core/walk.h"

namespace faltung {

inline constexpr int kDTypes = static_cast<int>(DType::bfloat16) + 1;

using ConvertRun = void (*)(const void* from, void* to, Steps steps);

// Between each stored type and one that sums are formed in.
struct Conversions {
  ConvertRun read[kDTypes];
  ConvertRun write[kDTypes][2];  // For each Rounding.
  // Within that one type, transposing if need be.
  void (*copy)(Planes<const void> from, Planes<void> to, Extents size);
  void (*clear)(Planes<void> to, Extents size);
  // For sums well inside the range of whole numbers.
  void (*round_to_whole)(void* values, Index count, double then_add);
};

}  // namespace faltung
