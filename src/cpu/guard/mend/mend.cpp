// Chooses by cost how a region's open outputs are found.
//
// Each output has the level of the largest input in its window. Attempts serve the faintest
// windows first, without the inputs that are too bright for them. A few such inputs are added
// directly, and one attempt then serves all. What stays open is summed directly, and so is the
// whole region if all that would cost more.
#include "cpu/guard/mend/mend.h"

#include <cmath>

#include "cpu/guard/mend/attempts.h"
#include "cpu/guard/mend/last_look.h"

namespace faltung::cpu {
namespace {

constexpr double kPassCycles = 2.5;  // For a vector, in the passes that go with an attempt.

template <class Stored, class T>
class Mender {
 public:
  Mender(const MendPlan& plan, const Lenses& lenses, const Operands& operands, const Survey& survey,
         const Team& team, std::byte* memory)
      : plan_(plan),
        survey_(survey),
        buffers_(plan, lenses, team.size(), Carver(memory)),
        attempts_(plan, operands, survey, lenses, buffers_, team),
        region_(attempts_.region),
        summer_(attempts_.summer),
        last_look_(plan, region_, buffers_),
        tolerance_(tolerance_of(plan.problem)),
        pass_cycles_(kPassCycles / real(plan.shape.lanes) *
                     real(plan.problem.in_channels * plan.shape.input_plane() +
                          3 * plan.problem.out_channels * plan.shape.output_plane())) {}

  void expect(const Tile& tile, Index group) const { attempts_.judge.expect(tile, group); }

  bool pass_together(const Tile& tile, Index group, const Ledger& ledger, Range regions) {
    return attempts_.pass_together(tile, group, ledger, regions);
  }

  void mend(const Tile& tile, Index group, const Ledger& ledger, Index region) {
    attempts_.aim(tile, group);
    const bool kept = attempts_.judge_first(ledger, region);
    const Index open = attempts_.open();
    if (open == 0 || (kept && last_look_.settle(open, 3 * pass_cycles_))) return;
    region_.load();
    const bool fit = plan_.exposure.ceiling(survey_.groups[group]) >= 0;
    if (!fit || !sum_in_parts(kept)) region_.sum_directly();
    // Adjacent filters may be adjacent in the user's array.
    for (Index first = 0, end = 0; first < plan_.problem.out_channels; first = ++end) {
      while (end < plan_.problem.out_channels && buffers_.open[end] != attempts_.kTrusted) ++end;
      if (end > first) region_.store_results({first, end - first});
    }
  }

 private:
  static constexpr T kMost = std::numeric_limits<T>::max();
  static constexpr T kInfinity = std::numeric_limits<T>::infinity();
  static constexpr Arithmetic kOwn{dtype_of<T>()};

  // False if the direct sum of the whole region is cheaper.
  bool sum_in_parts(bool kept) {
    const double otherwise = std::min(cycles_of(kNarrow) + pass_cycles_, plan_.direct.cycles);
    if (outlier_cycles(std::numeric_limits<T>::denorm_min(), otherwise) < HUGE_VAL &&
        region_.has_finite_inputs()) {
      attempts_.scatter_all();
      return true;
    }
    region_.measure_windows();
    Index infinities = 0;
    if (region_.brightest_input() >= kInfiniteLevel<T>) {
      const auto most = static_cast<Index>(plan_.direct.cycles / 2 / summer_.scatter_cycles(false) /
                                           real(plan_.problem.out_channels));
      infinities = region_.count_inputs(kInfinity, kInfinity, most);
      if (infinities > most) return false;
    }
    attempts_.open_results(kept);
    if (!make_attempts(kept)) return false;
    if (attempts_.open() > 0) {
      if (summer_.open_cycles(plan_.direct.cycles) > plan_.direct.cycles) return false;
      summer_.sum_open();
    }
    for (Index out = 0; infinities > 0 && out < plan_.problem.out_channels; ++out) {
      if (buffers_.open[out] != attempts_.kTrusted)
        summer_.scatter(out, kInfinity, kInfinity, buffers_.results);
    }
    return true;
  }

  bool make_attempts(bool kept) {
    if (attempts_.open() == 0) return true;
    if (kept && summer_.open_cycles(HUGE_VAL) < cycles_of(kNarrow) / 2) return true;
    for (Level from = 1;; kept = false) {
      region_.mark_open();
      const Census left = region_.pending(from);
      if (left.count == 0) return true;
      const std::optional<Attempt<T>> next = next_attempt(left, kept);
      if (!next) return false;
      if (next->windows == 0) {
        if (kept) judge_closely_if_cheap({}, 1);
        return true;
      }
      const Index before = attempts_.open();
      if (!attempts_.run(*next)) return true;
      if (attempts_.open() == 0) return true;
      const double share = real(next->windows) / real(left.count);
      if (!follow_up(*next, left)) return true;
      // Where taps hide the bright inputs, further layers would fail too.
      if (2 * real(before - attempts_.open()) < share * real(before) || next->high >= left.high)
        return true;
      from = static_cast<Level>(next->high + 1);
    }
  }

  // Gives the outputs that an attempt failed a second chance. False if that was of no use.
  bool follow_up(const Attempt<T>& attempt, Census before) {
    region_.mark_open();
    const Census all = region_.pending(before.low);
    if (all.count == 0 || all.low > attempt.high) return true;
    const Index failed =
        all.count - (attempt.high < all.high ? region_.pending(attempt.high + 1).count : 0);
    const double share = real(failed) / real(all.count);
    if (attempt.width == kWide || !plan_.transforms[kWide].plan) {
      judge_closely_if_cheap(attempt, share);
      return true;
    }
    const Attempt<T> wide = attempt_for(kWide, all, false);
    if (wide.windows == 0 || direct_cycles(wide.cycles / share) * share <= wide.cycles) return true;
    return attempts_.run(wide);
  }

  void judge_closely_if_cheap(const Attempt<T>& attempt, double share) {
    const double cycles = 1.5 * cycles_of(kNarrow) / share;
    if (plan_.sums_magnitudes && attempts_.may_cancel(region_.has_negatives()) &&
        direct_cycles(cycles) > cycles) {
      attempts_.judge_closely(attempt);
    }
  }

  double direct_cycles(double enough) {
    return std::min(plan_.direct.cycles, summer_.open_cycles(enough));
  }

  // The first of the cheapest course, which has no windows if the course has no attempt. None if
  // the direct sum of the whole region is cheaper.
  std::optional<Attempt<T>> next_attempt(Census left, bool kept) {
    constexpr int kMostSteps = 64;
    const Index all = left.count;
    const double covered = real(all) / real(region_.tile().rows.count * region_.tile().cols.count);
    std::optional<double> lone_cycles;
    Attempt<T> first;
    double spent = 0;
    for (int step = 0; left.count > 0 && step < kMostSteps; ++step) {
      const Attempt<T> narrow = attempt_for(kNarrow, left, kept);
      const Attempt<T> wide =
          narrow.windows == left.count ? narrow : attempt_for(kWide, left, kept);
      const Attempt<T>& best =
          wide.cycles * real(narrow.windows) < narrow.cycles * real(wide.windows) ||
                  narrow.windows == 0
              ? wide
              : narrow;
      if (!kept && best.windows == all && best.cycles < covered * plan_.direct.cycles / 2)
        return best;
      if (!lone_cycles)
        lone_cycles =
            summer_.open_cycles(best.cycles < HUGE_VAL ? best.cycles : plan_.direct.cycles) /
            real(all);
      const Index windows = best.windows == 0 ? left.count : best.windows;
      const double alone = real(windows) * *lone_cycles;
      if (best.cycles < alone && first.windows == 0) first = best;
      spent += std::min(best.cycles, alone);
      if (spent > plan_.direct.cycles) return std::nullopt;
      if (windows == left.count) return first;
      left = region_.pending(static_cast<Level>(best.high + 1));
    }
    if (spent + real(left.count) * lone_cycles.value_or(0) > plan_.direct.cycles)
      return std::nullopt;
    return first;
  }

  double cycles_of(Width width) const { return plan_.transforms.at(width).cycles + pass_cycles_; }

  // Infinite if that is over `most`, or they are too many for one running sum.
  double outlier_cycles(T limit, double most) const {
    const double each = summer_.scatter_cycles(true) * real(attempts_.open_filters());
    const double terms = tolerance_ / 2 / kOwn.rounding;
    const auto room = static_cast<Index>(
        std::min({most / each, 0x1p40, real(plan_.shape.taps()) <= terms ? HUGE_VAL : terms}));
    const Index count = region_.count_inputs(limit, kMost, room);
    return count > room ? HUGE_VAL : real(count) * each;
  }

  // For the faintest windows that can share a transform. It has none if no such attempt could do
  // better than the first run, where that was `kept`.
  Attempt<T> attempt_for(Width width, Census left, bool kept) const {
    // A transform's error, in roundings of its largest input times the filter's total.
    constexpr double kRoundings = 64;
    if (!plan_.transforms.at(width).plan) return {};
    const double faint = least_of<T>(std::max<int>(2, left.low));
    const auto level_at = [&](double ratio) {
      return static_cast<Level>(std::min<int>(
          left.high, level_of(static_cast<T>(std::min<double>(faint * ratio, kMost)))));
    };
    const double rounding = width == kWide ? Arithmetic(DType::float64).rounding : kOwn.rounding;
    const double range = std::max(4.0, tolerance_ / rounding / kRoundings);
    const Level most = plan_.exposure.mixes() ? level_at(range) : left.high;
    const auto up_to = [&](Level high) -> Attempt<T> {
      const T limit = least_of<T>(high + 1);
      if (kept && width == kNarrow && limit > attempts_.first_peak / 8) return {};
      return {width, limit, false, scale_for(limit), high, left.count, cycles_of(width)};
    };
    if (most == left.high) {
      const Attempt<T> whole = up_to(most);
      if (whole.windows > 0) return whole;
    }
    // The fainter the rest, the surer its outputs are to pass.
    for (const auto& [high, share] :
         {std::pair{level_at(std::max(4.0, range / 32)), 0.5}, std::pair{most, 1.0}}) {
      Attempt<T> attempt = up_to(high);
      if (attempt.windows == 0 || attempt.scale != 1 || high == left.high) continue;
      attempt.cycles += outlier_cycles(attempt.limit, share * attempt.cycles);
      attempt.outliers = true;
      attempt.high = kNanLevel;
      if (attempt.cycles < HUGE_VAL) return attempt;
    }
    Attempt<T> layer = up_to(most);
    if (layer.windows > 0) layer.windows -= region_.pending(static_cast<Level>(most + 1)).count;
    return layer;
  }

  T scale_for(T limit) const {
    constexpr int kReach = std::numeric_limits<T>::max_exponent - 2;
    const int exponent = std::ilogb(std::min(limit, kMost));
    return std::abs(exponent) <= kReach / 4 || !plan_.exposure.mixes()
               ? 1
               : std::ldexp(T{1}, std::clamp(-exponent, -kReach, kReach));
  }

  const MendPlan& plan_;
  Survey survey_;
  MendBuffers<T> buffers_;
  Attempts<Stored, T> attempts_;
  StagedRegion<Stored, T>& region_;
  LoneSummer<Stored, T>& summer_;
  LastLook<Stored, T> last_look_;
  double tolerance_;
  double pass_cycles_;
};

template <class Stored, class T>
void mend_as(const MendPlan& plan, const Lenses& lenses, const Operands& operands,
             const Survey& survey, const Ledger& ledger, const Team& team, std::byte* workspace) {
  const RegionShape& shape = plan.shape;
  const Index tiles = shape.grid.tiles();
  const Index images = lenses[kGlance].images;
  // A worker keeps what it knows of a group's filters, so it takes whole groups if there are
  // enough. Images that pass together would each pass alone, so the team has no bearing on any
  // result.
  const Index together = plan.problem.groups >= 8 * Index{team.size()} && tiles <= 64
                             ? tiles
                             : std::clamp<Index>(shape.count / 16 / team.size(), images, 8);
  std::atomic<Index> taken{0};
  const auto work = [&](const Team& crew, std::byte* memory) {
    Mender<Stored, T> mender(plan, lenses, operands, survey, crew, memory);
    for (Index first = 0; (first = taken.fetch_add(together)) < shape.count;) {
      const Index end = std::min(shape.count, first + together);
      for (Index region = first; region < end;) {
        crew.checkpoint();
        const Index group = region / tiles;
        const Index index = region - group * tiles;
        const Range some{region, std::min({images, tiles - index, end - region})};
        region = some.end();
        if (some.count > 1 && mender.pass_together(shape.grid.at(index), group, ledger, some))
          continue;
        for (Index i = 0; i < some.count; ++i) {
          const Tile tile = shape.grid.at(index + i);
          if (tile.empty() || ledger.is_clean(some.first + i)) continue;
          if (images == 1 && region < end && index + 1 < tiles)
            mender.expect(shape.grid.at(index + 1), group);
          mender.mend(tile, group, ledger, some.first + i);
        }
      }
    }
  };
  if (plan.shared) return work(team, workspace);
  const Rooms rooms(0, plan.bytes_for(1), plan.problem.max_workspace);
  team.for_each(team.size(), [&](Index /*turn*/, int worker) {
    work(team.at_most(1), workspace + rooms.start(worker));
  });
}

}  // namespace

void mend(const MendPlan& plan, const Operands& operands, const Survey& survey,
          const Ledger& ledger, const Context& context) {
  const Team team = context.team.at_most(plan.helpers(context.team.size()));
  auto* typed = mend_as<float, float>;
  if (plan.shape.part.dtype == DType::float64) {
    typed = plan.problem.dtype == DType::float64 ? mend_as<double, double> : mend_as<float, double>;
  }
  if (plan.lenses) typed(plan, *plan.lenses, operands, survey, ledger, team, context.workspace);
}

}  // namespace faltung::cpu
