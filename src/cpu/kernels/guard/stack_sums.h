// The loops of the sieves for stacks and signals. All but add_terms() may read a row up to the end
// of its last vector.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"

namespace faltung::cpu {

// Where a row's values are not zero. It is empty if `end` is 0.
struct Extent {
  std::int32_t first;
  std::int32_t end;
};

struct Contents {
  void add(const Contents& other) {
    values += other.values;
    nans += other.nans;
    largest = largest > other.largest ? largest : other.largest;
    negative = negative || other.negative;
  }

  Index values = 0;  // That are not zero.
  Index nans = 0;
  double largest = 0;  // Of the magnitudes that are no NaNs.
  bool negative = false;
};

// One plane of one output's terms.
template <class T>
struct TermArgs {
  const T* inputs;  // From the window's first row and column.
  Index pitch;
  const Extent* extents;  // Of those rows.
  Index col;
  const T* taps;  // With adjacent columns.
  Index tap_pitch;
  Range rows;
  Index cols;
  double enough;  // It may stop once the magnitudes reach this.
};

struct Terms {
  double sum = 0;
  double magnitudes = 0;
  Index rows = 0;  // That were summed.
};

// Adds the terms of one row of inputs to some rows of sums, of which the first meets the first row
// of `taps`. Both have `reach` columns to spare. Taps are reversed on both axes.
template <class T>
struct SpreadArgs {
  const T* inputs;
  Range cols;
  const double* taps;
  Index reach;  // A row of taps, with zeros up to whole vectors.
  Index rows;
  double* sums;  // From the column that the first input meets through the first tap.
  Index pitch;
};

template <class T>
struct StackKernels {
  Contents (*survey_plane)(const T* values, Index rows, Index cols, Extent* extents);
  // Of min(|value|, clip).
  T (*clipped_sum)(const T* values, Index pitch, Index rows, Index cols, T clip);
  void (*add_terms)(const TermArgs<T>& args, Terms& to);
  void (*spread)(const SpreadArgs<T>& args);
};

// For float and double.
template <class T>
StackKernels<T> stack_kernels();

}  // namespace faltung::cpu
