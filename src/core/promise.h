// What the guards of both devices share. docs/accuracy.md has the argument.
#pragma once

#include <algorithm>
#include <cmath>

#include "core/problem.h"
#include "core/tile_grid.h"

namespace faltung {

// The promise's t, or this problem's share of it.
constexpr double tolerance_of(const Problem& problem) {
  const bool high = problem.precision == Precision::high;
  const double whole =
      problem.dtype == DType::float32 ? (high ? 1e-10 : 1e-4) : (high ? 1e-12 : 1e-10);
  return whole * problem.share_of_error;
}

// Of the magnitudes of all the taps of one output channel.
struct FilterSize {
  double total;  // Not finite if any tap is not.
  double norm;   // The root of the sum of their squares.
  double largest;
  bool mixed;  // Whether a good part of them has each sign.
  bool whole;
};

// An algorithm's error in any output of a tile, as so many roundings of each of four sizes. They
// have separate causes, so their squares add up. The whole is twice the most that a search finds.
struct Smear {
  double peak;  // The largest sum, among the outputs and those that wrap around.
  double line;  // The rms of the sums that a few butterflies mix with it.
  double norm;  // The largest input times the filter's norm, for errors that are random,
  double gain;  // and times its largest gain at any frequency, for those that repeat.

  // From the squares of the four.
  constexpr double squared(double of_peak, double of_line, double of_norm, double of_gain) const {
    return peak * peak * of_peak + line * line * of_line + norm * norm * of_norm +
           gain * gain * of_gain;
  }
  constexpr Smear times(double by) const { return {by * peak, by * line, by * norm, by * gain}; }
};

// For an FFT that sums channels in blocks, and sees neither all of the sums that wrap around nor
// its filters' gains. Those are at most each channel's norm times the root of its taps, and the
// filter's total.
inline Smear smear_of_kept_outputs(const TileGrid& grid, Index block) {
  const auto taps = static_cast<double>(grid.rows.taps() * grid.cols.taps());
  const auto terms = static_cast<double>(grid.channels());
  const auto run = static_cast<double>(std::min(grid.channels(), block));
  // Where their sums cancel, the roundings of equal ones add up.
  const double blocks = terms / run;
  return {std::sqrt(900 + run * run / 2 + terms), 0, std::sqrt(400 + 32 * taps + 28 * terms),
          std::sqrt(2.25 + terms / 40 + blocks * blocks / 50)};
}

struct Arithmetic {
  constexpr explicit Arithmetic(DType dtype)
      : rounding(dtype == DType::float32 ? 0x1p-24 : 0x1p-53),
        tiny(dtype == DType::float32 ? 0x1p-126 : 0x1p-1022),
        huge(dtype == DType::float32 ? 0x1p127 : 0x1p1023) {}

  // An error that goes with a filter's norm, plus what underflows in the transforms.
  constexpr double error(double over_norm, const FilterSize& filter) const {
    return over_norm * std::max(filter.norm, tiny * 0x1p40) + tiny * 16 * (1 + filter.total);
  }

  // The largest input for a tile of `points` values and a filter whose magnitudes add up to
  // `total`. Negative if the filter itself cannot be transformed.
  constexpr double ceiling(double total, double points) const {
    return total <= huge * 0x1p-27 ? huge / 8 / points / points / std::max(1.0, total) : -1;
  }

  // With a sum of magnitudes from here on, whole numbers need not be exact.
  constexpr double inexact() const { return 1.001 / rounding; }

  double rounding;
  double tiny;  // The smallest normal number.
  double huge;
};

// Whether a whole sum with this error, once stored with this bias, still rounds to itself.
constexpr bool rounds_to_truth(double error, double largest, double bias, double rounding) {
  return error < 0.24 || error + rounding * (largest + (bias < 0 ? -bias : bias)) < 0.49;
}

}  // namespace faltung
