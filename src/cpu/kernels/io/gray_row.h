// Gray conversion of evenly spaced pixels.
#pragma once

#include "core/arithmetic.h"
#include "faltung/gray.h"

namespace faltung::cpu {

// Strides count elements. The result does not depend on them.
template <class T>
struct GrayRow {
  const T* red;
  Index channel_stride;
  Index pixel_stride;
  T* gray;
  Index gray_stride;
  Index pixels;
  GrayWeights weights;
  bool uncached;  // The image outgrows the cache, so writes should bypass it.
};

template <class T>
using GrayKernel = void (*)(const GrayRow<T>& row);

// For float, double, uint8_t and uint16_t.
template <class T>
GrayKernel<T> gray_kernel();

}  // namespace faltung::cpu
