// A direct sum that reads each row of its input once for three rows of outputs, and is then done
// with it. So it needs no copy with a pitch of its own: the rows of a user's array may all fall
// into the same sets of the cache.
#pragma once

#include "core/tensor.h"
#include "cpu/kernels/sums/stencil_sweep.h"

namespace faltung::cpu {

inline constexpr Index kRollingRows = 3;
inline constexpr Index kRollingVectors = 4;

// to[y][x] = bias + the sum over c, i and j of weights[c][i][j] * input[c][y + i][x + j].
//
// A ragged end is covered by a step that overlaps the one before, so there are at least
// kRollingRows rows, and a vector of columns. A longer sum goes in passes, whose partial sums are
// kept in `carried`. That has room for whole steps of rows, and whole vectors.
template <class T>
struct RollingArgs {
  Planes<const T> input;  // Its columns are adjacent.
  Planes<const T> weights;
  Extents taps;  // At least two rows.
  Index rows;
  Index cols;
  T* carried;
  bool resumes;  // Whether a pass came before.
  Rows<T> to;    // Null if a pass follows.
  T bias;
  bool prefetches;  // The rows of the next step.
};

template <class T>
using RollingSum = void (*)(const RollingArgs<T>& args);

// For float and double.
template <class T>
RollingSum<T> rolling_kernel();

}  // namespace faltung::cpu
