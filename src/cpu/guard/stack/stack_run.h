// One call of a stack's guard, which chooses among the courses of guarded_stack.h by cost.
#pragma once

#include "cpu/guard/mend/mend.h"
#include "cpu/guard/stack/sieve.h"
#include "cpu/guard/stack/stack_plan.h"

namespace faltung::cpu {

template <class Stored>
class StackRun {
 public:
  StackRun(const StackPlan& plan, const Operands& operands, const Context& context)
      : plan_(plan),
        problem_(plan.problem),
        given_(operands),
        finite_(operands),
        files_(problem_, plan.with_copies, Carver(context.workspace)),
        census_(files_.census),
        copies_(files_.copies ? &*files_.copies : nullptr),
        bright_(files_.bright ? &*files_.bright : nullptr),
        survey_(problem_, files_.survey),
        room_{context.workspace + plan.own_bytes, context.team},
        prepared_(context.prepared) {}

  void run() {
    // The sieve needs less room than the mending.
    if (!plan_.mending.lenses) return sum_directly(plan_.mending, given_, room_);
    survey_.take(problem_, Tally(), given_.weight, room_.team);
    if (plan_.narrow.watchable().exposure().ceiling(*survey_.groups) < 0) return sum_plainly();
    census_.take(given_.input.data, survey_.groups->any_whole, room_.team);
    if (std::isinf(census_.contents.largest) || (has_nans() && counter() == nullptr)) {
      const Ledger ledger = fresh_ledger(0);
      transform(plan_.narrow, given_, ledger);
      return mend(plan_.mending, given_, survey_, ledger, room_);
    }
    if (!sum_finite() || !has_nans()) return;
    if (counted_ != Counted::nans) count_nans();
    copies_->put_nans_where_counted(given_.output.as<Stored>(), room_.team);
  }

 private:
  static constexpr double kMostNarrowCount = 1e5;  // With more terms, one could be off by a half.
  static constexpr double kMendingPasses =
      2;  // A region's staging and attempts, in transforms of it.
  static constexpr double kMostFaintShare = 0.03;  // More outputs would be too many to look at.

  bool has_nans() const { return census_.contents.nans > 0; }

  // With zeros in the place of NaNs. False if it has summed the given input after all.
  bool sum_finite() {
    const double scattering = scatter_cycles(census_);
    const double otherwise = std::min(scattering, plan_.direct.cycles);
    const double regions = real(plan_.mending.shape.count);
    const double mending = std::min(kMendingPasses * plan_.mending.transforms[kNarrow].cycles,
                                    plan_.mending.direct.cycles);
    // The brightest input beside which nearly all outputs would pass.
    const double bearable = census_.faint_level(kMostFaintShare) * study_filters() *
                            tolerance_of(problem_) / error_of(plan_.narrow) *
                            census_.contents.largest;
    const bool has_voids = census_.has_voids() && counter() != nullptr;
    bool strong = !rounds(plan_.narrow) &&
                  (bearable < census_.contents.largest || (has_voids && plan_.wide.plan));
    double next = strong ? strong_cycles(bearable) : HUGE_VAL;
    strong = next < regions * mending;
    if (!strong) next = plan_.narrow.cycles;
    if (has_voids && !rounds(strong ? strong_tool() : plan_.narrow)) {
      next += counter()->cycles;
      if (next < otherwise) count_values();
    } else if (has_nans() && next < otherwise) {
      count_nans();
    }
    while (next < otherwise) {
      const Ledger ledger = fresh_ledger(0);
      if (strong && !plan_.wide.plan) {
        transform_apart(ledger);
      } else {
        transform(strong ? plan_.wide : plan_.narrow, without_nans(), ledger);
      }
      if (ledger.is_clean()) return true;
      const bool has_wide_left = !strong && plan_.wide.plan;
      const Ledger rest = fresh_ledger(1);
      const double left =
          mending * real(sift(strong ? strong_tool() : plan_.narrow, ledger, rest,
                              std::min(otherwise / regions,
                                       has_wide_left ? 2 * plan_.wide.cycles / regions : mending)));
      if (left == 0) return true;
      next = strong || left < plan_.narrow.cycles ? HUGE_VAL : strong_cycles(bearable);
      strong = true;
      if (left > std::min(next, otherwise)) continue;
      mend(plan_.mending, without_nans(), survey_, rest, room_);
      return true;
    }
    if (scattering == HUGE_VAL || scattering > otherwise) {
      sum_plainly();
      return false;
    }
    scatter(without_nans(), census_, false);
    return true;
  }

  void sum_plainly() const {
    if (plan_.direct.plan) return plan_.direct.plan->run(given_, room_for(*plan_.direct.plan));
    const Ledger ledger = fresh_ledger(0);
    ledger.discard_all();
    mend(plan_.mending, given_, survey_, ledger, room_);
  }

  // ---- Forecasts

  // Gives the least S over a filter's norm that the sieve can show, where inputs are about 1.
  double study_filters() const {
    const Cells& cells = census_.cells;
    const Credit usual{1, 0.65 * real(cells.rows.cell * cells.cols.cell)};
    double least = HUGE_VAL;
    for (Index out = 0; out < problem_.out_channels; ++out) {
      TapTally* const tallies = files_.tallies + out * problem_.in_channels;
      files_.taps[out].take(problem_, given_.weight.as<const Stored>().item(out), tallies);
      double by_cells = 0;
      for (Index channel = 0; cells.count() > 0 && channel < problem_.in_channels; ++channel)
        by_cells += usual.under(tallies[channel]);
      const FilterSize& size = survey_.filters[out];
      const bool may_cancel = size.mixed || census_.contents.negative;
      const double shown =
          may_cancel ? std::max(by_cells, files_.taps[out].lists[0].total) : size.total / 2;
      if (size.total > 0) least = std::min(least, shown / size.norm);
    }
    return least;
  }

  // Before the sums are seen, over the filter's norm.
  double error_of(const Tool& tool) const {
    const Exposure exposure = tool.watchable().exposure();
    const Ledger unused = fresh_ledger(1);
    const Watch watch(problem_, given_.input, exposure, survey_, unused);
    double most = 0;
    for (Index out = 0; out < problem_.out_channels; ++out) {
      const FilterSize& size = survey_.filters[out];
      if (size.total > 0)
        most = std::max(most, watch.least_error({census_.contents.largest}, size) / size.norm);
    }
    return most;
  }

  // Whether rounding is likely to make its sums exact.
  bool rounds(const Tool& tool) const {
    const double error = census_.whole ? error_of(tool) : HUGE_VAL;
    return std::all_of(
        survey_.filters, survey_.filters + problem_.out_channels,
        [&](const FilterSize& size) { return size.whole && error * size.norm < 0.05; });
  }

  double scatter_cycles(const StackCensus& of) const {
    return plan_.scatter.workspace_bytes(1) <= plan_.room ? plan_.scatter.cycles(of.contents)
                                                          : HUGE_VAL;
  }

  // ---- The strong course: float64, or where the sums are that already, the bright inputs apart

  const Tool& strong_tool() const { return plan_.wide.plan ? plan_.wide : plan_.narrow; }

  double strong_cycles(double bearable) {
    constexpr double kMargin = 8;
    if (plan_.wide.plan || bright_ == nullptr) return plan_.wide.cycles;
    // Whole sums are rounded on the strength of their size, which the transform would not see.
    if (census_.whole || !(bearable < kMargin * census_.contents.largest)) return HUGE_VAL;
    if (limit_ == 0) {
      limit_ =
          std::max(static_cast<Stored>(bearable / kMargin), std::numeric_limits<Stored>::min());
      bright_->take(bright_part().input.data, false, room_.team);
    }
    return plan_.narrow.cycles + scatter_cycles(*bright_);
  }

  Operands bright_part() {
    return mapped([limit = limit_](Stored value) { return std::abs(value) >= limit ? value : 0; });
  }

  void transform_apart(const Ledger& ledger) {
    Operands faint =
        mapped([limit = limit_](Stored value) { return std::abs(value) < limit ? value : 0; });
    faint.bias = nullptr;
    transform(plan_.narrow, faint, ledger);
    scatter(bright_part(), *bright_, true);
  }

  // ---- Copies and counts

  template <class Map>
  Operands mapped(const Map& map) {
    holds_finite_ = false;
    return copies_->mapped(given_, map, room_.team);
  }

  const Operands& without_nans() {
    if (!has_nans() || holds_finite_) return finite_;
    finite_ = mapped([](Stored value) { return std::isnan(value) ? 0 : value; });
    holds_finite_ = true;
    return finite_;
  }

  // The transform whose sums of ones and zeros are within a half, if there is room for those.
  const Tool* counter() const {
    const bool narrow = problem_.compute_type() == DType::float64 ||
                        real(problem_.in_channels * problem_.kernel_taps()) <= kMostNarrowCount;
    const Tool* const tool = narrow ? &plan_.narrow : &plan_.wide;
    return copies_ != nullptr && tool->plan ? tool : nullptr;
  }

  template <class InputTest, class TapTest>
  void count(Counted what, const InputTest& input_test, const TapTest& tap_test) {
    const Executable& plan = *counter()->plan;
    copies_->count(given_, input_test, tap_test, plan, room_for(plan));
    holds_finite_ = false;
    counted_ = what;
  }
  void count_values() {
    count(
        Counted::values, [](Stored value) { return std::abs(value) > 0; },
        [](Stored tap) { return tap != 0; });
  }
  void count_nans() {
    count(
        Counted::nans, [](Stored value) { return std::isnan(value); },
        [](Stored /*tap*/) { return true; });
  }

  // ---- The tools

  Ledger fresh_ledger(Index which) const {
    return {problem_, plan_.mending.shape.grid, files_.ledgers + which * files_.entries,
            files_.entries};
  }

  void transform(const Tool& tool, const Operands& operands, const Ledger& ledger) const {
    const Exposure exposure = tool.watchable().exposure();
    const Watch watch(problem_, operands.input, exposure, survey_, ledger);
    Context context = room_for(*tool.plan);
    if (&tool == &plan_.narrow) context.prepared = prepared_;
    tool.watchable().run_watched(operands, context, &watch);
  }

  // Gives the number of regions that are left.
  Index sift(const Tool& tool, const Ledger& ledger, const Ledger& rest, double cycles_each) {
    const RegionShape& shape = plan_.mending.shape;
    const Sieve<Stored> sieve{
        problem_,       shape,
        without_nans(), survey_,
        census_,        tool.watchable().exposure(),
        files_.taps,    files_.tallies,
        counted_,       copies_ != nullptr ? copies_->counts() : Tensor<const Stored>()};
    return sieve.run(ledger, rest, cycles_each, with_workers([&](int count) {
                       return SieveBuffers<Stored>(shape, count, Carver()).bytes;
                     }));
  }

  void scatter(const Operands& operands, const StackCensus& of, bool adds) const {
    plan_.scatter.run<Stored>(operands, of, adds, with_workers([&](int count) {
                                return plan_.scatter.workspace_bytes(count);
                              }));
  }

  template <class Bytes>
  Context with_workers(const Bytes& bytes_for) const {
    return {room_.workspace,
            room_.team.at_most(std::max(1, plan_.fitting(room_.team.size(), bytes_for)))};
  }
  Context room_for(const Executable& plan) const {
    return with_workers([&](int count) { return plan.workspace_bytes(count); });
  }

  const StackPlan& plan_;
  const Problem& problem_;
  const Operands& given_;
  Operands finite_;            // The same, or with a copy of the input,
  bool holds_finite_ = false;  // if that has not been overwritten.
  StackFiles<Stored> files_;
  StackCensus& census_;
  const StackCopies<Stored>* copies_;  // These two may be null.
  StackCensus* bright_;
  Survey survey_;
  Context room_;
  const std::byte* prepared_;
  Counted counted_ = Counted::nothing;
  Stored limit_ = 0;  // Inputs from here on are bright.
};

}  // namespace faltung::cpu
