// A short complex correlation along rows.
#pragma once

#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

// Complex rows, each a row of real parts and, `pitch` scalars later, one of imaginary parts.
template <class T>
struct SplitRows {
  T* data;
  Index pitch;

  SplitRows at(Index row, Index col = 0) const { return {data + 2 * row * pitch + col, pitch}; }
  SplitRows<const T> read_only() const { return {data, pitch}; }
};

// Scalars beyond those that the sums need, which may be read but change nothing.
inline constexpr int kTapOverreach = 2;

// to[row][x] (+)= the sum over k of from[row][x + k] * conjugate(taps[row][k]).
template <class T>
struct RowTapsArgs {
  SplitRows<const T> from;
  SplitRows<const T> taps;
  SplitRows<T> to;  // Aligned. It may be the same rows as `from`, if it starts no later.
  Index rows;
  Index vectors;
  Index tap_count;
  bool accumulate;
  Lookahead upcoming;  // Told of each vector.
};

template <class T>
struct RowTapsKernels {
  Index most_vectors;  // That share each load of a tap.
  void (*correlate)(const RowTapsArgs<T>&);
};

// For float and double.
template <class T>
RowTapsKernels<T> row_taps_kernels();

}  // namespace faltung::cpu
