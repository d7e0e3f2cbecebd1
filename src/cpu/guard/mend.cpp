#include "cpu/guard/mend.h"

#include <array>
#include <cmath>

#include "cpu/cost/cost.h"
#include "cpu/guard/staged_region.h"

namespace faltung::cpu {
namespace {

// Cycles for a tap of a window that is summed alone, and of an outlier.
constexpr double kLoneTapCycles = 2;
constexpr double kPassCycles = 0.3;  // For a value, in the passes that go with a layer.

template <class Stored, class T>
class Mender {
 public:
  Mender(const MendPlan& plan, const Operands& operands, FilterFacts facts, const Team& team,
         std::byte* memory)
      : plan_(plan),
        facts_(facts),
        region_(plan, operands, team, memory),
        outlier_cycles_(kLoneTapCycles * real(plan.part.out_channels * plan.part.rows.kernel) *
                        real(plan.part.cols.kernel + 4)),
        window_cycles_(outlier_cycles_ * real(plan.part.in_channels)),
        pass_cycles_(kPassCycles * real(plan.part.in_channels * plan.plane_pixels())) {}

  void mend(Index index, double peak) {
    const Regions& regions = plan_.regions;
    const Index group = index / regions.in_group;
    const Index row = index % regions.in_group / regions.across;
    const Range rows = part_of(plan_.problem.rows.output(), regions.height, row % regions.down);
    const Range cols = part_of(plan_.problem.cols.output(), regions.width, index % regions.across);
    region_.load({row / regions.down, {rows.first, 1, rows.count}, {cols.first, 1, cols.count}},
                 group);
    allowance_ = facts_.groups[group];
    if (allowance_.ceiling < 0) {
      region_.sum_all();
      region_.assume_windows_are_ordinary();
      return region_.store(kNanLevel, facts_.outputs);
    }
    region_.measure_windows();
    const double trusted = std::max(kArithmetic.floor(), peak * allowance_.least_share);
    const Level kept_from = std::isinf(peak) ? kNanLevel : level_of(static_cast<T>(trusted)) + 1;
    sum_levels({1, static_cast<Level>(kept_from - 1)});
    region_.store(kept_from, facts_.outputs);
  }

 private:
  static constexpr Arithmetic kArithmetic{dtype_of<T>()};
  static constexpr std::size_t kMostSteps = 64;

  struct Step {
    Band band;
    T limit;  // Of a layer's inputs; 0 to sum each window alone.
    T scale;
  };

  // The last step of a course may take all brighter windows too, by adding their outliers.
  struct Course {
    std::size_t steps = 0;  // None stands for the direct sum of the whole region.
    bool outliers = false;
    double cycles;
    Step last = {};
  };

  void sum_levels(Band pending) {
    const Census all = region_.census(pending);
    if (all.count == 0) return;
    const Course course = cheapest_course(all);
    if (course.steps == 0) return region_.sum_all();
    steps_.at(course.steps - 1) = course.last;
    for (std::size_t index = 0; index < course.steps; ++index) {
      const Step& step = steps_.at(index);
      if (step.limit == 0) {
        region_.sum_band(step.band);
        continue;
      }
      const double slack = kArithmetic.tolerance * allowance_.largest_total *
                           (std::min(step.limit, std::numeric_limits<T>::max()) * step.scale);
      const Merge<T> merge{step.band, 1 / step.scale, std::numeric_limits<T>::max() * step.scale,
                           static_cast<T>(slack)};
      region_.run_layer(step.limit, step.scale, index == 0 && step.scale == 1 ? nullptr : &merge);
    }
    if (course.outliers) region_.add_outliers(course.last.limit);
  }

  Course cheapest_course(Census left) {
    Course best{.cycles = plan_.direct.cycles};
    const double layer_cycles = plan_.layer.cycles + pass_cycles_;
    double spent = 0;
    for (std::size_t count = 1; count <= kMostSteps && spent < best.cycles; ++count) {
      const auto consider = [&](const Step& last, bool outliers, double cycles) {
        if (spent + cycles < best.cycles) best = {count, outliers, spent + cycles, last};
      };
      const Band rest{left.low, left.high};
      consider({rest, 0, 1}, false, real(left.count) * window_cycles_);

      Step step = layer_from(rest);
      const bool layered = step.limit > 0 && spent + layer_cycles < best.cycles;
      if (step.band.high == rest.high) {
        if (layered) consider(step, false, layer_cycles);
        break;
      }
      if (layered && (step.limit <= allowance_.harmless || std::isinf(step.limit))) {
        const double affordable = (best.cycles - spent - layer_cycles) / outlier_cycles_;
        consider({rest, step.limit, step.scale}, true,
                 layer_cycles + outlier_cycles(step.limit, rest.high, affordable));
      }
      const Census brighter = region_.census({static_cast<Level>(step.band.high + 1), rest.high});
      const double alone = real(left.count - brighter.count) * window_cycles_;
      if (!layered || alone < layer_cycles) step.limit = 0;
      spent += pass_cycles_ + (step.limit == 0 ? alone : layer_cycles);
      steps_.at(count - 1) = step;
      left = brighter;
    }
    return best;
  }

  // Infinite if there are more outliers than are affordable, or too many finite ones.
  double outlier_cycles(T limit, Level highest, double affordable) const {
    const auto most = static_cast<Index>(std::min(affordable, 0x1p40));
    const Index infinite = highest < kInfiniteLevel<T>
                               ? 0
                               : region_.count_outliers(std::numeric_limits<T>::infinity(), most);
    if (infinite > most) return HUGE_VAL;
    const Index all = region_.count_outliers(limit, infinite + kMostOutliers);
    return all > infinite + kMostOutliers ? HUGE_VAL : real(all) * outlier_cycles_;
  }

  // The faintest windows that can share a transform. Its limit is 0 if none can serve them.
  Step layer_from(Band rest) const {
    // Level 1 has no lower end. But its windows may be off by `tiny` for each term, which is more
    // than level 2's are allowed, unless the weights are large.
    const T least = least_of<T>(std::max<int>(2, rest.low));
    const bool forgiven = kArithmetic.tolerance * allowance_.largest_total <= 1;
    if ((rest.low == 1 && !forgiven) || rest.low == kInfiniteLevel<T>)
      return {{rest.low, rest.low}, 0, 1};
    const double most =
        std::min<double>(least / allowance_.least_share, std::numeric_limits<T>::max());
    const int end = level_of(static_cast<T>(most)) + (most == std::numeric_limits<T>::max());
    const Band band{rest.low, static_cast<Level>(std::min<int>(rest.high, end - 1))};
    const T limit = least_of<T>(band.high + 1);
    const auto fits = [&](double scale) {
      return least * scale >= kArithmetic.floor() &&
             std::min(limit, std::numeric_limits<T>::max()) * scale <= allowance_.ceiling;
    };
    if (fits(1)) return {band, limit, 1};
    // Its error alone might be past the end of the range.
    const double share = std::min<double>(1, double{limit} / std::numeric_limits<T>::max());
    if (kArithmetic.tolerance * allowance_.largest_total * share > 1) return {band, 0, 1};
    constexpr int kReach = std::numeric_limits<T>::max_exponent - 8;
    const T scale = std::ldexp(T{1}, std::clamp(-std::ilogb(least), -kReach, kReach));
    return {band, allowance_.scalable && fits(scale) ? limit : 0, scale};
  }

  const MendPlan& plan_;
  FilterFacts facts_;
  StagedRegion<Stored, T> region_;
  double outlier_cycles_;
  double window_cycles_;
  double pass_cycles_;
  Allowance allowance_{};
  std::array<Step, kMostSteps> steps_{};
};

template <class Stored, class T>
void mend_as(const MendPlan& plan, const Operands& operands, FilterFacts facts,
             const Ledger& ledger, const Team& team, std::byte* workspace) {
  std::atomic<Index> taken{0};
  const auto work = [&](const Team& crew, std::byte* memory) {
    Mender<Stored, T> mender(plan, operands, facts, crew, memory);
    for (Index region = taken++; region < plan.regions.count; region = taken++) {
      if (const double peak = ledger.peak_of(region); peak > 0) mender.mend(region, peak);
    }
  };
  if (plan.shared) return work(team, workspace);
  team.for_each(team.size(), [&](Index /*turn*/, int worker) {
    work(team.at_most(1), workspace + static_cast<std::size_t>(worker) * plan.bytes_for(1));
  });
}

}  // namespace

void mend(const MendPlan& plan, const Operands& operands, FilterFacts facts, const Ledger& ledger,
          const Context& context) {
  const Team team = context.team.at_most(plan.helpers(context.team.size()));
  if (!plan.staged) return plan.direct.plan->run(operands, {context.workspace, team});
  auto* typed = mend_as<float, float>;
  if (plan.part.dtype == DType::float64) {
    typed = plan.problem.dtype == DType::float64 ? mend_as<double, double> : mend_as<float, double>;
  }
  typed(plan, operands, facts, ledger, team, context.workspace);
}

}  // namespace faltung::cpu
