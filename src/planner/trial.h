// Times plans on made-up data.
#pragma once

#include <span>
#include <vector>

#include "planner/ranking.h"

namespace faltung {

// The least time of each candidate, in seconds, over interleaved rounds. It is infinite for one
// whose output is wrong. Rounds go on for about `seconds` in all, but there are at least two.
std::vector<double> time_candidates(const Problem& problem, std::span<const Ranking::Entry> entries,
                                    int threads, double seconds);

}  // namespace faltung
