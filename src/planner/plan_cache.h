// The plan for each recent problem.
#pragma once

#include <memory>

#include "planner/solution.h"

namespace faltung {

// The plan that the cost model prefers, from a bounded cache. Plans hold no array's values, so none
// goes stale.
std::shared_ptr<const Solution> solve(const Problem& problem);

// The plan that is fastest on this many threads: from the same cache, the tuning file or the clock.
std::shared_ptr<const Solution> solve_by_clock(const Problem& problem, int threads);

}  // namespace faltung
