// The call for programs with an array and a kernel.
#pragma once

#include <optional>
#include <span>

#include "faltung/options.h"
#include "faltung/resources.h"
#include "faltung/view.h"

namespace faltung {

// The result has the input's size, or the positions where the kernel lies inside it, or touches it.
enum class Mode { same, valid, full };

// What becomes of an output that reads a NaN or a masked value.
enum class Missing {
  spread,  // It is NaN.
  // It is sum(kernel) * sum(tap * value) / sum(tap), over the values that are present, and NaN if
  // none is. The taps must have one sign.
  ignore,
};

// Fields are only ever appended, so designated initialisers keep compiling.
struct ConvolveOptions {
  Dims axes = {};  // Of the input, one for each of the kernel's. By default the last ones.
  Mode mode = Mode::same;
  Border border = Border::reflect;
  std::optional<double> fill = {};  // A constant, in place of `border`.
  bool flip = true;                 // False for a correlation.
  Precision precision = Precision::automatic;
  int threads = 0;
  std::size_t max_workspace = Conv2dOptions().max_workspace;

  // The conventions of other libraries.
  Dims centre = {};  // For each of `axes`, the tap on the output in `same`. By default size / 2.
  double bias = 0;
  bool skip_zero_taps = true;
  Rounding rounding = Rounding::nearest;
  // Both arrays are signals: there is no border, and the kernel may be the larger.
  bool commutes = false;
  Algorithm algorithm = Algorithm::automatic;

  Missing missing = Missing::spread;
  std::optional<ConstView> mask = {};  // Of uint8, with the input's shape. Zero where present.
};

// Along one to three axes, on the CPU. The input's other axes are a batch. The three arrays may
// each have any type and strides, and are read and written in place. Integers with whole taps give
// the exact sums if those are in_exact_range().
//
// With `axes` given, the kernel may have the input's rank instead. Its other axes then broadcast.
void convolve(const ConstView& input, const ConstView& kernel, const View& output,
              const ConvolveOptions& options = {}, const Resources& resources = {});

// With a kernel that is given by a vector for each of its axes.
void convolve(const ConstView& input, std::span<const ConstView> factors, const View& output,
              const ConvolveOptions& options = {}, const Resources& resources = {});

// As scipy.ndimage's separable filters: one factor after another, along any number of axes. Each is
// summed in float64, has a border of its own, and has its result stored in the output's type. The
// mode is `same`, and there is no bias or mask. It makes no copy of an array of several axes, even
// if the output is the input.
void convolve_in_turn(const ConstView& input, std::span<const ConstView> factors,
                      const View& output, const ConvolveOptions& options = {},
                      const Resources& resources = {});

// For factors, `kernel` holds their lengths.
Dims convolve_shape(const Dims& input, const Dims& kernel, const ConvolveOptions& options = {});

// Whether sum|kernel| * max(|input|, |fill|) is below 4e11, where every error is under a half.
bool in_exact_range(const ConstView& input, const ConstView& kernel, double fill = 0);

Mode parse_mode(std::string_view name);
Missing parse_missing(std::string_view name);

}  // namespace faltung
