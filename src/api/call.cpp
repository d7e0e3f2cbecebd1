#include "api/call.h"

#include "runtime/team.h"

namespace faltung {

Call::Call(const Layout& input, const Layout& weight, const Layout* output,
           const Conv2dOptions& options)
    : problem(describe(input, weight, options, output)),
      input_shape(input.shape),
      weight_shape(weight.shape),
      output_shape(output_layout(problem, input.shape.size()).shape),
      threads(resolve_threads(kConv2d, options.threads)),
      tune(options.tune && problem.batch > 0 && problem.is_plain()),
      fill(options.fill.value_or(0)),
      skip_zero_taps(options.skip_zero_taps) {
  if (output == nullptr) return;
  check_matches(kOutput, *output, output->dtype, output_shape);
  check_device(kOutput, *output, problem.device);
  problem.output_packing = packing_of(*output);
}

void Call::check(const Arrays& arrays) const {
  const auto check_one = [&](const Argument& argument, const ConstView& view, DType dtype,
                             const Dims& shape) {
    check_view(argument, view, dtype, shape);
    check_device(argument, view, problem.device);
  };
  check_one(kInput, arrays.input, problem.input_type(), input_shape);
  check_one(kWeight, arrays.weight, problem.dtype, weight_shape);
  if (arrays.bias)
    check_one(kBias, *arrays.bias, problem.dtype, {problem.groups * problem.out_channels});
  check_output(kOutput, arrays.output, problem.output_type(), output_shape);
  check_device(kOutput, arrays.output, problem.device);
}

bool Call::overlaps(const Arrays& arrays) {
  return may_overlap(arrays.output, arrays.input) || may_overlap(arrays.output, arrays.weight) ||
         (arrays.bias && may_overlap(arrays.output, *arrays.bias));
}

void Call::check_addresses(const Site& site, const Arrays& arrays, const Resources& resources) {
  site.check(kInput, arrays.input);
  site.check(kWeight, arrays.weight);
  if (arrays.bias) site.check(kBias, *arrays.bias);
  site.check(kOutput, arrays.output);
  if (!resources.workspace.empty()) site.check({kConv2d, "workspace"}, resources.workspace.data());
}

void check_workspace(const Resources& resources, std::size_t bytes) {
  if (resources.workspace.data() != nullptr && resources.workspace.size() < bytes) {
    Argument{kConv2d, "workspace"}.refuse("has ", resources.workspace.size(),
                                          " bytes but the plan needs ", bytes);
  }
}

}  // namespace faltung
