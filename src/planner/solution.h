// A candidate that has been chosen and built.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "planner/ranking.h"

namespace faltung {

struct Timing {
  Algorithm algorithm;
  std::string detail;
  double seconds;
};

struct Solution {
  explicit Solution(const Ranking::Entry& entry)
      : algorithm(entry.candidate.algorithm),
        detail(entry.candidate.detail),
        cycles(entry.candidate.cycles),
        executable(entry.candidate.build()) {}

  // As many of `threads` as the job keeps busy and the workspace has room for.
  int workers(const Problem& problem, int threads) const {
    if (problem.device.kind != Device::Kind::cpu) return 1;
    int count = useful_workers(cycles, threads);
    while (count > 1 && workspace_bytes(count) > problem.max_workspace) --count;
    return count;
  }

  std::size_t workspace_bytes(int workers) const {
    return with_alignment(executable->workspace_bytes(workers));
  }

  Algorithm algorithm;
  std::string detail;
  double cycles;
  std::unique_ptr<const Executable> executable;
  std::vector<Timing> timings;  // Empty unless it was chosen by the clock.
};

}  // namespace faltung
