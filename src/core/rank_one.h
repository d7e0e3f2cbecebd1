// Filters that are a column times a row.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>

#include "core/tensor.h"

namespace faltung {

// Splits one filter at its largest tap. The row's values are at most 1, or else whole numbers, so
// that a filter of whole numbers has such factors.
template <class Stored>
class RankOne {
 public:
  RankOne(Planes<const Stored> filter, Index rows, Index cols) : filter_(filter) {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; ++j) {
        // A NaN stays the pivot, or a smaller tap would take its place.
        if (std::abs(tap(i, j)) <= std::abs(pivot_) || std::isnan(pivot_)) continue;
        pivot_ = tap(i, j);
        row_ = i;
        col_ = j;
      }
    }
    if (pivot_ == 0) return;
    std::int64_t common = 0;
    bool whole = std::abs(pivot_) < 0x1p53;
    for (Index j = 0; j < cols && whole; ++j) {
      whole = tap(row_, j) == std::trunc(tap(row_, j));
      if (whole) common = std::gcd(common, static_cast<std::int64_t>(tap(row_, j)));
    }
    for (Index i = 0; i < rows && whole; ++i)
      whole = std::fmod(tap(i, col_), pivot_ / static_cast<double>(common)) == 0;
    unit_ = whole ? static_cast<double>(common) : pivot_;
    top_ = pivot_ / unit_;
  }

  double column(Index i) const { return tap(i, col_) / top_; }
  double row(Index j) const { return tap(row_, j) / unit_; }

  double tap(Index i, Index j) const { return *filter_.at(0, i, j).data; }
  double pivot() const { return pivot_; }

 private:
  Planes<const Stored> filter_;
  double pivot_ = 0;
  double unit_ = 1;
  double top_ = 1;
  Index row_ = 0;
  Index col_ = 0;
};

// Whether RankOne's factors give the filter as a whole to within a few roundings, of relative size
// `epsilon`. Never so with a non-finite tap.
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

// Whether they also give each tap to within a quarter of `tolerance` of itself, and whole numbers
// exactly. The far corners of a narrow Gaussian fail this, where they underflow.
template <class Stored>
bool factors_match_each_tap(Planes<const Stored> filter, Index rows, Index cols, double tolerance) {
  const RankOne<Stored> factors(filter, rows, cols);
  // A factor that is not a normal number has lost digits.
  const auto kept = [](double factor) {
    return std::abs(factor) < std::numeric_limits<Stored>::min() ? 0 : factor;
  };
  bool whole = std::abs(factors.pivot()) < 0x1p53;  // Sums of larger ones need not be exact.
  bool exact = true;
  for (Index i = 0; i < rows; ++i) {
    const double column = kept(factors.column(i));
    for (Index j = 0; j < cols; ++j) {
      const double tap = factors.tap(i, j);
      const double row = kept(factors.row(j));
      const double error = std::abs(tap - column * row);
      const bool lost = std::abs(tap) < std::numeric_limits<double>::min();
      if (lost ? tap != 0 || (factors.column(i) != 0 && factors.row(j) != 0)
               : error > tolerance / 4 * std::abs(tap))
        return false;
      whole = whole && tap == std::trunc(tap);
      exact = exact && error == 0 && column == std::trunc(column) && row == std::trunc(row);
    }
  }
  return exact || !whole;
}

}  // namespace faltung
