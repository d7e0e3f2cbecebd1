// How an image's pixels lie in memory, [row][column][channel], and what their samples mean.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <faltung/half.h>

namespace faltung::cli {

using Index = std::int64_t;

inline Index divide_up(Index total, Index part) { return (total + part - 1) / part; }

enum class Sample {
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  float32,
  float64
};

inline constexpr Sample kSamples[] = {
    Sample::uint8,  Sample::int8,  Sample::uint16,  Sample::int16,   Sample::uint32, Sample::int32,
    Sample::uint64, Sample::int64, Sample::float16, Sample::float32, Sample::float64};

// Calls `action` with a zero of the sample's type.
template <class Action>
auto with_type(Sample sample, const Action& action) {
  if (sample == Sample::uint8) return action(std::uint8_t{});
  if (sample == Sample::int8) return action(std::int8_t{});
  if (sample == Sample::uint16) return action(std::uint16_t{});
  if (sample == Sample::int16) return action(std::int16_t{});
  if (sample == Sample::uint32) return action(std::uint32_t{});
  if (sample == Sample::int32) return action(std::int32_t{});
  if (sample == Sample::uint64) return action(std::uint64_t{});
  if (sample == Sample::int64) return action(std::int64_t{});
  if (sample == Sample::float16) return action(Float16{});
  if (sample == Sample::float32) return action(float{});
  return action(double{});
}

inline Index bytes_of(Sample sample) {
  return with_type(sample, [](auto zero) { return Index{sizeof zero}; });
}

// As NumPy has it: 'f', 'i' or 'u'.
inline char kind_of(Sample sample) {
  return with_type(sample, []<class T>(T) {
    if (!std::is_integral_v<T>) return 'f';
    return std::is_signed_v<T> ? 'i' : 'u';
  });
}

inline bool is_float(Sample sample) { return kind_of(sample) == 'f'; }

inline std::string name_of(Sample sample) {
  const char* whole = kind_of(sample) == 'i' ? "int" : "uint";
  return (is_float(sample) ? "float" : whole) + std::to_string(8 * bytes_of(sample));
}

inline std::optional<Sample> sample_of(char kind, Index bytes) {
  for (const Sample sample : kSamples) {
    if (kind_of(sample) == kind && bytes_of(sample) == bytes) return sample;
  }
  return std::nullopt;
}

// What the first channels are. `bands` have no known meaning, such as the planes of a FITS cube.
enum class Colour { gray, rgb, cmyk, bands };

// Wide enough for any sample, also one of 64 bits.
using Value = long double;

// One image of a file: a picture, a page of a stack or a plane of a cube.
struct Page {
  Index width = 0;
  Index height = 0;
  Index channels = 1;
  Colour colour = Colour::gray;
  Sample sample = Sample::uint8;
  std::optional<Index> alpha = std::nullopt;  // Which channel is.

  double scale = 1;  // A sample stands for zero + scale * sample.
  double zero = 0;
  std::vector<Value> nodata = {};  // Samples that are missing, as NaN is. The first is written.

  bool measured = false;  // Its integers are data, not a picture's levels.
  bool mask = false;      // It is zero where the page before it is missing.

  bool scaled() const { return scale != 1 || zero != 0; }
  bool fits_float32() const {
    return !scaled() && (bytes_of(sample) <= 2 || sample == Sample::float32);
  }
  Index pixel_bytes() const { return channels * bytes_of(sample); }
  Index row_samples() const { return width * channels; }
  Index row_bytes() const { return width * pixel_bytes(); }
  Index bytes() const { return height * row_bytes(); }

  // The channels that `colour` explains. Any others but alpha are bands.
  Index colours() const {
    constexpr Index kCounts[] = {1, 3, 4, 0};
    return kCounts[static_cast<int>(colour)];
  }
  bool has_bands() const { return channels > colours() + (alpha ? 1 : 0); }
};

// Where a row is, or is to go.
using RowPlace = std::function<std::byte*(Index row)>;

// Puts rows in their places. Rows may be skipped, but not read again.
using RowReader = std::function<void(Index first, Index count, const RowPlace& place)>;

// Rows that lie one after another, from row `first` on.
inline RowPlace rows_at(std::byte* start, Index first, Index row_bytes) {
  return [=](Index row) { return start + (row - first) * row_bytes; };
}

// Copies `count` samples that lie `from_step` samples apart to places `to_step` samples apart.
inline void copy_samples(Sample sample, const std::byte* from, Index from_step, std::byte* to,
                         Index to_step, Index count) {
  with_type(sample, [&]<class T>(T) {
    const T* source = reinterpret_cast<const T*>(from);
    T* target = reinterpret_cast<T*>(to);
    if (from_step == 1 && to_step == 1) {
      std::copy_n(source, count, target);
    } else {
      for (Index i = 0; i < count; ++i) target[i * to_step] = source[i * from_step];
    }
  });
}

}  // namespace faltung::cli
