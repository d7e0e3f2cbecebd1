// The ends of one long transform, whose lanes are adjacent samples. A LaneFft does the rest.
#pragma once

#include "core/arithmetic.h"
#include "cpu/simd/extremes.h"

namespace faltung::cpu {

// A square is as many complex vectors as there are lanes. Transposed, it has a block of the passes
// so far in each lane, and takes the last pass with a twiddle for each lane.
template <class T>
struct LineSquares {
  const T* from;
  T* to;
  Index count;
  const T* twiddles;  // [square][j - 1], complex vectors, which need not be aligned.
  T scale;            // Of a forward pass.
};

template <class T>
struct LineKernels {
  // Between 2 * points real vectors, and complex ones with the two halves as their parts. The
  // second writes `count` sums plus the bias, and gives the largest magnitude among all sums.
  void (*fold)(const T* from, T* to, Index points, Extremes<T>& seen);
  T (*unfold)(const T* from, T* to, Index points, Index count, T bias);

  void (*forward)(const LineSquares<T>& squares);
  void (*inverse)(const LineSquares<T>& squares);
};

// For float and double.
template <class T>
LineKernels<T> line_kernels();

}  // namespace faltung::cpu
