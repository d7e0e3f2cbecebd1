#include "cpu/guard/stack/guarded_stack.h"

#include "core/dispatch.h"
#include "cpu/guard/stack/stack_run.h"

namespace faltung::cpu {
namespace {

std::size_t own_bytes(const Problem& problem, bool with_copies) {
  return with_real_type(problem.dtype, [&]<class Stored>(Stored) {
    return StackFiles<Stored>(problem, with_copies, Carver()).bytes;
  });
}

Problem with_less_room(Problem problem, bool with_copies) {
  problem.max_workspace -= std::min(problem.max_workspace, own_bytes(problem, with_copies));
  return problem;
}

Tool wide_tool(Problem problem, OfferFunction offer) {
  if (problem.compute_type() == DType::float64) return {};
  problem.precision = Precision::high;
  const std::vector<Candidate> all = offer(problem).candidates;
  if (all.empty() || all.front().workspace_bytes > problem.max_workspace) return {};
  return {all.front().build(), all.front().cycles};
}

StackPlan plan_for(const Problem& problem, bool with_copies, OfferFunction offer,
                   const Candidate& candidate) {
  const Problem inner = with_less_room(problem, with_copies);
  Tool narrow{candidate.build(), candidate.cycles};
  MendPlan mending = plan_mending(inner, offer, narrow.watchable().exposure(), candidate.cycles);
  return {problem,
          with_copies,
          own_bytes(problem, with_copies),
          inner.max_workspace,
          std::move(narrow),
          std::move(mending),
          wide_tool(inner, offer),
          problem.algorithm == Algorithm::automatic ? best_unmixed(inner) : Tool{},
          StackScatter(problem)};
}

template <class Stored>
class GuardedStack final : public Executable {
 public:
  explicit GuardedStack(StackPlan plan) : plan_(std::move(plan)) {}

  std::size_t workspace_bytes(int workers) const override {
    std::size_t most = std::max(plan_.narrow.plan->workspace_bytes(workers),
                                plan_.mending.workspace_bytes(workers));
    const auto add = [&](const auto& bytes_for) {
      if (const int count = plan_.fitting(workers, bytes_for); count > 0)
        most = std::max(most, bytes_for(count));
    };
    for (const Tool* tool : {&plan_.wide, &plan_.direct}) {
      if (tool->plan) add([&](int count) { return tool->plan->workspace_bytes(count); });
    }
    add([&](int count) { return plan_.scatter.workspace_bytes(count); });
    add([&](int count) {
      return SieveBuffers<Stored>(plan_.mending.shape, count, Carver()).bytes;
    });
    return plan_.own_bytes + most;
  }

  std::size_t prepared_bytes() const override { return plan_.narrow.plan->prepared_bytes(); }
  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    plan_.narrow.plan->prepare(operands, context, to);
  }

  void run(const Operands& operands, const Context& context) const override {
    StackRun<Stored>(plan_, operands, context).run();
  }

 private:
  StackPlan plan_;
};

}  // namespace

Offer offer_guarded_stack(OfferFunction offer, const Problem& problem) {
  constexpr double kCyclesForValue = 0.5;  // The census and the sieve, on noise.
  constexpr double kCyclesForTap = 10;
  // Without the copies, real data is often mended plane by plane.
  constexpr double kPenaltyWithoutCopies = 3;
  if (problem.precision == Precision::fast || problem.stack_step == 0) return offer(problem);
  const bool with_copies = has_room_to_mend(with_less_room(problem, true));
  const Problem inner = with_less_room(problem, with_copies);
  const double values =
      real(problem.stack_planes()) * real(problem.rows.input) * real(problem.cols.input) +
      real(problem.batch * problem.out_channels) * real(problem.rows.output()) *
          real(problem.cols.output());
  const double taps = real(problem.out_channels * problem.in_channels * problem.kernel_taps());
  Offer all = offer(inner);
  for (Candidate& candidate : all.candidates) {
    candidate.build = [problem, with_copies, offer, own = candidate] {
      return with_real_type(problem.dtype,
                            [&]<class Stored>(Stored) -> std::unique_ptr<Executable> {
                              return std::make_unique<GuardedStack<Stored>>(
                                  plan_for(problem, with_copies, offer, own));
                            });
    };
    candidate.cycles *= with_copies ? 1 : kPenaltyWithoutCopies;
    candidate.cycles += has_room_to_mend(inner) ? kCyclesForValue * values + kCyclesForTap * taps
                                                : direct_flops(problem);
    candidate.workspace_bytes += own_bytes(problem, with_copies);
  }
  return all;
}

}  // namespace faltung::cpu
