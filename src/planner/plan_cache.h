// The plan for each recent problem.
#pragma once

#include <memory>

#include "core/algorithm.h"

namespace faltung {

struct Solution {
  Algorithm algorithm;
  double cycles;
  std::unique_ptr<const Executable> executable;
};

// The cheapest plan, from a bounded cache. Plans hold no array's values, so none goes stale.
std::shared_ptr<const Solution> solve(const Problem& problem);

}  // namespace faltung
