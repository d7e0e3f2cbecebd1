#include "api/call.h"

#include "runtime/team.h"

namespace faltung {

Call::Call(const Layout& input, const Layout& weight, const Layout* output,
           const Conv2dOptions& options)
    : operation(Operation::of(weight.shape, options, input.shape)),
      problem(describe(input, weight, options, output)),
      input_shape(input.shape),
      weight_shape(weight.shape),
      output_shape(output_layout(problem, input.shape.size(), operation.rank).shape),
      threads(resolve_threads(operation.name, options.threads)),
      tune(options.tune && problem.batch > 0 && problem.needs_no_stage()),
      fill(options.fill.value_or(0)),
      skip_zero_taps(options.skip_zero_taps) {
  if (output == nullptr) return;
  check_matches(operation("out"), *output, output->dtype, output_shape);
  check_device(operation("out"), *output, problem.device);
  problem.output_packing = packing_of(*output, operation.rank);
}

void Call::check(const Arrays& arrays) const {
  const auto check_one = [&](const Argument& argument, const ConstView& view, DType dtype,
                             const Dims& shape) {
    check_view(argument, view, dtype, shape);
    check_device(argument, view, problem.device);
  };
  check_one(operation("input"), arrays.input, problem.input_type(), input_shape);
  check_one(operation("weight"), arrays.weight, problem.dtype, weight_shape);
  if (arrays.bias)
    check_one(operation("bias"), *arrays.bias, problem.dtype,
              {problem.groups * problem.out_channels});
  check_output(operation("out"), arrays.output, problem.output_type(), output_shape);
  check_device(operation("out"), arrays.output, problem.device);
}

bool Call::overlaps(const Arrays& arrays) {
  return may_overlap(arrays.output, arrays.input) || may_overlap(arrays.output, arrays.weight) ||
         (arrays.bias && may_overlap(arrays.output, *arrays.bias));
}

void Call::check_addresses(const Site& site, const Arrays& arrays,
                           const Resources& resources) const {
  site.check(operation("input"), arrays.input);
  site.check(operation("weight"), arrays.weight);
  if (arrays.bias) site.check(operation("bias"), *arrays.bias);
  site.check(operation("out"), arrays.output);
  if (!resources.workspace.empty()) site.check(operation("workspace"), resources.workspace.data());
}

void Call::check_workspace(const Resources& resources, std::size_t bytes) const {
  if (resources.workspace.data() != nullptr && resources.workspace.size() < bytes) {
    operation("workspace")
        .refuse("has ", resources.workspace.size(), " bytes but the plan needs ", bytes);
  }
}

}  // namespace faltung
