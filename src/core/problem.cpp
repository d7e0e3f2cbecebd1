#include "core/problem.h"

#include <cstdint>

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
  for (const Axis& axis : {problem.rows, problem.cols}) {
    mix(axis.input, axis.kernel, axis.stride, axis.dilation, axis.pad_before, axis.pad_after);
  }
  return static_cast<std::size_t>(hash ^ (hash >> 32));
}

Dims Problem::input_shape() const {
  const bool back = form == Form::transposed;
  return {batch, groups * in_channels, back ? rows.output() : rows.input,
          back ? cols.output() : cols.input};
}

Dims Problem::weight_shape() const {
  if (form == Form::factored) return {1, 1, 1, rows.kernel + cols.kernel};
  if (form == Form::transposed)
    return {groups * in_channels, out_channels, rows.kernel, cols.kernel};
  return {groups * out_channels, in_channels, rows.kernel, cols.kernel};
}

Dims Problem::output_shape() const {
  const bool back = form == Form::transposed;
  return {batch, groups * out_channels, back ? rows.input : rows.output(),
          back ? cols.input : cols.output()};
}

std::string to_string(const Problem& problem) {
  const Axis& rows = problem.rows;
  const Axis& cols = problem.cols;
  std::string text = message(problem.input_type(), " input ", problem.input_shape(), ", weight ",
                             problem.weight_shape(), ", output ", problem.output_shape());
  if (problem.staging.needed)
    text += message(" of ", problem.output_type(), ", sums in ", problem.dtype);
  if (problem.form == Form::transposed) text += ", transposed";
  if (rows.stride * cols.stride > 1) text += message(", stride ", Dims{rows.stride, cols.stride});
  if ((rows.pad_before | rows.pad_after | cols.pad_before | cols.pad_after) != 0) {
    text += message(", padding (", Dims{rows.pad_before, rows.pad_after}, ", ",
                    Dims{cols.pad_before, cols.pad_after}, ") of ", problem.border);
  }
  if (rows.dilation * cols.dilation > 1) {
    text += message(", dilation ", Dims{rows.dilation, cols.dilation});
  }
  if (problem.groups > 1) text += message(", ", problem.groups, " groups");
  if (problem.precision != Precision::automatic) text += message(", precision ", problem.precision);
  if (problem.device != Device()) text += message(", on ", problem.device);
  return text;
}

}  // namespace faltung
