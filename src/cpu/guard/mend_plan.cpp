// Chooses the regions that are mended, and plans for one of them.
#include <algorithm>
#include <initializer_list>

#include "cpu/cost/cost.h"
#include "cpu/guard/mend.h"
#include "cpu/methods/methods.h"

namespace faltung::cpu {
namespace {

constexpr Index kLeastSide = 32;  // Smaller regions would be mostly overlap.
constexpr double kMostStagedBytes = 192 << 20;
constexpr double kMostBytesForEachWorker = 16 << 20;

Axis part_axis(Axis axis, Index outputs) {
  axis.input = (outputs - 1) * axis.stride + axis.window();
  axis.pad_before = axis.pad_after = 0;
  return axis;
}

Problem region_problem(Problem problem, Index rows, Index cols) {
  problem.dtype = problem.compute_type();
  problem.precision = Precision::fast;
  problem.batch = problem.groups = 1;
  problem.rows = part_axis(problem.rows, rows);
  problem.cols = part_axis(problem.cols, cols);
  problem.border = Border::zeros;
  problem.input_packing = problem.output_packing = Packing::planar;
  return problem;
}

// Near enough, and without overflow.
double staged_bytes(const Problem& part, bool widened) {
  const auto scalar = static_cast<double>(size_of(part.dtype));
  const Index weights = part.out_channels * part.in_channels * part.rows.kernel * part.cols.kernel;
  return (widened ? scalar * real(weights) : 0) +
         2 * real(part.rows.input) * real(part.cols.input) * (scalar * real(part.in_channels) + 2) +
         2 * real(part.rows.output() * part.cols.output()) * scalar * real(part.out_channels) +
         sizeof(Index) * kMostOutliers + 10 * kCacheLine;
}

MendPlan::Tool best_of(std::initializer_list<OfferFunction> offers, const Problem& problem) {
  Candidate best{.detail = "", .cycles = HUGE_VAL, .build = nullptr};
  for (const OfferFunction offer : offers) {
    for (Candidate& candidate : offer(problem).candidates) {
      if (candidate.workspace_bytes <= problem.max_workspace && candidate.cycles < best.cycles) {
        best = std::move(candidate);
      }
    }
  }
  return {best.build ? best.build() : nullptr, best.cycles};
}

MendPlan::Tool best_direct(const Problem& problem) {
  return best_of({offer_direct, offer_panel_direct, offer_stencil}, problem);
}

}  // namespace

std::size_t MendPlan::bytes_for(int helpers) const {
  if (!staged) return direct.plan->workspace_bytes(helpers);
  Carver carver;
  MendBuffers<std::byte>(*this, carver);
  const int crew = shared ? helpers : 1;
  carver.take<std::byte>(static_cast<Index>(std::max(
      direct.plan->workspace_bytes(crew), layer.plan ? layer.plan->workspace_bytes(crew) : 0)));
  return carver.used() * static_cast<std::size_t>(helpers / crew);
}

int MendPlan::helpers(int workers) const {
  if (staged && !shared) workers = static_cast<int>(std::clamp<Index>(regions.count, 1, workers));
  while (workers > 1 && bytes_for(workers) > problem.max_workspace) --workers;
  return workers;
}

MendPlan plan_mending(const Problem& problem, OfferFunction offer, const Exposure& exposure) {
  // Whole tiles, so that one doubted tile costs one region.
  Index rows = std::min(problem.rows.output(), round_up(kLeastSide, exposure.rows));
  Index cols = std::min(problem.cols.output(), round_up(kLeastSide, exposure.cols));
  const double room = static_cast<double>(problem.max_workspace) / 2;
  const auto bytes = [&] {
    return staged_bytes(region_problem(problem, rows, cols),
                        problem.dtype != problem.compute_type());
  };
  const auto halve = [&](Index least_rows, Index least_cols) {
    const bool tall = rows > least_rows && (rows >= cols || cols <= least_cols);
    if (!tall && cols <= least_cols) return false;
    (tall ? rows : cols) = ceil_div(tall ? rows : cols, 2);
    return true;
  };
  while (bytes() > kMostStagedBytes && halve(4 * problem.rows.kernel, 4 * problem.cols.kernel)) {
  }
  while (bytes() > room && halve(kLeastSide / 2, kLeastSide / 2)) {
  }

  MendPlan plan{problem, exposure, {problem, rows, cols}, region_problem(problem, rows, cols)};
  if (bytes() <= room) {
    plan.part.max_workspace -= static_cast<std::size_t>(bytes());
    plan.direct = best_direct(plan.part);
  }
  if (!plan.direct.plan) {
    plan.staged = false;
    plan.direct = best_direct(problem);
    // The planner then finds the whole plan too large.
    if (!plan.direct.plan) plan.direct.plan = offer_direct(problem).candidates.front().build();
    return plan;
  }
  plan.layer = best_of({offer}, plan.part);
  if (plan.bytes_for(1) > problem.max_workspace) plan.layer = {};
  if (plan.layer.plan) {
    const Exposure own = dynamic_cast<const Watchable&>(*plan.layer.plan).exposure();
    plan.exposure.smear.even = std::max(exposure.smear.even, own.smear.even);
    plan.exposure.points = std::max(exposure.points, own.points);
  }
  plan.shared =
      plan.regions.count == 1 || static_cast<double>(plan.bytes_for(1)) > kMostBytesForEachWorker;
  return plan;
}

}  // namespace faltung::cpu
