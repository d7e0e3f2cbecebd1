// The largest of many values, lane by lane.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include "core/arithmetic.h"

namespace faltung::cpu {

// Of some inputs.
struct Peak {
  double size = 0;  // At least the largest magnitude, and infinite if any is not finite.
  bool negative = false;
  double norm = HUGE_VAL;  // At least the root of the sum of their squares.
  double clip = 0;         // These two are as in cpu/guard/tally.h, and 0 where not known.
  double clipped_sum = 0;

  void add(const Peak& other) {
    size = std::max(size, other.size);
    negative = negative || other.negative;
  }
};

// For each lane, the largest bit patterns that it has held, read as signed and as unsigned words.
// Two operations a vector thus give the largest value of each sign, and NaNs beat everything.
template <class T>
struct Extremes {
  static constexpr std::size_t kWords = 16;

  void add(const Extremes& other) {
    for (std::size_t i = 0; i < kWords; ++i) {
      positive[i] = std::max(positive[i], other.positive[i]);
      any[i] = std::max(any[i], other.any[i]);
    }
  }

  Peak of_lanes(Range lanes) const {
    static_assert(std::endian::native == std::endian::little);
    constexpr std::uint32_t kSign = 1U << 31;
    constexpr Index kEach = sizeof(T) / 4;
    std::uint32_t high = 0;
    std::uint32_t low = 0;
    bool negative = false;
    for (Index word = (lanes.first + 1) * kEach - 1; word < lanes.end() * kEach; word += kEach) {
      high = std::max({high, static_cast<std::uint32_t>(positive[word]), any[word] & ~kSign});
      low |= any[word + 1 - kEach];
      negative = negative || any[word] > kSign;
    }
    const double size = kEach == 1 ? std::bit_cast<float>(high)
                                   : std::bit_cast<double>(std::uint64_t{high} << 32 | low);
    return {std::isnan(size) ? HUGE_VAL : size, negative};
  }

  std::array<std::int32_t, kWords> positive{};
  std::array<std::uint32_t, kWords> any{};
};

}  // namespace faltung::cpu
