// FFT passes whose points are whole rows, with a separate transform in each column.
#pragma once

#include "cpu/kernels/fft/fft_pass.h"

namespace faltung::cpu {

// One butterfly of fft_pass.h in every column, in place.
template <class T>
struct RowPassArgs {
  T* first;
  Index leg_stride;
  Index imaginary;  // From a row of real parts to its imaginary ones.
  Index vectors;
  const T* twiddles;  // [j - 1][re, im]
};

template <class T>
struct RowPassKernels {
  void (*forward)(const RowPassArgs<T>&);
  void (*inverse)(const RowPassArgs<T>&);
};

template <class T>
using RowPassTable = std::array<RowPassKernels<T>, kRadices.size()>;

// In the order of kRadices. For float and double.
template <class T>
RowPassTable<T> row_pass_kernels();

}  // namespace faltung::cpu
