// A gray conversion, with its pixel axes merged where memory allows.
#pragma once

#include "core/arithmetic.h"
#include "faltung/gray.h"

namespace faltung {

// Strides count elements. There is at least one pixel axis, and the last is the innermost.
struct GrayProblem {
  DType dtype;
  GrayWeights weights;
  const void* red;  // Of the first pixel. Green and blue follow, each `channel_stride` further on.
  Index channel_stride;
  void* gray;
  Dims shape;
  Dims image_strides;
  Dims gray_strides;
};

}  // namespace faltung
