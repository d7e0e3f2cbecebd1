// The options of a convolution.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace faltung {

// A value for each image axis. One number serves both.
struct Pair {
  constexpr Pair(std::int64_t both = 0) : height(both), width(both) {}
  constexpr Pair(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {}

  std::int64_t height;
  std::int64_t width;
};

// One number for all axes, or one for each: `2`, `{2, 1}` or `{1, 2, 2}`. A signal has a width.
struct PerAxis : Pair {
  constexpr PerAxis(std::int64_t all = 0) : Pair(all), depth(all) {}
  constexpr PerAxis(Pair image) : Pair(image), depth(image.height), count(2) {}
  constexpr PerAxis(std::int64_t rows, std::int64_t columns) : PerAxis(Pair(rows, columns)) {}
  constexpr PerAxis(std::int64_t planes, std::int64_t rows, std::int64_t columns)
      : Pair(rows, columns), depth(planes), count(3) {}

  // 1 is the last axis.
  constexpr std::int64_t from_end(int axis) const {
    return axis == 1 ? width : (axis == 2 ? height : depth);
  }

  std::int64_t depth;
  int count = 1;  // Of the numbers that were given.
};

// `3`, `{3, 5}`, `Padding::sides(top, bottom, left, right)`, or a rule such as `Padding::same()`.
struct Padding {
  enum class Rule { given, same, full, fitted };

  constexpr Padding(std::int64_t all = 0) : before(all), after(all) {}
  constexpr Padding(std::int64_t rows, std::int64_t columns)
      : before(rows, columns), after(rows, columns) {}
  constexpr Padding(std::int64_t planes, std::int64_t rows, std::int64_t columns)
      : before(planes, rows, columns), after(planes, rows, columns) {}

  static constexpr Padding sides(std::int64_t top, std::int64_t bottom, std::int64_t left,
                                 std::int64_t right) {
    return around({top, left}, {bottom, right});
  }
  static constexpr Padding around(PerAxis first, PerAxis last) {
    return {Rule::given, first, last};
  }
  static constexpr Padding valid() { return {}; }
  // The output has the input's size. An even kernel gets the odd pixel below and to the right.
  static constexpr Padding same() { return {Rule::same, 0, 0}; }
  // Every position at which the kernel touches the image.
  static constexpr Padding full() { return {Rule::full, 0, 0}; }
  // After each axis, whatever the output's shape needs. That may leave inputs unread.
  static constexpr Padding fitted(PerAxis first) { return {Rule::fitted, first, 0}; }

  Rule rule = Rule::given;
  PerAxis before;
  PerAxis after;

 private:
  constexpr Padding(Rule how, PerAxis first, PerAxis last)
      : rule(how), before(first), after(last) {}
};

// What fills the padding, however wide, beside a row "abc". The names are numpy.pad's.
enum class Border {
  zeros,      // 00|abc
  edge,       // aa|abc
  symmetric,  // ba|abc
  reflect,    // cb|abc
  wrap,       // bc|abc
};

enum class Algorithm { automatic, direct, fft, winograd, separable };

enum class Precision {
  automatic,  // Each output's error is bounded by its own terms, as in a direct sum.
  fast,       // Without the guard that sees to that.
  high,       // float32 is summed in float64 and rounded once. float64 gets a tighter bound.
};

// How a sum is stored in an integer.
enum class Rounding {
  nearest,   // Ties to even. It saturates, and NaN gives zero.
  truncate,  // Towards zero, and then modulo the type's range, as scipy.ndimage does.
};

// Fields are only ever appended, so designated initialisers keep compiling.
struct Conv2dOptions {
  PerAxis stride = 1;
  Padding padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  Border border = Border::zeros;
  Algorithm algorithm = Algorithm::automatic;
  Precision precision = Precision::automatic;
  int threads = 0;                                   // 0 stands for default_threads().
  std::size_t max_workspace = std::size_t{1} << 30;  // Bytes of scratch memory.
  bool tune = false;  // Choose the plan by the clock, and remember it: see tuning.h.

  // As PyTorch's conv_transpose2d: the weight is (C, K / groups, kh, kw), and `padding` is that of
  // the convolution that leads from the output back to the input.
  bool transposed = false;
  PerAxis output_padding = 0;

  // These are for the CPU.
  std::optional<double> fill = {};  // A constant, in place of `border`.
  bool skip_zero_taps = false;      // A NaN under a tap of zero then counts for nothing.
  Rounding rounding = Rounding::nearest;

  // How many axes are convolved, for the calls whose names do not say. With 0 the shapes decide:
  // arrays of three axes are conv1d's, unless only a volume and its kernel fit them.
  int rank = 0;
};

using Conv1dOptions = Conv2dOptions;
using Conv3dOptions = Conv2dOptions;

// The names that Python and the command use; `automatic` is "auto".
// A parser throws ValueError, listing the names that it knows.
std::string_view to_string(Border border);
std::string_view to_string(Algorithm algorithm);
std::string_view to_string(Precision precision);
Border parse_border(std::string_view name);
Algorithm parse_algorithm(std::string_view name);
Precision parse_precision(std::string_view name);
Padding parse_padding(std::string_view name);  // "valid", "same" or "full"

}  // namespace faltung
