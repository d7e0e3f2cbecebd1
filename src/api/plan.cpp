#include "faltung/plan.h"

#include "api/route.h"

namespace faltung {

struct Plan::State {
  State(const Layout& input, const Layout& weight, const Layout* output,
        const Conv2dOptions& options)
      : call(input, weight, output, options), routes(call, unknown_taps(call.problem)) {}

  Call call;
  Routes routes;
};

Plan::Plan(const Layout& input, const Layout& weight, const Layout& output,
           const Conv2dOptions& options) {
  const StandardFloatMode mode;
  state_ = std::make_shared<State>(input, weight, &output, options);
}

Plan::Plan(const Layout& input, const Layout& weight, const Conv2dOptions& options) {
  const StandardFloatMode mode;
  state_ = std::make_shared<State>(input, weight, nullptr, options);
}

void Plan::run(const ConstView& input, const ConstView& weight, const View& output,
               const Resources& resources) const {
  run(input, weight, std::nullopt, output, resources);
}

void Plan::run(const ConstView& input, const ConstView& weight,
               const std::optional<ConstView>& bias, const View& output,
               const Resources& resources) const {
  const StandardFloatMode mode;
  const Call& call = state_->call;
  const Arrays arrays{input, weight, bias, output};
  call.check(arrays);
  call.check_workspace(resources, workspace_bytes());
  if (algorithm() == Algorithm::separable && !measure_taps(weight, call).separable) {
    call.operation("weight").refuse(
        "has a filter that is not a column times a row, which algorithm \"separable\" needs");
  }
  call.run(arrays, resources, [&](const Operands& operands, const Site& site) {
    state_->routes.run(call, operands, site, resources);
  });
}

Algorithm Plan::algorithm() const { return state_->routes.usual().solution().algorithm; }

std::size_t Plan::workspace_bytes() const { return state_->routes.usual().workspace_bytes(); }

Explanation Plan::explain() const {
  const StandardFloatMode mode;
  return state_->routes.usual().explain();
}

}  // namespace faltung
