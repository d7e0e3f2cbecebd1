// The loops of the guard's slow path, which sorts inputs and windows by their magnitude.
#pragma once

#include <algorithm>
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
  using Bits = BitsOf<T>;
  const Bits bits = __builtin_bit_cast(Bits, value) & std::numeric_limits<Bits>::max();
  const Bits leading = bits >> kLevelShift<T>;
  const Bits finite = leading == 0 ? Bits{bits != 0} : leading;
  constexpr Bits kInfinity = __builtin_bit_cast(Bits, std::numeric_limits<T>::infinity());
  return static_cast<Level>(bits > kInfinity ? kNanLevel : finite);
}

template <class T>
inline constexpr Level kInfiniteLevel = level_of(std::numeric_limits<T>::infinity());

// The least magnitude of a level from 2 on.
template <class T>
constexpr T least_of(int level) {
  return std::bit_cast<T>(BitsOf<T>{level} << kLevelShift<T>);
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

// Where a window's level is in the band, sums = layer * scale. A value that is at most `slack`
// beyond `most` may be so by rounding alone, and is taken as `most`.
template <class T>
struct Merge {
  Band band;
  T scale;
  T most;
  T slack;
};

// By its window's level, a result is NaN, the bias alone, what it was before, or else
// max(sum, floor) + bias.
template <class T>
struct LayerFinish {
  Level kept_from;
  T floor;
  T bias;
};

// Arrays that are written overlap no other. A census takes fewer than 2^15 levels.
template <class T>
struct LevelKernels {
  // levels = max(levels, level_of(values)). Says whether any value is negative.
  bool (*raise)(const T* values, Level* levels, Index count);
  void (*larger)(const Level* a, const Level* b, Level* to, Index count);
  Census (*census)(const Level* levels, Index count, Band band);

  // Magnitudes from `limit` on are outliers. NaNs are not, but they are sifted out too.
  Index (*count_outliers)(const T* values, Index count, T limit);
  void (*sift)(const T* values, T* to, Index count, T limit, T scale);

  void (*merge)(const T* layer, const Level* levels, T* sums, Index count, Merge<T> how);
  void (*finish)(const T* before, const Level* levels, T* sums, Index count, LayerFinish<T> how);
};

// For float and double.
template <class T>
LevelKernels<T> level_kernels();

}  // namespace faltung::cpu
