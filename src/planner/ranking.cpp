#include "planner/ranking.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "faltung/error.h"
#include "runtime/message.h"

namespace faltung {
namespace {

// Why an algorithm's methods have no entry.
struct Obstacle {
  std::string reason;
  std::size_t least_bytes = std::numeric_limits<std::size_t>::max();
  bool served = false;
};

void collect(const Method& method, const Problem& problem, Ranking& ranking, Obstacle& obstacle) {
  Problem trimmed = problem;
  trimmed.max_workspace -= std::min(problem.max_workspace, kAlignmentSlack);
  Offer offer = method.offer(trimmed);
  if (obstacle.reason.empty()) obstacle.reason = offer.refusal;
  for (Candidate& candidate : offer.candidates) {
    const std::size_t bytes = candidate.workspace_bytes = with_alignment(candidate.workspace_bytes);
    if (bytes <= problem.max_workspace) {
      ranking.entries.push_back({method.algorithm, std::move(candidate), &method});
      obstacle.served = true;
    } else if (bytes < obstacle.least_bytes) {
      obstacle.least_bytes = bytes;
      obstacle.reason = message("it needs ", bytes, " bytes of workspace but max_workspace is ",
                                problem.max_workspace);
    }
  }
}

}  // namespace

Ranking rank(const Problem& problem) {
  Ranking ranking;
  std::map<Algorithm, Obstacle> obstacles;
  const bool on_cpu = problem.device.kind == Device::Kind::cpu;
  for (const Method& method : on_cpu ? cpu::methods() : cuda::methods()) {
    if (problem.algorithm == Algorithm::automatic || problem.algorithm == method.algorithm) {
      collect(method, problem, ranking, obstacles[method.algorithm]);
    }
  }
  for (const auto& [algorithm, obstacle] : obstacles) {
    if (!obstacle.served) ranking.refusals.push_back({algorithm, obstacle.reason});
  }
  if (ranking.entries.empty()) {
    if (ranking.refusals.empty()) {
      ranking.refusals.push_back({problem.algorithm, "it is for the CPU only"});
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
