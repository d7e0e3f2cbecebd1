// The heart of a two-dimensional FFT whose lanes run across one plane.
//
// A square is as many adjacent complex vectors as there are lanes: some points of the columns'
// transforms, for as many adjacent columns. Once all other passes of both axes are done, each
// square is a small transform of its own: a pass down the columns, a transposition, and a pass
// along the rows.
#pragma once

#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

template <class T>
struct SquareArgs {
  const T* from;
  Index from_stride;  // From one square to the next, in scalars.
  T* to;              // May equal `from`.
  Index to_stride;
  const T* filters;  // Adjacent squares.
  Index count;
  const T* column_twiddles;  // [j - 1][re, im]
  const T* row_twiddles;     // [square][j - 1][re, im]
  T scale;
  Lookahead upcoming;  // Told of each point.
};

template <class T>
struct SquareKernels {
  using Kernel = void (*)(const SquareArgs<T>&);

  Kernel forward;  // Times `scale`.
  Kernel inverse;
  Kernel inverse_of_product;  // With the conjugates of `filters`.
  Kernel correlate;           // forward, and then inverse_of_product.
};

// For float and double.
template <class T>
SquareKernels<T> square_kernels();

}  // namespace faltung::cpu
