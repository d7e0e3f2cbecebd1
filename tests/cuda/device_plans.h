// Runs the planner's candidates one by one, on a card or in the emulator.
#pragma once

#include <set>

#include "api/describe.h"
#include "device_support.h"
#include "planner/ranking.h"

namespace faltung::test {

// Keeps the emulator's time in bounds where a plan is far from suiting the problem.
inline constexpr double kMostFlops = 2e7;
inline constexpr double kMostTensorFlops = 1.4e8;

template <class T>
void convolve(const DeviceData<T>& data, const Conv2dOptions& options,
              std::span<std::byte> workspace = {}) {
  conv2d(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(), options,
         {.workspace = workspace, .stream = test_stream()});
}

// On a workspace of just its size.
template <class T>
void run_candidate(const Candidate& candidate, const DeviceData<T>& data, const ConstView& input,
                   const View& output) {
  const auto bias = data.bias_view();
  const Operands operands{as_tensor<const void>(input), as_tensor<const void>(data.weight.view()),
                          bias ? bias->data : nullptr, bias ? bias->strides[0] : 0,
                          as_tensor(output)};
  const auto plan = candidate.build();
  const DeviceMemory workspace(plan->workspace_bytes(1));
  plan->run(operands, {workspace.bytes().data(), Team(1), test_stream()});
}

template <class T>
void run_candidate(const Candidate& candidate, const DeviceData<T>& data) {
  run_candidate(candidate, data, data.input.view(), data.output.view());
}

// Runs and checks the candidates that `wanted` picks. Gives their details.
template <class T, class Wanted>
std::vector<std::string> run_candidates(const Case& shape, Random& random, const Wanted& wanted) {
  Data<T> host(shape, random);
  DeviceData<T> data(host);
  std::vector<std::string> details;
  for (const auto& [candidate, source] :
       rank(describe(data.input.view(), data.weight.view(), shape.options)).entries) {
    if (!wanted(candidate)) continue;
    run_candidate(candidate, data);
    data.require_right(shape.describe() + ", " + candidate.detail);
    details.push_back(candidate.detail);
  }
  return details;
}

inline constexpr std::size_t kKinds = 5;  // For float32 arrays and narrow kernels.

inline std::string kind_of(const std::string& detail) {
  for (const char* kind :
       {"fused product", "tensor cores", "in one block", "sharing", "banded", "several output"}) {
    if (detail.find(kind) != std::string::npos) return kind;
  }
  return "one output";
}

// Whether the emulator gets through it quickly.
inline bool is_quick(const Candidate& candidate) {
  return candidate.flops <=
         (kind_of(candidate.detail) == "tensor cores" ? kMostTensorFlops : kMostFlops);
}

// Calls visit(candidate) for the best of each kind, or for the best that is quick.
template <class Visit>
void for_each_kind(const Problem& problem, const Visit& visit, bool quick = false) {
  std::set<std::string> kinds;
  for (const auto& [candidate, source] : rank(problem).entries) {
    if (quick && !is_quick(candidate)) continue;
    if (kinds.insert(kind_of(candidate.detail)).second) visit(candidate);
  }
}

using Check = std::pair<std::string_view, void (*)()>;
std::span<const Check> value_checks();

}  // namespace faltung::test
