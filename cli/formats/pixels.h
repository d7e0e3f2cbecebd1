// How an image's pixels lie in memory: [row][column][channel].
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <type_traits>

namespace faltung::cli {

using Index = std::int64_t;

enum class Sample { uint8, int8, uint16, int16, uint32, int32, float32, float64 };

// Calls `action` with a zero of the sample's type.
template <class Action>
auto with_type(Sample sample, const Action& action) {
  if (sample == Sample::uint8) return action(std::uint8_t{});
  if (sample == Sample::int8) return action(std::int8_t{});
  if (sample == Sample::uint16) return action(std::uint16_t{});
  if (sample == Sample::int16) return action(std::int16_t{});
  if (sample == Sample::uint32) return action(std::uint32_t{});
  if (sample == Sample::int32) return action(std::int32_t{});
  if (sample == Sample::float32) return action(float{});
  return action(double{});
}

inline Index bytes_of(Sample sample) {
  return with_type(sample, [](auto zero) { return Index{sizeof zero}; });
}

// As NumPy has it: 'f', 'i' or 'u'.
inline char kind_of(Sample sample) {
  return with_type(sample, []<class T>(T) {
    if (std::is_floating_point_v<T>) return 'f';
    return std::is_signed_v<T> ? 'i' : 'u';
  });
}

// The type in which samples are summed: the narrowest that holds each of them exactly.
template <class T>
using RealFor = std::conditional_t<sizeof(T) <= 2 || std::is_same_v<T, float>, float, double>;

// Integers saturate and are rounded to nearest, halves away from zero. NaN gives the least.
template <class T, class Real>
T to_sample(Real value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else {
    constexpr Real kLeast = std::numeric_limits<T>::min();
    constexpr Real kMost = std::numeric_limits<T>::max();
    value += std::is_signed_v<T> ? std::copysign(Real{0.5}, value) : Real{0.5};
    value = value > kLeast ? value : kLeast;
    value = value < kMost ? value : kMost;
    return static_cast<T>(value);
  }
}

// `bands` are channels of no known meaning, such as the planes of a FITS cube.
enum class Colour { gray, rgb, cmyk, bands };

struct ImageShape {
  Index width = 0;
  Index height = 0;
  Index channels = 1;
  Colour colour = Colour::gray;
  bool alpha = false;  // Whether the last channel is.
  Sample sample = Sample::uint8;

  Index colour_channels() const { return alpha ? channels - 1 : channels; }
  Index row_samples() const { return width * channels; }
  Index row_bytes() const { return row_samples() * bytes_of(sample); }
};

// Gives a row, which lasts until the next call. Rows are asked for from first to last.
using RowSource = std::function<const std::byte*(Index row)>;

}  // namespace faltung::cli
