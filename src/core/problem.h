// A convolution as plain, hashable data: all that the choice of a plan may depend on.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include "core/arithmetic.h"
#include "faltung/geometry.h"
#include "faltung/options.h"
#include "faltung/view.h"

namespace faltung {

// Which axis of an array is adjacent in memory. This sways costs only: plans take any strides.
enum class Packing { planar, channels_last, scattered };

enum class Form {
  plain,
  factored,    // The weight is the taps of each axis that has several. All groups share them.
  transposed,  // The axes lead from the outputs to the inputs.
};

// How arrays differ from those that methods take.
struct Staging {
  bool needed = false;
  DType input = DType::float32;
  DType output = DType::float32;
  bool filled = false;  // Operands::fill stands in the place of a border of zeros.
  bool whole = false;   // Sums are rounded to whole numbers, and then get Operands::offset.
  Rounding rounding = Rounding::nearest;
  bool masked = false;  // An input is NaN where Operands::mask is not zero.

  bool operator==(const Staging&) const = default;
};

// What is known of a factored kernel.
struct Factoring {
  bool flat_down = false;  // Its taps along that axis are equal, and normal numbers.
  bool flat_along = false;
  bool in_turn = false;      // The first pass's sums are rounded to the output's type.
  bool along_first = false;  // That pass is the one along the rows.

  bool operator==(const Factoring&) const = default;
};

struct Problem {
  DType dtype = DType::float32;  // Of the weight and the bias: float32 or float64.
  Index batch = 1;
  Index groups = 1;
  Index in_channels = 1;   // In each group.
  Index out_channels = 1;  // In each group.
  Axis rows = {};
  Axis cols = {};
  Border border = Border::zeros;
  Packing input_packing = Packing::planar;
  Packing output_packing = Packing::planar;
  Algorithm algorithm = Algorithm::automatic;
  Precision precision = Precision::automatic;
  std::size_t max_workspace = 0;
  Device device = {};
  bool separable = false;  // Every filter passes is_rank_one().

  // Most methods are asked only about plain problems. Compositions reduce the others to those.
  Form form = Form::plain;
  Staging staging = {};
  Factoring factoring = {};
  bool skip_zero_taps = false;
  bool ignores_missing = false;  // As Missing::ignore.
  bool dense = false;  // The input and the output are a stage's, with no gaps in their packing.

  double share_of_error = 1;  // Of what the promise allows, where passes follow one another.

  bool volume = false;  // Arrays then have five axes.
  Axis depth = {};

  // If not 0, the images are a stack's windows: each starts so many channels after the one before.
  // There is one group and no padding. The input is dense, and may be read a cache line past its
  // end.
  Index stack_step = 0;

  bool needs_no_stage() const {
    return form == Form::plain && !staging.needed && !skip_zero_taps && !ignores_missing;
  }
  bool is_plain() const { return needs_no_stage() && !volume; }

  // Those that are convolved, outermost first.
  std::span<Axis Problem::*const> axes() const {
    static constexpr std::array kAxes{&Problem::depth, &Problem::rows, &Problem::cols};
    return std::span(kAxes).last(volume ? 3 : 2);
  }
  Index stack_planes() const { return (batch - 1) * stack_step + in_channels; }
  Index kernel_taps() const { return depth.kernel * rows.kernel * cols.kernel; }

  void store_as(DType input, DType output, bool filled, Rounding rounding, bool masked = false) {
    if (input != dtype || output != dtype || filled || masked)
      staging = {true, input, output, filled, false, rounding, masked};
  }
  constexpr DType input_type() const { return staging.needed ? staging.input : dtype; }
  constexpr DType output_type() const { return staging.needed ? staging.output : dtype; }

  Dims input_shape() const;
  Dims weight_shape() const;
  Dims output_shape() const;

  // The type that sums are formed in.
  DType compute_type() const { return precision == Precision::high ? DType::float64 : dtype; }

  bool operator==(const Problem&) const = default;
};

// Such a kernel counts as separable without being read, and gets no separable plan.
inline bool is_long_line(const Problem& problem) {
  return problem.algorithm == Algorithm::automatic &&
         std::min(problem.rows.kernel, problem.cols.kernel) == 1 &&
         problem.rows.kernel * problem.cols.kernel > 256;
}

struct ProblemHash {
  std::size_t operator()(const Problem& problem) const;
};

std::string to_string(const Problem& problem);

}  // namespace faltung
