#include "cpu/guard/survey.h"

#include <cmath>

#include "core/dispatch.h"
#include "core/rank_one.h"
#include "cpu/cost/cost.h"
#include "cpu/io/runs.h"
#include "cpu/kernels/guard/scan.h"

namespace faltung::cpu {
namespace {

template <class Stored>
FilterSize measure(const Problem& problem, const ScanKernels<Stored>& kernels, const Runs& runs,
                   Planes<const Stored> filter) {
  Moments moments;
  bool whole = true;
  runs.for_each({0, runs.count()}, [&](Index at, Index step, Index count) {
    kernels.add_moments(filter.data + at, step, count, moments);
    whole = whole && kernels.all_whole(filter.data + at, step, count);
  });
  for (Index channel = 0;
       problem.algorithm == Algorithm::separable && channel < problem.in_channels; ++channel) {
    if (!factors_match_each_tap(filter.at(channel), problem.rows.kernel, problem.cols.kernel,
                                tolerance_of(problem)))
      return {HUGE_VAL, HUGE_VAL, HUGE_VAL, true, false};
  }
  const double repeats =
      real(problem.in_channels * problem.rows.kernel * problem.cols.kernel) / real(runs.count());
  const double total = moments.total * repeats;
  return {total,
          moments.squares_hold() ? std::sqrt(moments.squares * repeats)
                                 : std::sqrt(total) * std::sqrt(moments.largest),
          moments.largest, std::abs(moments.sum) < 0.9 * moments.total, whole};
}

}  // namespace

void Survey::take(const Problem& problem, const Tally& tally, const Tensor<const void>& weight,
                  const Team& team) const {
  constexpr Index kTaskTaps = 1 << 15;
  const Runs runs({problem.in_channels, problem.rows.kernel, problem.cols.kernel}, weight.stride);
  const Index count = problem.groups * problem.out_channels;
  const Index together = ceil_div(kTaskTaps, runs.count() + 256);
  with_real_type(problem.dtype, [&]<class Stored>(Stored) {
    const ScanKernels<Stored> kernels = scan_kernels<Stored>();
    team.for_each(ceil_div(count, together), [&](Index task, int /*worker*/) {
      const Range some = part_of(count, together, task);
      for (Index filter = some.first; filter < some.end(); ++filter) {
        filters[filter] = measure(problem, kernels, runs, weight.as<const Stored>().item(filter));
        tallies[filter] = tally.of_taps(weight, filter, filters[filter]);
      }
    });
  });
  for (Index group = 0; group < problem.groups; ++group) {
    GroupSize& all = groups[group] = {0, false, false};
    for (Index at = group * problem.out_channels; at < (group + 1) * problem.out_channels; ++at) {
      const FilterSize& filter = filters[at];
      all.any_tallied = all.any_tallied || tallies[at].clip > 0;
      all.largest_total =
          std::isnan(filter.total) ? HUGE_VAL : std::max(all.largest_total, filter.total);
      all.any_whole = all.any_whole || (filter.whole && filter.total > 0);
    }
  }
}

}  // namespace faltung::cpu
