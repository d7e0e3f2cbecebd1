#include "planner/ranking.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "compose/compositions.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "faltung/error.h"
#include "runtime/message.h"

namespace faltung {
namespace {

constexpr Composition kCompositions[] = {
#define FALTUNG_COMPOSITION(name) compose::name,
#include "compose/compositions.inc"
#undef FALTUNG_COMPOSITION
};

// Why an algorithm's methods have no entry.
struct Obstacle {
  std::string reason;
  std::size_t least_bytes = std::numeric_limits<std::size_t>::max();
  bool served = false;
};

void collect(const Method& method, const Problem& problem, Ranking& ranking, Obstacle& obstacle) {
  Offer offer = method.offer(compose::with_less_room(problem, kAlignmentSlack));
  if (obstacle.reason.empty()) obstacle.reason = offer.refusal;
  for (Candidate& candidate : offer.candidates) {
    const std::size_t bytes = candidate.workspace_bytes = with_alignment(candidate.workspace_bytes);
    if (bytes <= problem.max_workspace) {
      candidate.algorithm = method.algorithm;
      ranking.entries.push_back({std::move(candidate), &method});
      obstacle.served = true;
    } else if (bytes < obstacle.least_bytes) {
      obstacle.least_bytes = bytes;
      obstacle.reason = message("it needs ", bytes, " bytes of workspace but max_workspace is ",
                                problem.max_workspace);
    }
  }
}

void ask_methods(const Problem& problem, Ranking& ranking) {
  std::map<Algorithm, Obstacle> obstacles;
  const bool on_cpu = problem.device.kind == Device::Kind::cpu;
  for (const Method& method : on_cpu ? cpu::methods() : cuda::methods()) {
    if (method.is_for(problem) &&
        (problem.algorithm == Algorithm::automatic || problem.algorithm == method.algorithm)) {
      collect(method, problem, ranking, obstacles[method.algorithm]);
    }
  }
  for (const auto& [algorithm, obstacle] : obstacles) {
    if (!obstacle.served) ranking.refusals.push_back({algorithm, obstacle.reason});
  }
}

// May have no entries. `askers` has a bit for each composition that this problem descends from.
Ranking ask_all(const Problem& problem, unsigned askers = 0) {
  Ranking ranking;
  ask_methods(problem, ranking);
  for (const Composition& offer : kCompositions) {
    const unsigned bit = 1U << (&offer - kCompositions);
    if ((askers & bit) != 0) continue;
    Algorithm inherited = Algorithm::direct;
    const Subplanner plan = [&](const Problem& child) -> std::optional<Candidate> {
      Ranking own = ask_all(child, askers | bit);
      if (own.entries.empty()) return std::nullopt;
      inherited = own.entries.front().candidate.algorithm;
      return std::move(own.entries.front().candidate);
    };
    for (Candidate& candidate : offer(compose::with_less_room(problem, kAlignmentSlack), plan)) {
      candidate.workspace_bytes = with_alignment(candidate.workspace_bytes);
      if (candidate.algorithm == Algorithm::automatic) candidate.algorithm = inherited;
      if (candidate.workspace_bytes <= problem.max_workspace)
        ranking.entries.push_back({std::move(candidate), static_cast<const void*>(&offer)});
    }
  }
  std::stable_sort(
      ranking.entries.begin(), ranking.entries.end(),
      [](const auto& a, const auto& b) { return a.candidate.cycles < b.candidate.cycles; });
  return ranking;
}

// Where no method has given one.
std::string reason_against(const Problem& problem) {
  if (problem.is_plain()) return "it is for the CPU only";
  if (problem.form == Form::plain) {
    Problem plain = problem;
    plain.volume = false;
    plain.in_channels *= std::exchange(plain.depth, {}).kernel;
    plain.staging = {};
    plain.skip_zero_taps = plain.ignores_missing = false;
    const Ranking ranking = ask_all(plain);
    if (ranking.entries.empty() && !ranking.refusals.empty())
      return ranking.refusals.front().reason;
  }
  return message("it has no plan for the parts within max_workspace, which is ",
                 problem.max_workspace);
}

}  // namespace

Ranking rank(const Problem& problem) {
  Ranking ranking = ask_all(problem);
  if (ranking.entries.empty()) {
    if (ranking.refusals.empty())
      ranking.refusals.push_back({problem.algorithm, reason_against(problem)});
    const Explanation::Refusal& first = ranking.refusals.front();
    if (problem.algorithm == Algorithm::automatic) {
      throw ValueError(
          message("no algorithm can serve ", problem, ", not even the direct sum: ", first.reason));
    }
    throw ValueError(
        message("algorithm \"", first.algorithm, "\" cannot serve ", problem, ": ", first.reason));
  }
  return ranking;
}

}  // namespace faltung
