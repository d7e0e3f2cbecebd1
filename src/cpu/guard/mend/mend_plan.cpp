#include "cpu/guard/mend/mend_plan.h"

#include <algorithm>
#include <initializer_list>

#include "core/dispatch.h"
#include "cpu/methods/methods.h"

namespace faltung::cpu {
namespace {

constexpr Index kLeastSide = 32;  // Smaller regions would be mostly overlap.
constexpr double kCachedBytes = 640 << 10;
constexpr double kMostStagedBytes = 160 << 20;
constexpr double kMostBytesForEachWorker = 16 << 20;
constexpr Index kMostMagnitudeTaps = 1 << 22;

// Near enough, and without overflow.
double staged_bytes(const Problem& problem, Index rows, Index cols) {
  const RegionShape shape(problem, rows, cols);
  const Problem& part = shape.part;
  const double taps = real(part.in_channels) * real(part.rows.kernel) * real(part.cols.kernel);
  const double values =
      (problem.dtype != part.dtype ? taps * real(part.out_channels) : 0) + 2 * taps +
      real(part.rows.input) * real(shape.input_pitch()) * (3 * real(part.in_channels) + 1) +
      3 * real(shape.height()) * real(shape.output_pitch()) * real(part.out_channels);
  return values * static_cast<double>(size_of(part.dtype));
}

// Offsets in a stage have 32 bits.
double room_of(const Problem& problem) {
  return std::min(0x1p33, 0.6 * static_cast<double>(problem.max_workspace));
}

// A region is one worker's, so no stage is started or waited for.
double own_cycles(const Candidate& candidate) {
  double cycles = candidate.cycles;
  for (const Unit unit : {Unit::stage, Unit::tail}) {
    const auto at = static_cast<std::size_t>(unit);
    cycles -= candidate.work.at(at) * prices()[at].cycles;
  }
  return cycles;
}

Tool best_of(std::initializer_list<OfferFunction> offers, const Problem& problem) {
  Candidate best{.detail = "", .cycles = HUGE_VAL, .build = nullptr};
  for (const OfferFunction offer : offers) {
    for (Candidate& candidate : offer(problem).candidates) {
      candidate.cycles = own_cycles(candidate);
      if (candidate.workspace_bytes <= problem.max_workspace && candidate.cycles < best.cycles)
        best = std::move(candidate);
    }
  }
  return {best.build ? best.build() : nullptr, best.cycles};
}

Tool best_direct(const Problem& problem) {
  return best_of({offer_direct, offer_panel_direct, offer_stencil}, problem);
}

// Whole tiles where that is small enough, so that one doubted tile costs one region.
RegionShape choose_regions(const Problem& problem, const Exposure& exposure) {
  Index rows = std::min(Phases(problem.rows).outputs(), round_up(kLeastSide, exposure.rows));
  Index cols = std::min(Phases(problem.cols).outputs(), round_up(kLeastSide, exposure.cols));
  const auto halve = [&](Index least_rows, Index least_cols) {
    const bool tall = rows > least_rows && (rows >= cols || cols <= least_cols);
    if (!tall && cols <= least_cols) return false;
    (tall ? rows : cols) = ceil_div(tall ? rows : cols, 2);
    return true;
  };
  while (staged_bytes(problem, rows, cols) > kMostStagedBytes &&
         halve(4 * problem.rows.kernel, 4 * problem.cols.kernel)) {
  }
  // Mending passes over a region a dozen times. A layer's regions each repeat its work on the taps.
  while (problem.in_channels <= 4 && staged_bytes(problem, rows, cols) > kCachedBytes &&
         halve(5 * problem.rows.kernel, 5 * problem.cols.kernel)) {
  }
  while (staged_bytes(problem, rows, cols) > room_of(problem) &&
         halve(kLeastSide / 2, kLeastSide / 2)) {
  }
  return {problem, rows, cols};
}

// Of the outputs' rms. Noise peaks at about five times its own, and so does a filter's gain.
double roundings_on_noise(const Exposure& exposure, const RegionShape& shape) {
  constexpr double kPeak = 25;
  switch (exposure.sight) {
    case Sight::gains:
      return std::sqrt(exposure.smear.squared(4 * kPeak, 3, kPeak, kPeak * 12));
    case Sight::spreads:
      return std::sqrt(exposure.smear.squared(2 * kPeak, 0, 1, 0));
    default:
      return std::sqrt(exposure.smear.squared(kPeak, 0, kPeak, kPeak * 0.64 * real(shape.taps())));
  }
}

// Each is added only if it fits beside those before it.
void add_tools(MendPlan& plan, OfferFunction offer) {
  const std::size_t limit = plan.problem.max_workspace;
  const auto fits = [&] { return plan.bytes_for(1) <= limit; };
  if (!fits()) return;
  Problem part = plan.shape.part;
  part.max_workspace = limit - plan.bytes_for(1);
  plan.direct = best_direct(part);
  if (!plan.direct.plan) return;
  for (const Width width : {kNarrow, kWide}) {
    if (width == kWide && (part.dtype == DType::float64 || !plan.exposure.mixes())) break;
    if (width == kWide) part.precision = Precision::high;
    plan.transforms.at(width) = best_of({offer}, part);
    if (!fits()) plan.transforms.at(width) = {};
  }
  plan.sums_magnitudes = part.dtype == DType::float64 && plan.exposure.mixes() &&
                         plan.transforms[kNarrow].plan &&
                         plan.shape.taps() <= kMostMagnitudeTaps / part.out_channels;
  plan.sums_magnitudes = plan.sums_magnitudes && fits();
}

}  // namespace

Tool best_unmixed(const Problem& problem) {
  return best_of({offer_direct, offer_panel_direct, offer_strip_direct, offer_rolling_direct,
                  offer_stencil, guarded<offer_separable, Doubts::non_finite_values>},
                 problem);
}

std::size_t MendPlan::bytes_for(int helpers) const {
  if (!lenses) return direct.plan->workspace_bytes(helpers);
  const int crew = shared ? helpers : 1;
  std::size_t most = 0;
  for (const Tool* tool : {&direct, &transforms[kNarrow], &transforms[kWide]})
    most = std::max(most, tool->plan ? tool->plan->workspace_bytes(crew) : 0);
  const std::size_t own = with_real_type(shape.part.dtype, [&]<class T>(T) {
    return MendBuffers<T>(*this, *lenses, crew, Carver()).bytes;
  });
  const auto each = own + static_cast<std::size_t>(round_up(static_cast<Index>(most), kCacheLine));
  return Rooms(0, each, problem.max_workspace).bytes(helpers / crew);
}

int MendPlan::helpers(int workers) const {
  if (lenses && !shared) workers = static_cast<int>(std::clamp<Index>(shape.count, 1, workers));
  while (workers > 1 && bytes_for(workers) > problem.max_workspace) --workers;
  return workers;
}

bool has_room_to_mend(const Problem& problem) {
  return staged_bytes(problem, kLeastSide / 2, kLeastSide / 2) <= room_of(problem);
}

MendPlan plan_mending(const Problem& problem, OfferFunction offer, const Exposure& exposure,
                      double cycles) {
  MendPlan plan{problem, exposure, choose_regions(problem, exposure)};
  const RegionShape& shape = plan.shape;
  const auto equip = [&] {
    const double vectors = real(shape.count) * real(problem.out_channels) *
                           real(shape.output_plane()) / real(shape.lanes);
    // Real data has bright spots, so even float64 should not expect to need next to nothing.
    const double least =
        std::max(0.02, roundings_on_noise(exposure, shape) * Arithmetic(shape.part.dtype).rounding /
                           tolerance_of(problem)) *
        std::sqrt(real(shape.taps()));
    plan.lenses = lenses_for(problem, shape, least, cycles / vectors);
    // With many channels, tallying the taps costs more than vouching for the outputs.
    if (exposure.mixes() && !(exposure.vouches && problem.in_channels > 128))
      plan.tally = Tally(problem, shape.lanes, least);
    add_tools(plan, offer);
  };
  if (staged_bytes(problem, shape.height(), shape.width()) <= room_of(problem)) equip();
  // A huge kernel's direct sum is ruinous, so its regions make room for a transform.
  for (int left = 2; left > 0 && plan.lenses && !plan.transforms[kNarrow].plan &&
                     shape.height() >= 16 * kLeastSide;
       --left) {
    plan = {problem, exposure, {problem, ceil_div(shape.height(), 2), shape.width()}};
    equip();
  }
  if (plan.lenses && plan.direct.plan) {
    std::ranges::for_each(*plan.lenses, list_offsets);
    plan.shared =
        shape.count == 1 || static_cast<double>(plan.bytes_for(1)) > kMostBytesForEachWorker;
    return plan;
  }
  plan.lenses.reset();
  plan.direct = best_direct(problem);
  // The planner then finds the whole plan too large.
  if (!plan.direct.plan) plan.direct.plan = offer_direct(problem).candidates.front().build();
  return plan;
}

}  // namespace faltung::cpu
