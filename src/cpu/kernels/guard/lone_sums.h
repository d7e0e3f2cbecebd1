// Direct sums for a few outputs, or of a few inputs. Rows are whole aligned vectors.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/tensor.h"

namespace faltung::cpu {

// A spot is a few vectors of outputs, which share each load of an input or a tap.
inline constexpr Index kSpotRows = 4;
inline constexpr Index kMostSpotCols = 16;
constexpr Index spot_cols(Index lanes) { return std::min(kMostSpotCols, 2 * lanes); }

// A run is a part of one row of inputs, with the taps through which it meets a spot.
template <class T>
struct TurnedFilter {
  Extents size;
  // Each row is reversed, with at least a vector of zeros on either side. Each channel has enough
  // rows of zeros on either side for any run.
  Planes<const T> taps;
  Index run_cols;  // A multiple of a spot's.
  // The largest tap of each run: [channel][column of runs][row].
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
  Planes<const T> peaks;  // The largest input of each run, laid out as the filter's.
  double tolerance;
  const bool* wanted;  // [row][column]
  double* sums;
};

template <class T>
struct LoneKernels {
  void (*scatter)(const ScatterArgs<T>& args);

  void (*sum_spot)(const SpotArgs<T>& args);
  // About how many runs that would sum.
  Index (*count_runs)(const SpotArgs<T>& args);

  // The largest magnitude among the first `cols` of each row, which are whole vectors.
  void (*find_peaks)(const T* inputs, Index pitch, Index rows, Index cols, T* to);

  // The offsets of the spots that have an open result. Gives their number.
  Index (*list_open)(const T* results, Index rows, Index pitch, std::int32_t* spots);
};

// For float and double.
template <class T>
LoneKernels<T> lone_kernels();

}  // namespace faltung::cpu
