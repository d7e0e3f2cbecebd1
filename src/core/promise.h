// Which tiles a transform may be trusted with, on any device. docs/accuracy.md has the argument.
#pragma once

#include <algorithm>
#include <limits>

#include "core/border.h"
#include "core/tensor.h"
#include "core/tiling.h"

namespace faltung {

// An algorithm's error in any output of a tile is at most this many roundings of
// sum|weight| * (the tile's largest input): even + peaked * sqrt(max|weight| / sum|weight|).
struct Smear {
  double even;
  double peaked;
};

// The transforms' part is twice the most that has been seen. A running sum over channels adds at
// most half a rounding for each term; these are added in blocks, and then the blocks are.
constexpr Smear fft_smear(Index terms, Index block, double term_size = 1) {
  const double in_block = term_size * static_cast<double>(std::min(terms, block) - 1);
  return {30 + 0.5 * (in_block + static_cast<double>(ceil_div(terms, block) - 1)), 18};
}

struct Arithmetic {
  constexpr explicit Arithmetic(DType dtype)
      : tolerance(dtype == DType::float32 ? 1e-4 : 1e-12),
        rounding(dtype == DType::float32 ? 0x1p-24 : 0x1p-53),
        tiny(dtype == DType::float32 ? 0x1p-126 : 0x1p-1022),
        huge(dtype == DType::float32 ? 0x1p127 : 0x1p1023) {}

  // A window must hold a value of at least this share of its tile's largest,
  constexpr double least_share(Smear smear, double peakedness) const {
    return std::max(0x1p-40, rounding * (smear.even + smear.peaked * peakedness) / tolerance);
  }
  // and of at least this size, below which a transform loses digits to underflow.
  constexpr double floor() const { return tiny * 0x1p16; }

  // The largest input for a tile of `points` values and a filter of `terms` taps whose magnitudes
  // add up to `total`. Negative if the filter itself cannot be transformed.
  constexpr double ceiling(double total, double terms, double points) const {
    if (!(total <= huge * 0x1p-27)) return -1;
    const double overflow = huge / 8 / points / points / std::max(1.0, total);
    // Such a filter's spectrum underflows, which only small inputs keep within `tiny` a term.
    const bool faint = total > 0 && total < tiny * 0x1p36;
    return faint ? std::min(overflow, 0x1p20 * terms / points) : overflow;
  }

  double tolerance;  // The promise's t.
  double rounding;
  double tiny;  // The smallest normal number.
  double huge;
};

// Stretches of an input axis such that the window of every output of a tile holds a whole
// one. Padding is left out, so one is empty if a window has nothing else.
class Witnesses {
 public:
  // `phases` has the kernel in one piece, and `outputs` are of one phase. Stretches are
  // half a kernel long, or `most` if that is less: shorter ones can be fewer.
  constexpr Witnesses(const Phases& phases, const Samples& outputs, Index length,
                      Index most = std::numeric_limits<int>::max())
      : inputs_(phases.inputs_of(outputs, 0)),
        inside_(inside_part(inputs_, length)),
        outputs_(outputs.count),
        taps_(phases.taps()),
        served_(std::max(taps_ / 2, taps_ - most) + 1) {}

  constexpr Index count() const { return ceil_div(outputs_, served_); }

  constexpr Samples at(Index index) const {
    const Index first = std::max(inside_.first, std::min(outputs_, (index + 1) * served_) - 1);
    return inputs_.slice({first, std::min(inside_.end(), index * served_ + taps_) - first});
  }

  // All inputs that are not padding, and how many of them every window has at least.
  constexpr Samples all() const { return inputs_.slice(inside_); }
  constexpr Index fewest() const {
    return std::min(
        std::min(inside_.end(), taps_) - inside_.first,
        std::min(inside_.end(), outputs_ - 1 + taps_) - std::max(inside_.first, outputs_ - 1));
  }

 private:
  Samples inputs_;
  Range inside_;
  Index outputs_;
  Index taps_;
  Index served_;  // Outputs that share a stretch.
};

// Whether any of these inputs has at least this magnitude. One of the first few usually does.
template <class T>
constexpr bool reaches(Planes<const T> planes, Index channels, const Samples& rows,
                       const Samples& cols, T least) {
  for (Index channel = 0; channel < channels; ++channel) {
    for (Index row = 0; row < rows.count; ++row) {
      for (Index col = 0; col < cols.count; ++col) {
        const T value = *planes.at(channel, rows.at(row), cols.at(col)).data;
        if (value >= least || value <= -least) return true;
      }
    }
  }
  return false;
}

}  // namespace faltung
