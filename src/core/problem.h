// A convolution as plain, hashable data: all that the choice of a plan may depend on.
#pragma once

#include <cstddef>
#include <string>

#include "core/arithmetic.h"
#include "faltung/options.h"
#include "faltung/view.h"

namespace faltung {

// One image axis: output[o] sums weight[j] * input[o * stride + j * dilation - pad_before].
struct Axis {
  Index input = 1;
  Index kernel = 1;
  Index stride = 1;
  Index dilation = 1;
  Index pad_before = 0;  // Negative where a cropped kernel never meets the first inputs.
  Index pad_after = 0;

  constexpr Index padded() const { return pad_before + input + pad_after; }
  constexpr Index window() const { return (kernel - 1) * dilation + 1; }
  // Divisions add up in a small call.
  constexpr Index output() const {
    return (stride > 1 ? (padded() - window()) / stride : padded() - window()) + 1;
  }
  constexpr Index position(Index out, Index tap) const {
    return out * stride + tap * dilation - pad_before;
  }

  bool operator==(const Axis&) const = default;
};

// Which axis of an array is adjacent in memory. This sways costs only: plans take any strides.
enum class Packing { planar, channels_last, scattered };

struct Problem {
  DType dtype = DType::float32;
  Index batch = 1;
  Index groups = 1;
  Index in_channels = 1;   // In each group.
  Index out_channels = 1;  // In each group.
  Axis rows;
  Axis cols;
  Border border = Border::zeros;
  Packing input_packing = Packing::planar;
  Packing output_packing = Packing::planar;
  Algorithm algorithm = Algorithm::automatic;
  Precision precision = Precision::automatic;
  std::size_t max_workspace = 0;
  Device device = {};
  bool separable = false;  // Every filter passes is_rank_one().

  // The type that sums are formed in.
  DType compute_type() const { return precision == Precision::high ? DType::float64 : dtype; }

  bool operator==(const Problem&) const = default;
};

struct ProblemHash {
  std::size_t operator()(const Problem& problem) const;
};

std::string to_string(const Problem& problem);

}  // namespace faltung
