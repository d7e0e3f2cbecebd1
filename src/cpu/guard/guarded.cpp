#include "cpu/guard/guarded.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/guard/mend.h"
#include "cpu/guard/watch.h"

namespace faltung::cpu {
namespace {

// The workspace holds what the plan and the mending use in turn, then the survey, then the ledger.
std::size_t own_bytes(const Problem& problem) {
  Carver carver;
  carver.take<Ledger::Entry>(Ledger::entries_for(problem));
  return Survey(problem, nullptr).bytes + carver.used();
}

Problem with_less_room(Problem problem) {
  problem.max_workspace -= std::min(problem.max_workspace, own_bytes(problem));
  return problem;
}

// Judging costs a little for each output. And photographs often have black areas, where a pixel
// takes some ten cycles more, so a transform must beat a direct sum by a part of that.
double expected_cycles(const Problem& problem) {
  constexpr double kCyclesForPixel = 1;
  constexpr double kCyclesForVector = 6;
  if (!has_room_to_mend(with_less_room(problem))) return direct_flops(problem);
  return real(problem.batch * problem.groups) * real(problem.rows.output()) *
         real(problem.cols.output()) *
         (kCyclesForPixel + kCyclesForVector * real(problem.out_channels - 1) / real(Machine(problem).lanes));
}

class Guarded final : public Executable {
 public:
  Guarded(const Problem& problem, OfferFunction offer, std::unique_ptr<const Executable> plan,
          double cycles)
      : problem_(problem),
        owned_(std::move(plan)),
        plan_(dynamic_cast<const Watchable&>(*owned_)),
        mend_(plan_mending(with_less_room(problem), offer, plan_.exposure(), cycles)),
        own_bytes_(own_bytes(problem)),
        survey_bytes_(Survey(problem, nullptr).bytes),
        entries_(Ledger::entries_for(problem)) {}

  std::size_t workspace_bytes(int workers) const override {
    return inner_bytes(workers) + own_bytes_;
  }

  std::size_t prepared_bytes() const override { return survey_bytes_ + plan_.prepared_bytes(); }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    Survey(problem_, to).take(problem_, operands.weight, context.team);
    plan_.prepare(operands, inner(context), to + survey_bytes_);
  }

  void run(const Operands& operands, const Context& context) const override {
    // Outputs that cannot be judged are not worth making.
    if (!mend_.lenses && mend_.exposure.mixes()) return sum_directly(mend_, operands, context);
    std::byte* const own = context.workspace + inner_bytes(context.team.size());
    const Survey survey(
        problem_, context.prepared == nullptr ? own : const_cast<std::byte*>(context.prepared));
    if (context.prepared == nullptr) survey.take(problem_, operands.weight, context.team);
    const Ledger ledger(mend_.shape.grid, problem_.groups,
                        reinterpret_cast<Ledger::Entry*>(own + survey_bytes_), entries_);
    const Watch watch(problem_, mend_.exposure, survey, ledger, &operands.input);
    const auto unfit = [](const GroupSize& group) { return std::isinf(group.largest_total); };
    if (!mend_.exposure.mixes() && std::any_of(survey.groups, survey.groups + problem_.groups, unfit)) {
      ledger.discard_all();
    } else {
      plan_.run_watched(operands, inner(context), &watch);
    }
    if (ledger.is_clean()) return;
    mend_.lenses ? mend(mend_, operands, survey, ledger, inner(context))
                 : sum_directly(mend_, operands, context);
  }

 private:
  std::size_t inner_bytes(int workers) const {
    return std::max(plan_.workspace_bytes(workers), mend_.workspace_bytes(workers));
  }

  Context inner(Context context) const {
    const bool prepared = context.prepared != nullptr && plan_.prepared_bytes() > 0;
    context.prepared = prepared ? context.prepared + survey_bytes_ : nullptr;
    return context;
  }

  Problem problem_;
  std::unique_ptr<const Executable> owned_;
  const Watchable& plan_;
  MendPlan mend_;
  std::size_t own_bytes_;
  std::size_t survey_bytes_;
  Index entries_;
};

}  // namespace

Offer offer_guarded(OfferFunction offer, Doubts doubts, const Problem& problem) {
  if (problem.precision == Precision::fast) return offer(problem);
  Offer all = offer(with_less_room(problem));
  if (all.candidates.empty()) return all;
  const double extra = doubts == Doubts::faint_sums ? expected_cycles(problem) : 0;
  for (Candidate& candidate : all.candidates) {
    candidate.build = [problem, offer, cycles = candidate.cycles, build = std::move(candidate.build)] {
      return std::make_unique<Guarded>(problem, offer, build(), cycles);
    };
    candidate.cycles += extra;
    candidate.workspace_bytes += own_bytes(problem);
  }
  return all;
}

}  // namespace faltung::cpu
