// The loops of the guard's slow path, which sorts inputs and windows by their magnitude, and keeps
// track of the outputs that are still to be found.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/arithmetic.h"

namespace faltung::cpu {

// The leading 16 bits of a magnitude, which sort as it does. Only zero has level 0.
using Level = std::int16_t;

inline constexpr Level kNanLevel = std::numeric_limits<Level>::max();

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class T>
inline constexpr int kLevelShift = 8 * sizeof(T) - 16;

template <class T>
[[gnu::always_inline]] constexpr Level level_of(T value) {
  // In 32 bits, where vectors have every comparison. The last stands for all those after it.
  const auto all = __builtin_bit_cast(BitsOf<T>, value);
  auto bits = static_cast<std::int32_t>(all >> (8 * sizeof(T) - 32)) & 0x7FFFFFFF;
  if constexpr (sizeof(T) == 8) bits |= static_cast<std::int32_t>(all) != 0 ? 1 : 0;
  constexpr std::int32_t kInfinity = sizeof(T) == 4 ? 0x7F800000 : 0x7FF00000;
  const std::int32_t finite = std::max(bits >> 16, std::min(bits, 1));
  return static_cast<Level>(finite | (bits > kInfinity ? kNanLevel : 0));
}

template <class T>
inline constexpr Level kInfiniteLevel = level_of(std::numeric_limits<T>::infinity());

// The least magnitude of a level from 2 on.
template <class T>
constexpr T least_of(int level) {
  return std::bit_cast<T>(BitsOf<T>{level} << kLevelShift<T>);
}

// Inputs that are scaled down count as zero below this. Their products would be slow denormals.
template <class T>
[[gnu::always_inline]] constexpr T floor_for(T scale) {
  return scale < 1 ? static_cast<T>(sizeof(T) == 4 ? 0x1p-60 : 0x1p-500) / scale : 0;
}

// Both ends count.
struct Band {
  Level low;
  Level high;
};

// Of the levels in a band.
struct Census {
  Index count = 0;
  Level low = kNanLevel;
  Level high = 0;
};

// A result with these bits is open: still to be found. It is a NaN that no arithmetic makes.
template <class T>
inline constexpr BitsOf<T> kOpen = -1;

// Open results whose windows are at most this high take part in an attempt. Those of them that
// need nothing more become sums * scale + bias. A sum that is at most `slack` beyond `most` may be
// so by its error alone, and is taken as `most`.
template <class T>
struct Merge {
  Level high;
  T scale;
  T bias;
  T most;
  T slack;
};

// Arrays that are written overlap no other. A census takes fewer than 2^15 levels.
template <class T>
struct LevelKernels {
  // levels = max(levels, level_of(values)). Says whether any has its sign bit set.
  bool (*raise)(const T* values, Level* levels, Index count);
  // Of each level and three later ones.
  void (*largest)(const Level* from, std::array<Index, 3> shifts, Level* to, Index count);
  Census (*census)(const Level* levels, Index count, Band band);

  // Of the magnitudes from `low` to `high`.
  Index (*count_between)(const T* values, Index count, T low, T high);
  // Keeps what is below `limit`, times `scale`, and perhaps without its sign.
  void (*sift)(const T* values, T* to, Index count, T limit, T scale, bool signs);

  // These give the number of open results. The first leaves the bias for a window of zeros or with
  // an infinity, and NaN for one with a NaN. `needs` may be null.
  Index (*open)(const Level* levels, T* results, Index count, T bias);
  Index (*merge)(const T* sums, const T* needs, const Level* levels, T* results, Index count,
                 Merge<T> how);
  // pending = levels where a result is open, and else what it was.
  void (*mark_open)(const T* results, const Level* levels, Level* pending, Index count);

  // These give the number of needs that are not 0. The first sets them to `least` where a sum is
  // nearer than `near` to `centre`. The second does so for the results that take part in an
  // attempt.
  Index (*doubt_all)(const T* sums, T* needs, Index count, T centre, T near, T least);
  Index (*doubt_open)(const T* sums, const T* results, const Level* levels, T* needs, Index count,
                      Level high, T least);
  Index (*clear_reached)(const T* magnitudes, T* needs, Index count, T slack);
};

// For float and double.
template <class T>
LevelKernels<T> level_kernels();

}  // namespace faltung::cpu
