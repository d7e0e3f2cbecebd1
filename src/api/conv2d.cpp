#include "faltung/conv2d.h"

#include "api/route.h"

namespace faltung {
namespace {

// Reading a weight on a GPU would mean waiting for it.
Routes routes_for(const Call& call, const ConstView& weight) {
  const bool readable = weight.device.kind == Device::Kind::cpu;
  return {call, readable ? measure_taps(weight, call) : unknown_taps(call.problem)};
}

Explanation explain(const Layout& input, const ConstView& weight, const Layout* output,
                    const Conv2dOptions& options) {
  const StandardFloatMode mode;
  const Call call(input, weight, output, options);
  if (weight.device.kind == Device::Kind::cpu) {
    check_view(call.operation("weight"), weight, weight.dtype, weight.shape);
  }
  return routes_for(call, weight).usual().explain();
}

Conv2dOptions with_rank(Conv2dOptions options, int rank) {
  options.rank = rank;
  return options;
}

}  // namespace

void conv1d(const ConstView& input, const ConstView& weight, const View& output,
            const Conv1dOptions& options, const Resources& resources) {
  conv1d(input, weight, std::nullopt, output, options, resources);
}

void conv1d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv1dOptions& options, const Resources& resources) {
  conv(input, weight, bias, output, with_rank(options, 1), resources);
}

void conv2d(const ConstView& input, const ConstView& weight, const View& output,
            const Conv2dOptions& options, const Resources& resources) {
  conv2d(input, weight, std::nullopt, output, options, resources);
}

void conv2d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv2dOptions& options, const Resources& resources) {
  conv(input, weight, bias, output, with_rank(options, 2), resources);
}

void conv3d(const ConstView& input, const ConstView& weight, const View& output,
            const Conv3dOptions& options, const Resources& resources) {
  conv3d(input, weight, std::nullopt, output, options, resources);
}

void conv3d(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
            const View& output, const Conv3dOptions& options, const Resources& resources) {
  conv(input, weight, bias, output, with_rank(options, 3), resources);
}

void conv(const ConstView& input, const ConstView& weight, const std::optional<ConstView>& bias,
          const View& output, const Conv2dOptions& options, const Resources& resources) {
  const StandardFloatMode mode;
  const Call call(input, weight, &output, options);
  const Arrays arrays{input, weight, bias, output};
  call.check(arrays);
  const Routes routes = routes_for(call, weight);
  // What a Plan asks for is always accepted, even if the weight's values lead elsewhere.
  if (resources.workspace.data() != nullptr &&
      resources.workspace.size() < routes.usual().workspace_bytes()) {
    call.check_workspace(resources,
                         Routes(call, unknown_taps(call.problem)).usual().workspace_bytes());
  }
  call.run(arrays, resources, [&](const Operands& operands, const Site& site) {
    routes.run(call, operands, site, resources);
  });
}

void conv_transpose(const ConstView& input, const ConstView& weight,
                    const std::optional<ConstView>& bias, const View& output, Conv2dOptions options,
                    const Resources& resources) {
  options.transposed = true;
  conv(input, weight, bias, output, options, resources);
}

void check_bias(const Dims& bias, const Dims& weight, const Conv2dOptions& options) {
  const Dims expected{output_channels(weight, options, rank_of(weight, options))};
  if (bias != expected)
    Operation::of(weight, options)("bias").refuse("must have shape ", expected, ", not ", bias);
}

Layout conv2d_output(const Layout& input, const Layout& weight, const Conv2dOptions& options) {
  return output_layout(describe(input, weight, options), input.shape.size(),
                       rank_of(weight.shape, options, input.shape));
}

Explanation explain(const Layout& input, const ConstView& weight, const Conv2dOptions& options) {
  return explain(input, weight, nullptr, options);
}

Explanation explain(const Layout& input, const ConstView& weight, const Layout& output,
                    const Conv2dOptions& options) {
  return explain(input, weight, &output, options);
}

}  // namespace faltung
