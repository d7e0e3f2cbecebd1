// Methods see only float32 and float64. A Reader brings part of an array of any type, strides and
// border into a buffer of one of those, and a Writer takes sums out. Each picks its kernel once.
#pragma once

#include <span>

#include "core/algorithm.h"
#include "core/border.h"
#include "core/conversion.h"
#include "runtime/team.h"

namespace faltung::compose {

// So many interleaved channels are split into planes, or merged from them, at little cost.
inline constexpr Index kMostColours = 4;

// How the last few of an array's axes go on past its edges.
struct Surround {
  Border border = Border::zeros;
  double fill = 0;  // In the place of zeros.
};

// A box of positions on an array's last few axes, outermost first. It may reach outside.
using Box = std::span<const Samples>;

class Reader {
 public:
  Reader(DType stored, DType real);

  // The same shape.
  void operator()(const ConstView& from, const View& to, const Team& team) const;

  void operator()(const ConstView& from, const Surround& surround, Box box, const View& to,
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

// On either device, between arrays of one real type and at least three axes. A source with no data
// is zeros.
void copy(const ConstView& from, const View& to, const Context& context);
void copy(const ConstView& from, Border border, Box box, const View& to, const Context& context);

}  // namespace faltung::compose
