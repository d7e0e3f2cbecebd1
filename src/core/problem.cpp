#include "core/problem.h"

#include <cstdint>
#include <utility>

#include "runtime/message.h"

namespace faltung {

std::size_t ProblemHash::operator()(const Problem& problem) const {
  std::uint64_t hash = 0;
  const auto mix = [&hash](auto... values) {
    ((hash = (hash ^ static_cast<std::uint64_t>(values)) * 0x9E3779B97F4A7C15U), ...);
  };
  mix(problem.dtype, problem.batch, problem.groups, problem.in_channels, problem.out_channels,
      problem.border, problem.input_packing, problem.output_packing, problem.algorithm,
      problem.precision, problem.max_workspace, problem.device.kind, problem.device.index,
      problem.separable, problem.form, problem.input_type(), problem.output_type());
  for (const Axis& axis : {problem.depth, problem.rows, problem.cols}) {
    mix(axis.input, axis.kernel, axis.stride, axis.dilation, axis.pad_before, axis.pad_after);
  }
  return static_cast<std::size_t>(hash ^ (hash >> 32));
}

Dims Problem::input_shape() const {
  Dims shape{batch, groups * in_channels};
  for (const auto axis : axes())
    shape.push_back(form == Form::transposed ? (this->*axis).output() : (this->*axis).input);
  return shape;
}

Dims Problem::weight_shape() const {
  if (form == Form::factored) {
    Index taps = 0;
    for (const auto axis : axes()) taps += (this->*axis).kernel > 1 ? (this->*axis).kernel : 0;
    return {1, 1, 1, taps};
  }
  Dims shape = form == Form::transposed ? Dims{groups * in_channels, out_channels}
                                        : Dims{groups * out_channels, in_channels};
  for (const auto axis : axes()) shape.push_back((this->*axis).kernel);
  return shape;
}

Dims Problem::output_shape() const {
  Dims shape{batch, groups * out_channels};
  for (const auto axis : axes())
    shape.push_back(form == Form::transposed ? (this->*axis).input : (this->*axis).output());
  return shape;
}

// Tuning files name problems by this text.
std::string to_string(const Problem& problem) {
  const auto each = [&](Index Axis::*field) {
    Dims values;
    for (const auto axis : problem.axes()) values.push_back(problem.*axis.*field);
    return values;
  };
  const auto any_but = [&](Index usual, Index Axis::*field) {
    return std::ranges::any_of(each(field), [&](Index value) { return value != usual; });
  };
  std::string text = message(problem.input_type(), " input ", problem.input_shape(), ", weight ",
                             problem.weight_shape(), ", output ", problem.output_shape());
  if (problem.staging.needed)
    text += message(" of ", problem.output_type(), ", sums in ", problem.dtype);
  if (problem.form == Form::transposed) text += ", transposed";
  if (any_but(1, &Axis::stride)) text += message(", stride ", each(&Axis::stride));
  if (any_but(0, &Axis::pad_before) || any_but(0, &Axis::pad_after)) {
    const char* lead = ", padding (";
    for (const auto axis : problem.axes())
      text += message(std::exchange(lead, ", "),
                      Dims{(problem.*axis).pad_before, (problem.*axis).pad_after});
    text += message(") of ", problem.border);
  }
  if (any_but(1, &Axis::dilation)) text += message(", dilation ", each(&Axis::dilation));
  if (problem.groups > 1) text += message(", ", problem.groups, " groups");
  if (problem.precision != Precision::automatic) text += message(", precision ", problem.precision);
  if (problem.device != Device()) text += message(", on ", problem.device);
  return text;
}

}  // namespace faltung
