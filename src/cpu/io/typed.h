// From a problem's run-time types to templates.
#pragma once

#include <memory>

#include "core/algorithm.h"

namespace faltung::cpu {

inline constexpr Index kMaxLanes = 16;

// Builds Plan<Stored, Computed>(problem, arguments...): arrays hold `Stored`, and sums are formed
// in `Computed`.
template <template <class, class> class Plan, class... Arguments>
std::unique_ptr<Executable> make_typed(const Problem& problem, const Arguments&... arguments) {
  if (problem.dtype == DType::float64) {
    return std::make_unique<Plan<double, double>>(problem, arguments...);
  }
  if (problem.compute_type() == DType::float64) {
    return std::make_unique<Plan<float, double>>(problem, arguments...);
  }
  return std::make_unique<Plan<float, float>>(problem, arguments...);
}

// For a plan whose workspace starts with room for what it prepares.
inline const std::byte* prepared_weights(const Executable& plan, const Operands& operands,
                                         const Context& context) {
  if (context.prepared != nullptr) return context.prepared;
  plan.prepare(operands, context, context.workspace);
  return context.workspace;
}

// Copies some channels' biases to `to`; zeros if there is no bias.
template <class Stored, class Computed>
void load_bias(const Operands& operands, Range channels, Computed* to) {
  const auto* bias = static_cast<const Stored*>(operands.bias);
  for (Index i = 0; i < channels.count; ++i) {
    to[i] = bias == nullptr ? 0 : bias[(channels.first + i) * operands.bias_stride];
  }
}

}  // namespace faltung::cpu
