// An attempt is a transform of a region's fainter inputs, after which each output is judged: it
// passes if its sum of magnitudes S is at least the error over t. The algorithm's own run is the
// first. Outputs that have not passed are open.
#pragma once

#include "cpu/guard/mend/lone_summer.h"

namespace faltung::cpu {

template <class T>
struct Attempt {
  Width width = kNarrow;
  T limit = std::numeric_limits<T>::infinity();  // Inputs from here on are left out,
  bool outliers = false;                         // or else added directly.
  T scale = 1;             // Brings the others away from the ends of the range.
  Level high = kNanLevel;  // The highest window that it serves.
  Index windows = 0;
  double cycles = HUGE_VAL;
};

template <class Stored, class T>
class Attempts {
 public:
  // In `open`, for a filter whose outputs stay as the algorithm left them.
  static constexpr Index kTrusted = -1;

  Attempts(const MendPlan& plan, const Operands& operands, const Survey& survey,
           const Lenses& lenses, const MendBuffers<T>& buffers, const Team& team)
      : region(plan, operands, survey, buffers, team),
        summer(plan, region, buffers, team),
        judge(plan.problem, plan.shape, lenses, operands, buffers.judge, team),
        plan_(plan),
        survey_(survey),
        buffers_(buffers),
        team_(team),
        doubts_(buffers.doubts, plan.problem.out_channels),
        tolerance_(tolerance_of(plan.problem)) {}

  void aim(const Tile& tile, Index group) {
    region.aim(tile, group);
    judge.aim(tile, group, 1);
    whole_ = survey_.groups[group].any_whole && region.has_whole_inputs();
    summer.reset(whole_ ? 0 : tolerance_ / 4);
    std::fill_n(buffers_.open, doubts_.size(), 1);
  }

  // Whether the same region of several images passes at a glance, which small planes mostly do.
  bool pass_together(const Tile& tile, Index group, const Ledger& ledger, Range numbers) {
    if (survey_.groups[group].any_whole) return false;
    aim(tile, group);
    judge.aim(tile, group, numbers.count);
    if (!set_doubts(ledger, numbers, plan_.exposure, 1, true)) return false;
    judge.screen(doubts_, 1);
    return std::ranges::all_of(doubts_, [](const Doubt<T>& doubt) { return doubt.left == 0; });
  }

  // Judges the algorithm's own run, without staging the region. False if it is of no use.
  bool judge_first(const Ledger& ledger, Index number) {
    if (!set_doubts(ledger, {number, 1}, plan_.exposure, 1, true)) return false;
    judge.screen(doubts_, 1);
    bool negative = false;
    first_peak = 0;
    for_each_doubt([&](Index out, Doubt<T>& doubt) {
      negative = negative || ledger.of(number, out).negative;
      first_peak = std::max(first_peak, ledger.of(number, out).peak);
      region.fetch_outputs(out);
      const T bias = region.bias(out);
      const T near = doubt.least + 4 * static_cast<T>(kStored.rounding) * std::abs(bias);
      doubt.left = region.over_outputs([&](Range some) {
        return kernels_.doubt_all(of(buffers_.sums, out, some), of(buffers_.needs, out, some),
                                  some.count, bias, near, doubt.least);
      });
    });
    if (may_cancel(negative)) judge.refine(doubts_, region.outputs(buffers_.needs), 1);
    for (Index out = 0; out < filters(); ++out)
      buffers_.open[out] = doubts_[out].left == 0 ? kTrusted : doubts_[out].left;
    return true;
  }

  // Settles the windows that are all zeros or not finite, and takes what passed in the first run.
  void open_results(bool kept) {
    for_each_open([&](Index out) {
      const T bias = region.bias(out);
      buffers_.open[out] = region.over_outputs([&](Range some) {
        return kernels_.open(region.levels() + some.first, of(buffers_.results, out, some),
                             some.count, bias);
      });
    });
    biased_ = kept;
    if (kept) merge({});
  }

  // False if it is of no use.
  bool run(const Attempt<T>& attempt) {
    const Ledger ledger =
        region.transform(attempt.width, region.sift(attempt.limit, attempt.scale));
    biased_ = false;
    const Exposure exposure = plan_.transforms.at(attempt.width).watchable().exposure();
    if (!set_doubts(ledger, {0, 1}, exposure, attempt.scale, false)) return false;
    for_each_open([&](Index out) {
      if (attempt.outliers) summer.scatter(out, attempt.limit, kMost, buffers_.sums);
    });
    judge.screen(doubts_, attempt.scale);
    for_each_doubt([&](Index out, Doubt<T>& doubt) {
      doubt.left = region.over_outputs([&](Range some) {
        return kernels_.doubt_open(of(buffers_.sums, out, some), of(buffers_.results, out, some),
                                   region.levels() + some.first, of(buffers_.needs, out, some),
                                   some.count, attempt.high, doubt.least);
      });
    });
    if (may_cancel(region.has_negatives()))
      judge.refine(doubts_, region.outputs(buffers_.needs), attempt.scale);
    merge(attempt);
    return true;
  }

  // Judges the last attempt again, by S itself. The lenses miss an S that is spread very thinly.
  void judge_closely(const Attempt<T>& attempt) {
    constexpr double kRoundings =
        4096;  // Of the largest sum that there can be. Far over any Smear.
    const double largest =
        least_of<T>(std::min<int>(region.brightest_input() + 1, level_of(attempt.limit))) *
        attempt.scale;
    const Exposure exposure = plan_.transforms[kNarrow].watchable().exposure();
    if (!(largest <= exposure.ceiling(survey_.groups[region.group()]))) return;
    region.transform_magnitudes(attempt.limit, attempt.scale);
    for_each_doubt([&](Index out, Doubt<T>& doubt) {
      const FilterSize& size = size_of(out);
      const auto slack =
          static_cast<T>(kOwn.error(0, size) + kRoundings * kOwn.rounding * largest *
                                                   std::max(size.total, kOwn.tiny * 0x1p40));
      doubt.left = region.over_outputs([&](Range some) {
        return kernels_.clear_reached(of(buffers_.magnitudes, out, some),
                                      of(buffers_.needs, out, some), some.count, slack);
      });
    });
    merge(attempt);
  }

  // For an input that is finite and mostly zeros. It needs no levels.
  void scatter_all() {
    for_each_open([&](Index out) {
      T* const results = of(buffers_.results, out, {});
      std::fill_n(results, plan_.shape.output_plane(), T{0});
      summer.scatter(out, std::numeric_limits<T>::denorm_min(), kMost, buffers_.results);
      const T bias = region.bias(out);
      for (Index at = 0; bias != 0 && at < plan_.shape.output_plane(); ++at) results[at] += bias;
    });
  }

  // Otherwise S is the magnitude of the sum, and no lens can add to that.
  bool may_cancel(bool negative_inputs) const {
    bool mixed = negative_inputs;
    for_each_doubt(
        [&](Index out, const Doubt<T>& /*doubt*/) { mixed = mixed || size_of(out).mixed; });
    return mixed;
  }

  Index open() const {
    Index all = 0;
    for_each_open([&](Index out) { all += buffers_.open[out]; });
    return all;
  }
  Index open_filters() const {
    Index all = 0;
    for_each_open([&](Index /*out*/) { ++all; });
    return all;
  }

  StagedRegion<Stored, T> region;
  LoneSummer<Stored, T> summer;
  Judge<Stored, T> judge;
  double first_peak = 0;  // The largest input that the first run mixed into open outputs.

 private:
  static constexpr Arithmetic kStored{dtype_of<Stored>()};
  static constexpr Arithmetic kOwn{dtype_of<T>()};
  static constexpr T kMost = std::numeric_limits<T>::max();

  Index filters() const { return static_cast<Index>(doubts_.size()); }
  const FilterSize& size_of(Index out) const {
    return survey_.filters[region.group() * filters() + out];
  }
  T* of(T* planes, Index out, Range some) const {
    return planes + out * plan_.shape.output_plane() + some.first;
  }

  template <class Visit>
  void for_each_open(const Visit& visit) const {
    for (Index out = 0; out < filters(); ++out) {
      if (buffers_.open[out] > 0) visit(out);
    }
  }
  template <class Visit>
  void for_each_doubt(const Visit& visit) const {
    for (Index out = 0; out < filters(); ++out) {
      if (doubts_[out].left > 0) visit(out, doubts_[out]);
    }
  }

  // Also rounds whole sums, where that makes them exact. The first run's are in the user's array.
  bool set_doubts(const Ledger& ledger, Range regions, const Exposure& exposure, T scale,
                  bool first) {
    const Arithmetic& held = first ? kStored : kOwn;
    std::ranges::fill(doubts_, Doubt<T>{0, 0});
    bool usable = true;
    for_each_open([&](Index out) {
      double over_norm = 0;
      for (Index at = regions.first; at < regions.end(); ++at)
        over_norm = std::max(over_norm, ledger.of(at, out).error);
      if (over_norm == 0 && scale >= 1) return;
      const FilterSize& size = size_of(out);
      const double dropped = double{floor_for(scale)} * scale * size.total;
      const double error = size.total == 0 ? 0 : held.error(over_norm, size) + dropped;
      // With more, the error alone could make an output overflow.
      usable = usable && std::isfinite(over_norm) && error <= held.huge * held.rounding;
      if (!usable || error == 0) return;
      double least = error / tolerance_;
      const T bias = first ? region.bias(out) : 0;
      if (whole_ && size.whole && bias == std::trunc(bias)) {
        const double largest = error / exposure.smear.peak / Arithmetic(exposure.sums).rounding;
        if (scale == 1 && rounds_to_truth(error, largest, bias, held.rounding))
          return first ? region.round_outputs(out) : round_sums(out);
        least = std::max(least, kOwn.inexact() * scale);
      }
      doubts_[out].least = static_cast<T>(least);
    });
    return usable;
  }

  void round_sums(Index out) const {
    region.over_outputs([&](Range some) {
      scan_.round(of(buffers_.sums, out, some), 1, some.count);
      return 0;
    });
  }

  void merge(const Attempt<T>& attempt) {
    const T most = attempt.scale < 1 ? kMost * attempt.scale : kMost;
    for_each_open([&](Index out) {
      const Merge<T> how{attempt.high, 1 / attempt.scale, biased_ ? T{-0.0} : region.bias(out),
                         most, attempt.scale < 1 ? static_cast<T>(2 * tolerance_ * most) : 0};
      buffers_.open[out] = region.over_outputs([&](Range some) {
        return kernels_.merge(of(buffers_.sums, out, some),
                              doubts_[out].left == 0 ? nullptr : of(buffers_.needs, out, some),
                              region.levels() + some.first, of(buffers_.results, out, some),
                              some.count, how);
      });
    });
  }

  const MendPlan& plan_;
  Survey survey_;
  const MendBuffers<T>& buffers_;
  Team team_;
  std::span<Doubt<T>> doubts_;
  double tolerance_;
  bool whole_ = false;   // The region's inputs.
  bool biased_ = false;  // Whether `sums` have the bias in them.
  LevelKernels<T> kernels_ = level_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
};

}  // namespace faltung::cpu
