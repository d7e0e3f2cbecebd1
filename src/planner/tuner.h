// Chooses a plan by the clock.
#pragma once

#include <string>

#include "planner/solution.h"

namespace faltung {

// The plan that the tuning file at `path` names. If it names none that is still on offer, this
// times the likeliest candidates and adds the winner to it.
Solution tune(const Problem& problem, int threads, const std::string& path);

}  // namespace faltung
