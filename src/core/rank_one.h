// Filters that are a column times a row.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/tensor.h"

namespace faltung {

// Splits one filter at its largest tap. The row's values are at most 1.
template <class Stored>
class RankOne {
 public:
  RankOne(Planes<const Stored> filter, Index rows, Index cols) : filter_(filter) {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) {
        if (std::abs(tap(i, j)) <= std::abs(pivot_)) continue;
        pivot_ = tap(i, j);
        row_ = i;
        col_ = j;
      }
    }
  }

  double column(Index i) const { return tap(i, col_); }
  double row(Index j) const { return pivot_ == 0 ? 0 : tap(row_, j) / pivot_; }

  double tap(Index i, Index j) const { return *filter_.at(0, i, j).data; }
  double pivot() const { return pivot_; }

 private:
  Planes<const Stored> filter_;
  double pivot_ = 0;
  Index row_ = 0;
  Index col_ = 0;
};

// Whether RankOne's factors give the filter to within a few roundings, of relative size `epsilon`.
// Never so with a non-finite tap.
template <class Stored>
bool is_rank_one(Planes<const Stored> filter, Index rows, Index cols, double epsilon) {
  if (rows > 1 && cols > 1) {
    // Most filters give themselves away in the four taps at their centre.
    const Planes<const Stored> centre = filter.at(0, rows / 2 - 1, cols / 2 - 1);
    const double a = *centre.data;
    const double b = *centre.at(0, 0, 1).data;
    const double c = *centre.at(0, 1, 0).data;
    const double d = *centre.at(0, 1, 1).data;
    if (std::abs(a * d - b * c) > 1e-3 * (a * a + b * b + c * c + d * d)) return false;
  }
  const RankOne<Stored> factors(filter, rows, cols);
  const double scale = factors.pivot() == 0 ? 1 : factors.pivot();
  double taps = 0;
  double tap_squares = 0;
  double errors = 0;
  double error_squares = 0;
  for (Index i = 0; i < rows; ++i) {
    const double column = factors.column(i) / scale;
    for (Index j = 0; j < cols; ++j) {
      const double tap = factors.tap(i, j) / scale;
      const double error = tap - column * factors.row(j);
      taps += std::abs(tap);
      tap_squares += tap * tap;
      errors += std::abs(error);
      error_squares += error * error;
    }
  }
  const double most = 4 * epsilon;
  return errors <= most * taps && error_squares <= most * most * tap_squares;
}

}  // namespace faltung
