// One factor's taps, in the form that the kernels take.
#pragma once

#include <cmath>

#include "cpu/kernels/sums/axis_sums.h"

namespace faltung::cpu {

// Equal taps are a power of two, which keeps the sums in range and rounds nothing, and a scale at
// the end. So the mean of ones is one.
template <class T>
struct FlatTaps {
  FlatTaps(T tap, bool shows_last_bit) : weight(std::ldexp(T{1}, std::ilogb(tap))) {
    const T count = std::round(1 / tap);
    end.divides = shows_last_bit && count > 1 && 1 / count == tap;
    end.scale = end.divides ? count * weight : tap / weight;
  }

  T weight;
  SumEnd<T> end;
};

// Taps that are `period` apart make a run, and neighbours lie `step` apart. `starts` and `weights`
// have room for a value a tap.
template <class T, class Tap>
TapRuns<T> runs_of(const Tap& tap, Index count, Index period, Index step, bool skips_zeros,
                   Index* starts, T* weights) {
  TapRuns<T> runs{.starts = starts, .weights = weights};
  const auto add_if_of = [&](Index length, Index first, Index taps) {
    for_each_part(taps, kMostRunTaps, [&](Range run) {
      if (run.count != length) return;
      ++runs.counts[length - 1];
      *starts++ = (first + run.first * period) * step;
      for (Index i = run.first; i < run.end(); ++i) *weights++ = tap(first + i * period);
    });
  };
  for (Index length = 1; length <= kMostRunTaps; ++length) {
    for (Index phase = 0; phase < std::min(period, count); ++phase) {
      for (Index first = phase, end = phase; first < count; first = end += period) {
        while (end < count && !(skips_zeros && tap(end) == 0)) end += period;
        add_if_of(length, first, (end - first) / period);
      }
    }
  }
  return runs;
}

}  // namespace faltung::cpu
