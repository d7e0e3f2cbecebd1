// Runs one plan directly, on a workspace of just its size that is full of NaNs.
#pragma once

#include <cstring>
#include <memory>

#include "api/describe.h"
#include "core/algorithm.h"
#include "runtime/host.h"
#include "support/cases.h"

namespace faltung::test {

class Poisoned {
 public:
  explicit Poisoned(std::size_t bytes)
      : memory_(static_cast<std::byte*>(operator new(bytes + 1, kAlignment)),
                [](void* own) { operator delete(own, kAlignment); }) {
    std::memset(data(), 0xFF, bytes);
  }
  std::byte* data() const { return memory_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLine};

  std::unique_ptr<std::byte, void (*)(void*)> memory_;
};

template <class T>
Problem problem_of(const Case& shape, const Data<T>& data) {
  Problem problem = describe(data.input.view(), data.weight.view(), shape.options);
  problem.output_packing = packing_of(data.output.view());
  problem.separable = shape.separable;
  return problem;
}

// Also runs it on other threads with prepared weights, which must give the same bits.
template <class T>
std::string fault_of(const Executable& plan, Data<T>& data, int threads, bool guarded = false) {
  const auto bias = data.bias_view();
  Operands operands{as_tensor<const void>(data.input.view()),
                    as_tensor<const void>(data.weight.view()), bias ? bias->data : nullptr,
                    bias ? bias->strides[0] : 0, as_tensor(data.output.view())};
  const auto spoil = [&] {
    std::ranges::fill(data.output.memory(), std::numeric_limits<T>::quiet_NaN());
  };
  spoil();
  plan.run(operands, {Poisoned(plan.workspace_bytes(threads)).data(), Team(threads)});
  if (std::string fault = data.fault(); !fault.empty()) return fault;

  const std::vector<T> first = data.output.values();
  const Team team(threads % 4 + 1);
  const Poisoned prepared(plan.prepared_bytes());
  plan.prepare(operands, {Poisoned(plan.workspace_bytes(team.size())).data(), team},
               prepared.data());
  // The guard's slow path reads them again.
  if (plan.prepared_bytes() > 0 && !guarded) operands.weight.data = nullptr;
  spoil();
  plan.run(operands, {.workspace = Poisoned(plan.workspace_bytes(team.size())).data(),
                      .team = team,
                      .prepared = plan.prepared_bytes() > 0 ? prepared.data() : nullptr});
  return data.output.values() == first ? "" : "a second run gave other bits";
}

}  // namespace faltung::test
