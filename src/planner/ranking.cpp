#include "planner/ranking.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "faltung/error.h"
#include "runtime/message.h"

namespace faltung {
namespace {

void collect(const Method& method, const Problem& problem, Ranking& ranking) {
  Problem trimmed = problem;
  trimmed.max_workspace -= std::min(problem.max_workspace, kAlignmentSlack);
  Offer offer = method.offer(trimmed);

  std::size_t least = std::numeric_limits<std::size_t>::max();
  for (Candidate& candidate : offer.candidates) {
    candidate.workspace_bytes = with_alignment(candidate.workspace_bytes);
    least = std::min(least, candidate.workspace_bytes);
    if (candidate.workspace_bytes <= problem.max_workspace) {
      ranking.entries.push_back({method.algorithm, std::move(candidate)});
    }
  }
  if (offer.candidates.empty()) {
    ranking.refusals.push_back({method.algorithm, offer.refusal});
  } else if (least > problem.max_workspace) {
    ranking.refusals.push_back(
        {method.algorithm, message("it needs ", least, " bytes of workspace but max_workspace is ",
                                   problem.max_workspace)});
  }
}

}  // namespace

Ranking rank(const Problem& problem) {
  Ranking ranking;
  const bool on_cpu = problem.device.kind == Device::Kind::cpu;
  for (const Method& method : on_cpu ? cpu::methods() : cuda::methods()) {
    if (problem.algorithm == Algorithm::automatic || problem.algorithm == method.algorithm) {
      collect(method, problem, ranking);
    }
  }
  if (ranking.entries.empty()) {
    if (ranking.refusals.empty()) {
      ranking.refusals.push_back({problem.algorithm, "this version does not have it"});
    }
    const Explanation::Refusal& first = ranking.refusals.front();
    if (problem.algorithm == Algorithm::automatic) {
      throw ValueError(message("conv2d: no algorithm can serve ", problem,
                               ", not even the direct sum: ", first.reason));
    }
    throw ValueError(message("conv2d: algorithm \"", first.algorithm, "\" cannot serve ", problem,
                             ": ", first.reason));
  }
  std::stable_sort(
      ranking.entries.begin(), ranking.entries.end(),
      [](const auto& a, const auto& b) { return a.candidate.cycles < b.candidate.cycles; });
  return ranking;
}

}  // namespace faltung
