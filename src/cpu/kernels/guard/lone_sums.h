// Direct sums for a few outputs, or of a few inputs. Rows are whole aligned vectors.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace faltung::cpu {

// A spot is one vector of outputs in each of this many rows.
inline constexpr Index kSpotRows = 4;

template <class T>
struct TurnedFilter {
  Extents size;
  // [channel][row], each reversed, and with at least a vector of zeros on either side.
  const T* taps;
  Index pitch;
  // The largest magnitude in each run, which is a vector's worth of a row: [channel][run][row].
  const T* peaks;
  Index peak_pitch;  // Whole vectors, with zeros below the last row.
};

// Adds the terms of the inputs with a magnitude from `low` to `high`, to some rows of sums.
template <class T>
struct ScatterArgs {
  TurnedFilter<T> filter;
  Planes<const T> inputs;
  Index row_stride;
  Index col_stride;
  T low;
  T high;
  Planes<T> sums;
  Range rows;
  Index cols;
};

// Sums the runs with the largest terms first, and leaves out those that add up to less than
// `tolerance` of each sum that is wanted. The inputs are finite.
template <class T>
struct SpotArgs {
  TurnedFilter<T> filter;
  Planes<const T> inputs;  // From the spot's first window on.
  Index row_stride;
  Planes<const T> peaks;  // Of all that each run meets: [channel][run][row].
  double tolerance;
  const bool* wanted;  // [row][lane]
  double* sums;
};

template <class T>
struct LoneKernels {
  void (*scatter)(const ScatterArgs<T>& args);

  void (*sum_spot)(const SpotArgs<T>& args);
  // About how many runs that would sum.
  Index (*count_runs)(const SpotArgs<T>& args);

  // For the spots whose windows start in one column of vectors: the largest magnitude that a run
  // meets in each of `rows` rows, then zeros up to `room`, which has a spot and a vector to spare.
  void (*find_peaks)(const T* inputs, Index pitch, bool last, Index rows, Index row_stride, T* to,
                     Index room);

  // The offsets of the spots that have an open result. Gives their number.
  Index (*list_open)(const T* results, Index rows, Index pitch, std::int32_t* spots);
};

// For float and double.
template <class T>
LoneKernels<T> lone_kernels();

}  // namespace faltung::cpu
