// The product of spectra whose lanes run across channels: a small matrix product for each
// frequency.
#pragma once

#include "core/arithmetic.h"

namespace faltung::cpu {

// For each frequency: sums[out][tile] (+)= the sum over channels of inputs * conj(filters).
template <class T>
struct ProductArgs {
  const T* inputs;     // [run][channel vector][tile][frequency in the run], complex vectors
  const T* filters;    // [frequency][out vector][channel], complex vectors across output channels
  T* sums;             // [frequency][out vector][tile], likewise
  Index filter_pitch;  // Scalars from one frequency to the next.
  Index sum_pitch;
  Index frequencies;
  Index run_length;  // Divides `frequencies`.
  Index tiles;
  Index channels;
  Index out_vectors;
  bool accumulate;
  const void* upcoming;  // Memory to draw into the cache meanwhile.
  Index upcoming_bytes;
};

template <class T>
struct ProductKernels {
  Index (*groups_of)(Index tiles);  // The sums of each group stay in registers.
  void (*multiply)(const ProductArgs<T>& args);
};

// For float and double.
template <class T>
ProductKernels<T> product_kernels();

}  // namespace faltung::cpu
