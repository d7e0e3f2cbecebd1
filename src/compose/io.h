// Methods see only float32 and float64. A Reader brings part of an array of any type, strides and
// border into a buffer of one of those, and a Writer takes sums out. Each picks its kernel once.
#pragma once

#include <optional>

#include "core/border.h"
#include "core/conversion.h"
#include "runtime/team.h"

namespace faltung::compose {

// So many interleaved channels are split into planes, or merged from them, at little cost.
inline constexpr Index kMostColours = 4;

// How the last two of an array's axes go on past its edges.
struct Surround {
  Border border = Border::zeros;
  double fill = 0;  // In the place of zeros.
};

class Reader {
 public:
  Reader(DType stored, DType real);

  // The same shape.
  void operator()(const ConstView& from, const View& to, const Team& team) const;

  // The rectangle that starts at `corner`, which may lie outside, and has the size of `to`.
  void operator()(const ConstView& from, const Surround& surround, Pair corner, const View& to,
                  const Team& team) const;

 private:
  ConvertRun convert_;
  ConvertRun fill_;
};

class Writer {
 public:
  Writer(DType real, DType stored, Rounding rounding = Rounding::nearest);

  void operator()(const ConstView& from, const View& to, const Team& team) const;

 private:
  ConvertRun convert_;
};

}  // namespace faltung::compose
