#include "api/taps.h"

#include <algorithm>
#include <limits>

#include "api/describe.h"
#include "core/rank_one.h"

namespace faltung {
namespace {

// With more inputs to a group, or fewer taps, a separable sum never wins.
constexpr Index kMostSeparableChannels = 4;
constexpr Index kLeastSeparableTaps = 10;

template <class T>
class Filters {
 public:
  explicit Filters(const ConstView& weight)
      : tensor_(as_tensor(weight).template as<const T>()),
        outputs_(weight.shape.size() == 4 ? weight.shape[0] : 1),
        size_{weight.shape.size() == 4 ? weight.shape[1] : 1, weight.shape[weight.shape.size() - 2],
              weight.shape[weight.shape.size() - 1]} {}

  TapFacts measure(const Conv2dOptions& options) const {
    const Crop crop = support();
    const bool wanted =
        options.algorithm == Algorithm::separable ||
        (options.algorithm == Algorithm::automatic && size_.channels <= kMostSeparableChannels &&
         crop.taps() >= kLeastSeparableTaps);
    const double epsilon = options.precision == Precision::high
                               ? std::numeric_limits<double>::epsilon()
                               : std::numeric_limits<T>::epsilon();
    return {crop, wanted && all_of([&](Planes<const T> filter) {
                    return is_rank_one(filter.at(0, crop.rows.first, crop.cols.first),
                                       crop.rows.count, crop.cols.count, epsilon);
                  })};
  }

 private:
  template <class Test>
  bool all_of(const Test& test) const {
    for (Index output = 0; output < outputs_; ++output) {
      for (Index channel = 0; channel < size_.channels; ++channel) {
        if (!test(tensor_.item(output).at(channel))) return false;
      }
    }
    return true;
  }

  bool is_zero(Range rows, Range cols) const {
    return all_of([&](Planes<const T> filter) {
      for (Index row = rows.first; row < rows.end(); ++row) {
        for (Index col = cols.first; col < cols.end(); ++col) {
          if (*filter.at(0, row, col).data != 0) return false;
        }
      }
      return true;
    });
  }

  // At least one tap.
  Crop support() const {
    Range rows{0, size_.rows};
    Range cols{0, size_.cols};
    while (rows.count > 1 && is_zero({rows.end() - 1, 1}, cols)) --rows.count;
    while (rows.count > 1 && is_zero({rows.first, 1}, cols))
      rows = {rows.first + 1, rows.count - 1};
    while (cols.count > 1 && is_zero(rows, {cols.end() - 1, 1})) --cols.count;
    while (cols.count > 1 && is_zero(rows, {cols.first, 1}))
      cols = {cols.first + 1, cols.count - 1};
    return {rows, cols};
  }

  Tensor<const T> tensor_;
  Index outputs_;
  Extents size_;
};

// At least one tap.
Range reaching_part(const Axis& axis, Range taps) {
  const Index below = -axis.position(axis.output() - 1, 0);
  const Index first =
      std::clamp(below <= 0 ? 0 : ceil_div(below, axis.dilation), taps.first, taps.end() - 1);
  const Index end = ceil_div(axis.input + axis.pad_before, axis.dilation);
  return {first, std::clamp(end, first + 1, taps.end()) - first};
}

void crop_axis(Axis& axis, Range taps) {
  axis.pad_before -= taps.first * axis.dilation;
  axis.pad_after -= (axis.kernel - taps.end()) * axis.dilation;
  axis.kernel = taps.count;
}

}  // namespace

TapFacts measure_taps(const ConstView& weight, const Conv2dOptions& options) {
  return weight.dtype == DType::float32 ? Filters<float>(weight).measure(options)
                                        : Filters<double>(weight).measure(options);
}

TapFacts unknown_taps(const Problem& problem) {
  return {{{0, problem.rows.kernel}, {0, problem.cols.kernel}},
          problem.algorithm == Algorithm::separable};
}

Crop reaching_part(const Problem& problem, Crop crop) {
  if (problem.border != Border::zeros) return crop;
  return {reaching_part(problem.rows, crop.rows), reaching_part(problem.cols, crop.cols)};
}

Problem cropped(Problem problem, const Crop& crop) {
  crop_axis(problem.rows, crop.rows);
  crop_axis(problem.cols, crop.cols);
  return problem;
}

Operands cropped(Operands operands, const Crop& crop, DType dtype) {
  Tensor<const void>& weight = operands.weight;
  const Index offset = crop.rows.first * weight.stride.row + crop.cols.first * weight.stride.col;
  weight.data =
      static_cast<const std::byte*>(weight.data) + offset * static_cast<Index>(size_of(dtype));
  return operands;
}

}  // namespace faltung
