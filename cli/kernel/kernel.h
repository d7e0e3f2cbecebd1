// The kernel of `faltung filter`, and the ways to give one.
#pragma once

#include <faltung/error.h>

#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/pixels.h"

namespace faltung::cli {

struct Kernel {
  Index planes = 1;
  Index rows = 0;
  Index cols = 0;
  std::vector<double> taps;  // [plane][row][column]
  // For each axis of a volume's kernel, where the taps are known to be their product.
  std::vector<std::vector<double>> factors = {};

  double sum() const { return std::accumulate(taps.begin(), taps.end(), 0.0); }

  // Of zeros. Throws ValueError if it is empty or too large.
  static Kernel of_size(double rows, double cols, double planes = 1) {
    constexpr double kMostTaps = 4096.0 * 4096;
    constexpr double kLongestSide = 65536;
    if (!(planes >= 1 && rows >= 1 && cols >= 1)) throw ValueError("the kernel is empty");
    if (planes * rows * cols > kMostTaps || std::max({planes, rows, cols}) > kLongestSide)
      throw ValueError(
          "the kernel is too large: at most 4096 x 4096 taps, or 256 x 256 x 256, and 65536 on a "
          "side");
    return {static_cast<Index>(planes), static_cast<Index>(rows), static_cast<Index>(cols),
            std::vector<double>(static_cast<std::size_t>(planes * rows * cols))};
  }
};

// From a shape, a file or a typed table. Its taps are finite. Throws UsageError if the argument
// itself is at fault.
Kernel load_kernel(const std::string& flag, const std::string& argument);

inline constexpr const char* kShapes =
    "gaussian:SIGMA, box:SIZE, disk:RADIUS and motion:LENGTH,ANGLE";

// Such as "gaussian:2.5". Nothing unless the text starts with a word and a colon, or is a shape's
// bare name. Throws ValueError.
std::optional<Kernel> parse_kernel_shape(std::string_view text);

// A table of numbers, as people type them and programs save them. Throws ValueError, also where it
// could be read in two ways.
Kernel parse_kernel_text(std::string_view bytes);

}  // namespace faltung::cli
