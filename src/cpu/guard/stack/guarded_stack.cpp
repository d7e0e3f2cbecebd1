#include "cpu/guard/stack/guarded_stack.h"

#include "core/dispatch.h"
#include "cpu/guard/mend/mend.h"
#include "cpu/guard/stack/scatter.h"
#include "cpu/guard/stack/sieve.h"

namespace faltung::cpu {
namespace {

constexpr double kMostNarrowCount = 1e5;  // With more terms, a count could be off by a half.

Index inputs_of(const Problem& problem) {
  return problem.stack_planes() * problem.rows.input * problem.cols.input;
}
Index outputs_of(const Problem& problem) {
  return problem.batch * problem.out_channels * problem.rows.output() * problem.cols.output();
}
Index taps_of(const Problem& problem) { return problem.in_channels * problem.kernel_taps(); }

// What lasts through a run. The tools take turns in the rest of the workspace.
template <class Stored>
struct Files {
  Files(const Problem& problem, bool may_count, Carver&& carver)
      : survey(carver.take<std::byte>(static_cast<Index>(Survey(problem, nullptr).bytes))),
        entries(Ledger::entries_for(problem)),
        ledgers(carver.take<Ledger::Entry>(2 * entries)),
        lists(carver.take<StackTaps<Stored>>(problem.out_channels)),
        tallies(carver.take<TapTally>(problem.out_channels * problem.in_channels)),
        census(problem, carver),
        inputs(carver.take<Stored>(may_count ? inputs_of(problem) + kMaxLanes : 0)),
        taps(carver.take<Stored>(may_count ? problem.out_channels * taps_of(problem) : 0)),
        counts(carver.take<Stored>(may_count ? outputs_of(problem) : 0)),
        bytes(carver.used()) {}

  std::byte* survey;
  Index entries;
  Ledger::Entry* ledgers;
  StackTaps<Stored>* lists;
  TapTally* tallies;
  StackCensus census;
  // Ordinary data never touches these.
  Stored* inputs;
  Stored* taps;
  Stored* counts;
  std::size_t bytes;
};

std::size_t own_bytes(const Problem& problem, bool may_count) {
  return with_real_type(problem.dtype, [&]<class Stored>(Stored) {
    return Files<Stored>(problem, may_count, Carver()).bytes;
  });
}

Problem with_less_room(Problem problem, std::size_t bytes) {
  problem.max_workspace -= std::min(problem.max_workspace, bytes);
  return problem;
}

template <class Stored>
class GuardedStack final : public Executable {
 public:
  GuardedStack(const Problem& problem, OfferFunction offer, const Candidate& plan)
      : problem_(problem),
        may_count_(own_bytes(problem, true) +
                       std::max(plan.workspace_bytes, problem.max_workspace / 3) <=
                   problem.max_workspace),
        own_bytes_(own_bytes(problem, may_count_)),
        inner_(with_less_room(problem, own_bytes_)),
        narrow_{plan.build(), plan.cycles},
        mend_(plan_mending(inner_, offer, narrow_.watchable().exposure(), plan.cycles)),
        wide_(wide_tool(offer)),
        direct_(best_unmixed(inner_)),
        scatter_(problem) {
    if (problem.algorithm != Algorithm::automatic) direct_ = {};
  }

  std::size_t workspace_bytes(int workers) const override {
    std::size_t most =
        std::max(narrow_.plan->workspace_bytes(workers), mend_.workspace_bytes(workers));
    const auto add = [&](const auto& bytes_for) {
      if (const int count = fitting(workers, bytes_for); count > 0)
        most = std::max(most, bytes_for(count));
    };
    for (const Tool* tool : {&wide_, &direct_}) {
      if (tool->plan) add([&](int count) { return tool->plan->workspace_bytes(count); });
    }
    add([&](int count) { return scatter_.workspace_bytes(count); });
    add([&](int count) { return sieve_bytes(count); });
    return own_bytes_ + most;
  }

  std::size_t prepared_bytes() const override { return narrow_.plan->prepared_bytes(); }
  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    narrow_.plan->prepare(operands, context, to);
  }

  void run(const Operands& operands, const Context& context) const override {
    Run(*this, operands, context).run();
  }

 private:
  // As many of the workers as a tool has room for, or none.
  template <class Bytes>
  int fitting(int workers, const Bytes& bytes_for) const {
    while (workers > 0 && bytes_for(workers) > inner_.max_workspace) --workers;
    return workers;
  }

  std::size_t sieve_bytes(int workers) const {
    return SieveBuffers<Stored>(mend_.shape, workers, Carver()).bytes;
  }

  Tool wide_tool(OfferFunction offer) const {
    if (problem_.compute_type() == DType::float64) return {};
    Problem wide = inner_;
    wide.precision = Precision::high;
    const std::vector<Candidate> all = offer(wide).candidates;
    if (all.empty() || all.front().workspace_bytes > wide.max_workspace) return {};
    return {all.front().build(), all.front().cycles};
  }

  class Run {
   public:
    Run(const GuardedStack& plan, const Operands& operands, const Context& context)
        : plan_(plan),
          problem_(plan.problem_),
          given_(operands),
          operands_(operands),
          files_(problem_, plan.may_count_, Carver(context.workspace)),
          survey_(problem_, files_.survey),
          room_{context.workspace + plan.own_bytes_, context.team},
          prepared_(context.prepared) {}

    void run() {
      const MendPlan& mending = plan_.mend_;
      // The sieve needs less room than the mending.
      if (!mending.lenses) return sum_directly(mending, given_, room_);
      survey_.take(problem_, Tally(), given_.weight, room_.team);
      if (plan_.narrow_.watchable().exposure().ceiling(*survey_.groups) < 0) return sum_plainly();
      files_.census.take(given_.input.data, survey_.groups->any_whole, room_.team);
      const Contents& contents = files_.census.contents;
      if (std::isinf(contents.largest) || (contents.nans > 0 && counter() == nullptr)) {
        const Ledger ledger = fresh_ledger(0);
        transform(plan_.narrow_, ledger);
        return mend(mending, given_, survey_, ledger, room_);
      }
      if (contents.nans > 0) map_inputs([](Stored value) { return std::isnan(value) ? 0 : value; });
      if (sum_finite() && contents.nans > 0) put_back_nans();
    }

   private:
    void sum_plainly() const {
      if (plan_.direct_.plan) return plan_.direct_.plan->run(given_, room_for(*plan_.direct_.plan));
      const Ledger ledger = fresh_ledger(0);
      ledger.discard_all();
      mend(plan_.mend_, given_, survey_, ledger, room_);
    }

    // With zeros in the place of NaNs. False if it has summed the given input after all.
    bool sum_finite() {
      const Contents& contents = files_.census.contents;
      const bool may_scatter = plan_.scatter_.workspace_bytes(1) <= plan_.inner_.max_workspace;
      const double scattering = may_scatter ? plan_.scatter_.cycles(contents) : HUGE_VAL;
      const double otherwise = std::min(scattering, plan_.direct_.cycles);
      const Tool* tool = &plan_.narrow_;
      const double provable = study_filters();
      if (plan_.wide_.plan && !rounds(*tool) &&
          files_.census.faint_share(error_of(*tool) / tolerance_of(problem_) / provable) > 0.03)
        tool = &plan_.wide_;
      bool counts = files_.census.has_voids() && counter() != nullptr;
      if (counts && plan_.wide_.plan && !rounds(*tool)) tool = &plan_.wide_;
      counts = counts && !rounds(*tool);
      double next = tool->cycles + (counts ? counter()->cycles : 0);
      if (counts && next < otherwise) count_terms();
      const double each_mending = kMendingPasses * plan_.mend_.transforms[kNarrow].cycles;
      const double mending = std::min(each_mending, plan_.mend_.direct.cycles);
      while (next < otherwise) {
        const Ledger ledger = fresh_ledger(0);
        transform(*tool, ledger);
        if (ledger.is_clean()) return true;
        const bool last = tool == &plan_.wide_ || !plan_.wide_.plan;
        const double regions = real(plan_.mend_.shape.count);
        const Ledger rest = fresh_ledger(1);
        const Index left =
            Sieve<Stored>{problem_,     plan_.mend_.shape, operands_,
                          survey_,      files_.census,     tool->watchable().exposure(),
                          files_.lists, files_.tallies,    counts ? files_.counts : nullptr}
                .run(ledger, rest,
                     std::min(otherwise / regions,
                              last ? mending : 2 * plan_.wide_.cycles / regions),
                     with_workers([&](int count) { return plan_.sieve_bytes(count); }));
        if (left == 0) return true;
        next = last ? HUGE_VAL : plan_.wide_.cycles;
        tool = &plan_.wide_;
        if (real(left) * mending > std::min(next, otherwise)) continue;
        mend(plan_.mend_, operands_, survey_, rest, room_);
        return true;
      }
      if (scattering == HUGE_VAL || scattering > otherwise) {
        sum_plainly();
        return false;
      }
      plan_.scatter_.template run<Stored>(operands_, files_.census, with_workers([&](int count) {
                                            return plan_.scatter_.workspace_bytes(count);
                                          }));
      return true;
    }

    // Gives the least S over a filter's norm that the guard can show, where inputs are about 1.
    double study_filters() const {
      double least = HUGE_VAL;
      for (Index out = 0; out < problem_.out_channels; ++out) {
        TapTally* const tallies = files_.tallies + out * problem_.in_channels;
        files_.lists[out].take(problem_, given_.weight.as<const Stored>().item(out), tallies);
        const FilterSize& size = survey_.filters[out];
        const Cells& cells = files_.census.cells;
        const Credit usual{1, 0.65 * real(cells.rows.cell * cells.cols.cell)};
        double by_cells = 0;
        for (Index channel = 0; cells.count() > 0 && channel < problem_.in_channels; ++channel)
          by_cells += usual.under(tallies[channel]);
        const bool may_cancel = size.mixed || files_.census.contents.negative;
        const double shown =
            may_cancel ? std::max(by_cells, files_.lists[out].lists[0].total) : size.total / 2;
        if (size.total > 0) least = std::min(least, shown / size.norm);
      }
      return least;
    }

    // Before the sums are seen, over the filter's norm.
    double error_of(const Tool& tool) const {
      const Exposure exposure = tool.watchable().exposure();
      const Ledger unused = fresh_ledger(1);
      const Watch watch(problem_, operands_.input, exposure, survey_, unused);
      double most = 0;
      for (Index out = 0; out < problem_.out_channels; ++out) {
        const FilterSize& size = survey_.filters[out];
        if (size.total > 0)
          most =
              std::max(most, watch.least_error({files_.census.contents.largest}, size) / size.norm);
      }
      return most;
    }

    // Whether rounding is likely to make its sums exact.
    bool rounds(const Tool& tool) const {
      const double error = files_.census.whole ? error_of(tool) : HUGE_VAL;
      return std::all_of(
          survey_.filters, survey_.filters + problem_.out_channels,
          [&](const FilterSize& size) { return size.whole && error * size.norm < 0.05; });
    }

    // The transform whose sums of ones and zeros are within a half, if there is room for those.
    const Tool* counter() const {
      const bool narrow =
          problem_.compute_type() == DType::float64 || real(taps_of(problem_)) <= kMostNarrowCount;
      const Tool* const tool = narrow ? &plan_.narrow_ : &plan_.wide_;
      return plan_.may_count_ && tool->plan ? tool : nullptr;
    }

    // Of the given input, into the copy that the sums then read.
    template <class Map>
    void map_inputs(const Map& map) {
      const Index each = problem_.rows.input * problem_.cols.input;
      room_.team.for_each_with_next(
          problem_.stack_planes(), [&](Index plane, Index /*next*/, int /*worker*/) {
            const Stored* const from = static_cast<const Stored*>(given_.input.data) + plane * each;
            std::transform(from, from + each, files_.inputs + plane * each, map);
          });
      operands_.input.data = files_.inputs;
    }

    // Counts the terms in which the input and the tap both pass their tests.
    template <class InputTest, class TapTest>
    void count(const InputTest& input_test, const TapTest& tap_test) {
      map_inputs([&](Stored value) { return input_test(value) ? Stored{1} : Stored{0}; });
      const Index rows = problem_.rows.kernel;
      const Index cols = problem_.cols.kernel;
      const Tensor<Stored> taps{files_.taps, taps_of(problem_), {rows * cols, cols, 1}};
      for (Index out = 0; out < problem_.out_channels; ++out) {
        copy_kernels<Stored, Stored>().copy(given_.weight.as<const Stored>().item(out),
                                            taps.item(out), {problem_.in_channels, rows, cols});
      }
      std::transform(taps.data, taps.data + problem_.out_channels * taps.item_stride, taps.data,
                     [&](Stored tap) { return tap_test(tap) ? Stored{1} : Stored{0}; });
      const Executable& plan = *counter()->plan;
      plan.run({.input = operands_.input,
                .weight = taps.template as<const void>(),
                .output = counts().template as<void>()},
               room_for(plan));
      operands_.input = given_.input;
    }

    Tensor<Stored> counts() const {
      const Index plane = problem_.rows.output() * problem_.cols.output();
      return {files_.counts, problem_.out_channels * plane, {plane, problem_.cols.output(), 1}};
    }

    void count_terms() {
      count([](Stored value) { return std::abs(value) > 0; }, [](Stored tap) { return tap != 0; });
      if (files_.census.contents.nans > 0)
        map_inputs([](Stored value) { return std::isnan(value) ? 0 : value; });
    }

    void put_back_nans() {
      count([](Stored value) { return std::isnan(value); }, [](Stored /*tap*/) { return true; });
      const Index filters = problem_.out_channels;
      room_.team.for_each_with_next(
          problem_.batch * filters, [&](Index task, Index /*next*/, int /*worker*/) {
            const Planes<Stored> from = counts().item(task / filters).at(task % filters);
            const Planes<Stored> to =
                given_.output.as<Stored>().item(task / filters).at(task % filters);
            for (Index row = 0; row < problem_.rows.output(); ++row) {
              for (Index col = 0, cols = problem_.cols.output(); col < cols; ++col) {
                if (*from.at(0, row, col).data >= 0.5F)
                  *to.at(0, row, col).data = std::numeric_limits<Stored>::quiet_NaN();
              }
            }
          });
    }

    Ledger fresh_ledger(Index which) const {
      return {problem_, plan_.mend_.shape.grid, files_.ledgers + which * files_.entries,
              files_.entries};
    }

    void transform(const Tool& tool, const Ledger& ledger) const {
      const Exposure exposure = tool.watchable().exposure();
      const Watch watch(problem_, operands_.input, exposure, survey_, ledger);
      Context context = room_for(*tool.plan);
      if (&tool == &plan_.narrow_) context.prepared = prepared_;
      tool.watchable().run_watched(operands_, context, &watch);
    }

    template <class Bytes>
    Context with_workers(const Bytes& bytes_for) const {
      return {room_.workspace,
              room_.team.at_most(std::max(1, plan_.fitting(room_.team.size(), bytes_for)))};
    }
    Context room_for(const Executable& plan) const {
      return with_workers([&](int count) { return plan.workspace_bytes(count); });
    }

    // A region's staging and its attempts, in transforms of it.
    static constexpr double kMendingPasses = 2;

    const GuardedStack& plan_;
    const Problem& problem_;
    const Operands& given_;
    Operands operands_;  // The same, or with a copy of the input.
    Files<Stored> files_;
    Survey survey_;
    Context room_;
    const std::byte* prepared_;
  };

  Problem problem_;
  bool may_count_;
  std::size_t own_bytes_;
  Problem inner_;  // With the room that is left for the tools.
  Tool narrow_;
  MendPlan mend_;
  Tool wide_;
  Tool direct_;
  StackScatter scatter_;
};

}  // namespace

Offer offer_guarded_stack(OfferFunction offer, const Problem& problem) {
  constexpr double kCyclesForValue = 0.5;  // The census and the sieve, on noise.
  if (problem.precision == Precision::fast || problem.stack_step == 0) return offer(problem);
  const std::size_t bytes = own_bytes(problem, false);
  const Problem inner = with_less_room(problem, bytes);
  Offer all = offer(inner);
  for (Candidate& candidate : all.candidates) {
    candidate.build = [problem, offer, plan = candidate] {
      return with_real_type(problem.dtype,
                            [&]<class Stored>(Stored) -> std::unique_ptr<Executable> {
                              return std::make_unique<GuardedStack<Stored>>(problem, offer, plan);
                            });
    };
    candidate.cycles += has_room_to_mend(inner)
                            ? kCyclesForValue * real(inputs_of(problem) + outputs_of(problem)) +
                                  10 * real(problem.out_channels * taps_of(problem))
                            : direct_flops(problem);
    candidate.workspace_bytes += bytes;
  }
  return all;
}

}  // namespace faltung::cpu
