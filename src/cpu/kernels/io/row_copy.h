// Copies of whole rows into a transform's buffer and out of it, with the work that is free beside
// them.
#pragma once

#include "cpu/simd/extremes.h"

namespace faltung::cpu {

// Each row gets `count` values, between zeros that fill it up to `width`.
template <class T>
struct RowsIn {
  const T* const* from;  // A null row is zero.
  Index from_step;       // Between entries of that table.
  T* to;
  Index to_pitch;
  Index rows;
  Index lead;   // Zeros before the values. This and `width` are whole vectors.
  Index count;  // At least a vector, unless every row is null.
  Index width;
  Extremes<T>* seen;
};

// to = from * scale + bias
template <class T>
struct RowsOut {
  const T* from;
  T* to;        // May equal `from`, if `count` is whole vectors.
  Index count;  // At least a vector.
  Index rows = 1;
  Index from_pitch = 0;
  Index to_pitch = 0;
  T scale = 1;
  T bias = T{-0.0};       // This changes nothing, not even the sign of a zero.
  bool uncached = false;  // Whether whole lines bypass the caches, until the next fence().
};

template <class T>
struct RowCopyKernels {
  void (*in)(const RowsIn<T>&);
  void (*out)(const RowsOut<T>&);
  void (*fence)();
};

// For float and double.
template <class T>
RowCopyKernels<T> row_copy_kernels();

}  // namespace faltung::cpu
