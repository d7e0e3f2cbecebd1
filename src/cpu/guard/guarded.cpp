#include "cpu/guard/guarded.h"

#include <cmath>
#include <utility>

#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/guard/mend.h"
#include "cpu/guard/watch.h"
#include "cpu/io/runs.h"

namespace faltung::cpu {
namespace {

// What is known of the filters. A Filter keeps it.
struct Survey {
  Survey(const Problem& problem, Carver&& carver)
      : groups(carver.take<Allowance>(problem.groups)),
        outputs(carver.take<Magnitudes>(problem.groups * problem.out_channels)),
        bytes(carver.used()) {}

  Allowance* groups;
  Magnitudes* outputs;
  std::size_t bytes;
};

// The workspace holds what the plan and the mending use in turn, then the survey, then the ledger.
std::size_t own_bytes(const Problem& problem) {
  Carver carver;
  carver.take<std::uint64_t>(Ledger::entries_for(problem));
  return Survey(problem, Carver()).bytes + carver.used();
}

Problem with_less_room(Problem problem) {
  problem.max_workspace -= std::min(problem.max_workspace, own_bytes(problem));
  return problem;
}

// Photographs often have black areas, and a doubted tile takes some ten cycles more for each
// pixel. So a transform must beat a direct sum by a part of that.
double expected_mending(const Problem& problem) {
  constexpr double kCyclesForPixel = 1;
  return kCyclesForPixel * real(problem.batch * problem.groups) * real(problem.rows.output()) *
         real(problem.cols.output());
}

class Guarded final : public Executable {
 public:
  Guarded(const Problem& problem, OfferFunction offer, std::unique_ptr<const Executable> plan)
      : problem_(problem),
        owned_(std::move(plan)),
        plan_(dynamic_cast<const Watchable&>(*owned_)),
        mend_(plan_mending(with_less_room(problem), offer, plan_.exposure())),
        own_bytes_(own_bytes(problem)),
        survey_bytes_(Survey(problem, Carver()).bytes),
        entries_(Ledger::entries_for(problem)) {}

  std::size_t workspace_bytes(int workers) const override {
    return inner_bytes(workers) + own_bytes_;
  }

  std::size_t prepared_bytes() const override { return survey_bytes_ + plan_.prepared_bytes(); }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    take_survey(operands, context.team, to);
    plan_.prepare(operands, inner(context), to + survey_bytes_);
  }

  void run(const Operands& operands, const Context& context) const override {
    std::byte* const own = context.workspace + inner_bytes(context.team.size());
    if (context.prepared == nullptr) take_survey(operands, context.team, own);
    const Survey survey(
        problem_,
        Carver(context.prepared == nullptr ? own : const_cast<std::byte*>(context.prepared)));
    const FilterFacts facts{survey.groups, survey.outputs};
    const Ledger ledger(mend_.regions, reinterpret_cast<std::uint64_t*>(own + survey_bytes_),
                        entries_);
    const Watch watch(problem_, operands, facts, ledger);
    plan_.run_watched(operands, inner(context), &watch);
    if (!ledger.is_clean()) mend(mend_, operands, facts, ledger, inner(context));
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

  void take_survey(const Operands& operands, const Team& team, std::byte* memory) const {
    const Survey survey(problem_, Carver(memory));
    problem_.dtype == DType::float32
        ? measure_filters(operands.weight.as<const float>(), team, survey.outputs)
        : measure_filters(operands.weight.as<const double>(), team, survey.outputs);
    for (Index group = 0; group < problem_.groups; ++group) {
      survey.groups[group] = allowance_of({survey.outputs + group * problem_.out_channels,
                                           static_cast<std::size_t>(problem_.out_channels)});
    }
  }

  template <class Stored>
  void measure_filters(const Tensor<const Stored>& weight, const Team& team, Magnitudes* to) const {
    constexpr Index kTaskTaps = 1 << 15;
    const ScanKernels<Stored> kernels = scan_kernels<Stored>();
    const Runs runs({problem_.in_channels, problem_.rows.kernel, problem_.cols.kernel},
                    weight.stride);
    const Index filters = problem_.groups * problem_.out_channels;
    const Index together = ceil_div(kTaskTaps, runs.count() + 256);
    const double repeats = terms() / real(runs.count());
    team.for_each(ceil_div(filters, together), [&](Index task, int /*worker*/) {
      const Range some = part_of(filters, together, task);
      for (Index filter = some.first; filter < some.end(); ++filter) {
        to[filter] = {};
        runs.for_each({0, runs.count()}, [&](Index at, Index step, Index count) {
          kernels.add_magnitudes(weight.item(filter).data + at, step, count, to[filter]);
        });
        to[filter].total *= repeats;
      }
    });
  }

  Allowance allowance_of(std::span<const Magnitudes> filters) const {
    const Arithmetic arithmetic(problem_.compute_type());
    double largest = 0;
    double least = HUGE_VAL;
    double concentration = 0;
    for (const Magnitudes& filter : filters) {
      if (filter.total == 0) continue;
      largest = std::isnan(filter.total) ? HUGE_VAL : std::max(largest, filter.total);
      least = std::min(least, filter.total);
      concentration = std::max(concentration, filter.largest / filter.total);
    }
    const auto ceiling = [&](double total) {
      return arithmetic.ceiling(total, terms(), mend_.exposure.points);
    };
    const Arithmetic stored(problem_.dtype);
    const double harmless =
        stored.huge * stored.rounding / std::max(0x1p-60, arithmetic.tolerance * largest);
    const bool widened = problem_.dtype != problem_.compute_type();
    return {.ceiling = std::min({ceiling(largest), ceiling(std::min(least, largest)),
                                 widened ? harmless : HUGE_VAL}),
            .least_share = arithmetic.least_share(mend_.exposure.smear, std::sqrt(concentration)),
            .largest_total = largest,
            .harmless = harmless,
            .scalable = !widened && least >= arithmetic.tiny * 0x1p76};
  }

  double terms() const {
    return real(problem_.in_channels * problem_.rows.kernel * problem_.cols.kernel);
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
  for (Candidate& candidate : all.candidates) {
    if (doubts == Doubts::faint_windows) candidate.cycles += expected_mending(problem);
    candidate.workspace_bytes += own_bytes(problem);
    candidate.build = [problem, offer, build = std::move(candidate.build)] {
      return std::make_unique<Guarded>(problem, offer, build());
    };
  }
  return all;
}

}  // namespace faltung::cpu
