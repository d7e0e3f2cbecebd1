#include "api/taps.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "api/describe.h"
#include "core/promise.h"
#include "core/rank_one.h"
#include "core/tiling.h"
#include "core/walk.h"

namespace faltung {
namespace {

// With more inputs to a group, or fewer taps, a separable sum never wins.
constexpr Index kMostSeparableChannels = 4;
constexpr Index kLeastSeparableTaps = 10;

template <class T>
class Filters {
 public:
  Filters(const ConstView& weight, int rank)
      : tensor_(as_tensor(weight, rank).template as<const T>()) {
    const auto extent = [&](int from_end) {
      const int axis = weight.shape.size() - from_end;
      return axis < 0 ? 1 : weight.shape[axis];
    };
    outputs_ = tensor_.item_stride != 0 ? extent(rank + 2) : 1;
    planes_ = rank > 2 ? extent(3) : 1;
    size_ = {extent(rank + 1), rank > 1 ? extent(2) : 1, extent(1)};
  }

  TapFacts measure(const Call& call) const {
    const Crop crop = support();
    TapFacts facts{crop, is_separable(call.problem, crop)};
    if (!call.skip_zero_taps) return facts;
    facts.finite = all_of([&](Planes<const T> filter) {
      bool finite = true;
      for (Index row = crop.rows.first; row < crop.rows.end(); ++row) {
        for (Index col = crop.cols.first; col < crop.cols.end(); ++col) {
          const T tap = *filter.at(0, row, col).data;
          facts.has_zeros = facts.has_zeros || tap == 0;
          finite = finite && std::isfinite(tap);
        }
      }
      return finite;
    });
    return facts;
  }

 private:
  bool is_separable(const Problem& problem, const Crop& crop) const {
    // A phase of a transposed kernel may be too faint to be factored by itself.
    const bool in_phases =
        problem.form == Form::transposed && problem.rows.stride * problem.cols.stride > 1;
    if (problem.form == Form::factored || in_phases) return false;
    const bool wanted =
        problem.algorithm == Algorithm::separable ||
        (problem.algorithm == Algorithm::automatic &&
         size_.channels * planes_ <= kMostSeparableChannels && crop.taps() >= kLeastSeparableTaps);
    if (problem.form == Form::plain &&
        is_long_line(cropped(problem, reaching_part(problem, crop))) && is_long_line(problem))
      return wanted;
    const double epsilon = problem.precision == Precision::high
                               ? std::numeric_limits<double>::epsilon()
                               : std::numeric_limits<T>::epsilon();
    // Where it was asked for by name, the guard sees to taps that the factors miss.
    const bool by_tap =
        problem.algorithm == Algorithm::automatic && problem.precision != Precision::fast;
    return wanted && all_of([&](Planes<const T> whole) {
             const Planes<const T> filter = whole.at(0, crop.rows.first, crop.cols.first);
             return is_rank_one(filter, crop.rows.count, crop.cols.count, epsilon) &&
                    (!by_tap || factors_match_each_tap(filter, crop.rows.count, crop.cols.count,
                                                       tolerance_of(problem)));
           });
  }

  template <class Test>
  bool all_of(const Test& test) const {
    for (Index output = 0; output < outputs_; ++output) {
      for (Index channel = 0; channel < size_.channels; ++channel) {
        Planes<const T> filter = tensor_.item(output).at(channel);
        for (Index plane = 0; plane < planes_; ++plane) {
          if (!test(Planes<const T>{filter.data + plane * tensor_.depth_stride, filter.stride}))
            return false;
        }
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
  Index planes_;
  Extents size_;
};

}  // namespace

TapFacts measure_taps(const ConstView& weight, const Call& call) {
  const int rank = call.operation.rank;
  return weight.dtype == DType::float32 ? Filters<float>(weight, rank).measure(call)
                                        : Filters<double>(weight, rank).measure(call);
}

TapFacts unknown_taps(const Problem& problem) {
  return {{{0, problem.rows.kernel}, {0, problem.cols.kernel}},
          problem.algorithm == Algorithm::separable,
          true};
}

Crop reaching_part(const Problem& problem, Crop crop) {
  if (problem.border != Border::zeros || problem.staging.filled) return crop;
  return {reaching_taps(problem.rows, crop.rows), reaching_taps(problem.cols, crop.cols)};
}

Problem cropped(Problem problem, const Crop& crop) {
  problem.rows = with_taps(problem.rows, crop.rows);
  problem.cols = with_taps(problem.cols, crop.cols);
  return problem;
}

Operands cropped(Operands operands, const Crop& crop, DType dtype) {
  Tensor<const void>& weight = operands.weight;
  const Index offset = crop.rows.first * weight.stride.row + crop.cols.first * weight.stride.col;
  weight.data = advanced(weight.data, dtype, offset);
  return operands;
}

}  // namespace faltung
