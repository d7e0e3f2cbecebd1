// Prices a schedule's choices.
#pragma once

#include <algorithm>
#include <vector>

#include "core/problem.h"
#include "core/tensor.h"
#include "cuda/schedules/model.h"

namespace faltung::cuda {

template <class Schedule>
struct Priced {
  Schedule schedule;
  Tally tally;
};

// Those that fit the workspace, fastest first; failing that, the one that needs least.
template <class Schedule>
std::vector<Priced<Schedule>> ranked(const Problem& problem) {
  const std::vector<Schedule> choices = Schedule::choices(problem);
  std::vector<Priced<Schedule>> all;
  for (const Schedule& schedule : choices) {
    if (schedule.workspace_bytes() > problem.max_workspace) continue;
    Tally tally;
    schedule.enqueue(Operands(), nullptr, tally);
    all.push_back({schedule, tally});
  }
  if (all.empty() && !choices.empty()) {
    const auto by_size = [](const auto& a, const auto& b) {
      return a.workspace_bytes() < b.workspace_bytes();
    };
    all.push_back({*std::min_element(choices.begin(), choices.end(), by_size), {}});
  }
  std::stable_sort(all.begin(), all.end(),
                   [](const auto& a, const auto& b) { return a.tally.seconds < b.tally.seconds; });
  return all;
}

}  // namespace faltung::cuda
