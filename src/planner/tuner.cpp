#include "planner/tuner.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "faltung/error.h"
#include "planner/trial.h"
#include "planner/tuning_file.h"
#include "runtime/host.h"
#include "runtime/message.h"

namespace faltung {
namespace {

constexpr double kTrialSeconds = 1;

std::string_view to_string(Packing packing) {
  if (packing == Packing::planar) return "planar";
  return packing == Packing::channels_last ? "channels-last" : "scattered";
}

TuningKey key_of(Problem problem, int threads) {
  const Device device = std::exchange(problem.device, {});
  const bool on_cpu = device.kind == Device::Kind::cpu;
  std::string text = message(problem, ", ", to_string(problem.input_packing), " to ",
                             to_string(problem.output_packing));
  if (problem.separable) text += ", separable";
  if (problem.algorithm != Algorithm::automatic) text += message(", algorithm ", problem.algorithm);
  if (problem.max_workspace != Conv2dOptions().max_workspace) {
    text += message(", max_workspace ", problem.max_workspace);
  }
  return {on_cpu ? message(processor_name(), ", ", cpu::instruction_set())
                 : cuda::device_name(device.index),
          on_cpu ? threads : 1, text};
}

// The model errs less among one method's candidates than between methods.
std::vector<Ranking::Entry> likeliest(const Ranking& ranking) {
  const double least = ranking.entries.front().candidate.cycles;
  std::map<const void*, int> taken;
  std::vector<Ranking::Entry> entries;
  for (const Ranking::Entry& entry : ranking.entries) {
    const int before = taken[entry.source]++;
    if (before < 6 && entry.candidate.cycles <= (before == 0 ? 4 : 1.6) * least)
      entries.push_back(entry);
  }
  return entries;
}

}  // namespace

Solution tune(const Problem& problem, int threads, const std::string& path) {
  const Ranking ranking = rank(problem);
  const TuningKey key = key_of(problem, threads);
  if (const std::optional<Timing> known = find_winner(path, key)) {
    for (const Ranking::Entry& entry : ranking.entries) {
      if (entry.candidate.algorithm != known->algorithm || entry.candidate.detail != known->detail)
        continue;
      Solution solution(entry);
      solution.timings = {*known};
      return solution;
    }
  }

  const std::vector<Ranking::Entry> entries = likeliest(ranking);
  const std::vector<double> seconds = time_candidates(problem, entries, threads, kTrialSeconds);
  const auto winner = std::min_element(seconds.begin(), seconds.end()) - seconds.begin();
  if (std::isinf(seconds[winner])) {
    throw Error(message("every plan that was tried gave a wrong result for ", problem));
  }
  Solution solution(entries[winner]);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    solution.timings.push_back(
        {entries[i].candidate.algorithm, entries[i].candidate.detail, seconds[i]});
  }
  save_winner(path, key, solution.timings[winner]);
  return solution;
}

}  // namespace faltung
