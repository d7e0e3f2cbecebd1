#include "cpu/guard/guarded.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/guard/forecast.h"
#include "cpu/guard/line_sieve.h"
#include "cpu/guard/mend/mend.h"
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

// A transform must beat a direct sum by what judging costs, and by a part of the mending that the
// forecast misses. A layer with many channels has its taps ranked, and needs more of them for each
// output, unless rows can share a bound.
double expected_cycles(const Problem& problem, Doubts doubts) {
  constexpr double kForVouchedVector = 45;
  constexpr double kForPixel = 1;
  constexpr double kForVector = 6;
  constexpr double kForRootOfTaps = 4.5;
  constexpr double kForRankedTap = 10;
  if (doubts == Doubts::non_finite_values) return 0;
  if (!has_room_to_mend(with_less_room(problem))) return direct_flops(problem);
  const double taps =
      real(problem.in_channels) * real(problem.rows.kernel) * real(problem.cols.kernel);
  const double band = std::max(1.0, real(Phases(problem.rows).taps()) / 4);
  const bool layer = problem.in_channels > 1 && problem.out_channels > 1;
  const bool vouched = doubts == Doubts::dark_windows;
  const double for_vector =
      vouched ? kForVouchedVector
              : std::max(kForVector,
                         layer ? kForRootOfTaps * std::sqrt(std::min(taps, 2048.0)) / band : 0);
  const double pixels =
      real(problem.batch) * real(problem.rows.output()) * real(problem.cols.output());
  const double others = real(problem.out_channels - 1);
  return real(problem.groups) *
         (pixels * (kForPixel + for_vector * others / real(Machine(problem).lanes)) +
          others * (vouched ? taps : kForRankedTap * std::min(taps, 4096.0)));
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
        entries_(Ledger::entries_for(problem)),
        cycles_(cycles),
        wide_(wide_plan(offer)),
        plain_(plain_tool()) {}

  std::size_t workspace_bytes(int workers) const override {
    std::size_t most = inner_bytes(workers) + own_bytes_;
    for (const Executable* other : {wide_.get(), plain_.plan.get()}) {
      if (other != nullptr)
        most = std::max(most, other->workspace_bytes(workers_of(*other, workers)));
    }
    return most;
  }

  std::size_t prepared_bytes() const override { return survey_bytes_ + plan_.prepared_bytes(); }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    Survey(problem_, to).take(problem_, mend_.tally, operands.weight, context.team);
    plan_.prepare(operands, inner(context), to + survey_bytes_);
  }

  void run(const Operands& operands, const Context& context) const override {
    // Outputs that cannot be judged are not worth making.
    if (!mend_.lenses && mend_.exposure.mixes()) return sum_directly(mend_, operands, context);
    std::byte* const own = context.workspace + inner_bytes(context.team.size());
    const Survey survey(
        problem_, context.prepared == nullptr ? own : const_cast<std::byte*>(context.prepared));
    if (context.prepared == nullptr)
      survey.take(problem_, mend_.tally, operands.weight, context.team);
    const Ledger ledger(problem_, mend_.shape.grid,
                        reinterpret_cast<Ledger::Entry*>(own + survey_bytes_), entries_);
    const Watch watch(problem_, operands.input, mend_.exposure, survey, ledger, &mend_.tally);
    // With nothing to mend, this plan runs even if the model ranks it behind: a clock chose it.
    const double mending = plain_.plan ? expected_mending(mend_, operands.input, survey, watch) : 0;
    if (mending > 0 && plain_.cycles < (1 + mending) * cycles_)
      return run_instead(*plain_.plan, operands, context);
    const Prospect prospect = common_prospect(mend_, watch);
    if (prospect == Prospect::glare && wide_) return run_instead(*wide_, operands, context);
    // A run whose tiles would nearly all fail is left to the mending.
    const auto unfit = [](const GroupSize& group) { return std::isinf(group.largest_total); };
    if (prospect != Prospect::calm ||
        (!mend_.exposure.mixes() &&
         std::any_of(survey.groups, survey.groups + problem_.groups, unfit))) {
      ledger.discard_all();
    } else {
      plan_.run_watched(operands, inner(context), &watch);
    }
    if (mend_.exposure.mixes() && suits_line_sieve(problem_))
      sieve_lines(mend_, operands, survey, ledger, cycles_, context.team);
    if (ledger.is_clean()) return;
    mend_.lenses ? mend(mend_, operands, survey, ledger, inner(context))
                 : sum_directly(mend_, operands, context);
  }

 private:
  // The whole problem in float64, for data that would fail nearly every tile in float32.
  std::unique_ptr<const Executable> wide_plan(OfferFunction offer) const {
    if (!has_common_prospect(mend_) || mend_.exposure.sums != DType::float32) return nullptr;
    Problem wide = problem_;
    wide.precision = Precision::high;
    wide.share_of_error *= tolerance_of(problem_) / tolerance_of(wide);
    const std::vector<Candidate> all = offer_guarded(offer, Doubts::faint_sums, wide).candidates;
    const auto best = std::ranges::min_element(all, {}, &Candidate::cycles);
    if (best == all.end() || best->workspace_bytes > wide.max_workspace || !has_room_to_mend(wide))
      return nullptr;
    std::unique_ptr<const Executable> plan = best->build();
    return plan->workspace_bytes(1) <= wide.max_workspace ? std::move(plan) : nullptr;
  }

  // Where the transform gains little, rough data is better summed directly from the start.
  Tool plain_tool() const {
    constexpr double kWorthSamples = 2e5;
    if (problem_.algorithm != Algorithm::automatic || !mend_.exposure.mixes() ||
        cycles_ < kWorthSamples)
      return {};
    Tool plain = best_unmixed(problem_);
    return plain.cycles < (1 + kMostMending) * cycles_ ? std::move(plain) : Tool{};
  }

  // These two are for a plan that runs in the place of all this.
  int workers_of(const Executable& plan, int workers) const {
    while (workers > 1 && plan.workspace_bytes(workers) > problem_.max_workspace) --workers;
    return workers;
  }
  void run_instead(const Executable& plan, const Operands& operands, const Context& context) const {
    plan.run(operands,
             {context.workspace, context.team.at_most(workers_of(plan, context.team.size()))});
  }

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
  double cycles_;
  std::unique_ptr<const Executable> wide_;  // May be null.
  Tool plain_;
};

}  // namespace

Offer offer_guarded(OfferFunction offer, Doubts doubts, const Problem& problem) {
  if (problem.precision == Precision::fast) return offer(problem);
  Offer all = offer(with_less_room(problem));
  if (all.candidates.empty()) return all;
  const double extra = expected_cycles(problem, doubts);
  for (Candidate& candidate : all.candidates) {
    candidate.build = [problem, offer, cycles = candidate.cycles,
                       build = std::move(candidate.build)] {
      return std::make_unique<Guarded>(problem, offer, build(), cycles);
    };
    add_work(candidate, Unit::guard, extra);
    candidate.workspace_bytes += own_bytes(problem);
  }
  return all;
}

}  // namespace faltung::cpu
