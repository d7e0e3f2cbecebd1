// Asks every method and composition for its candidates, and orders them by the cost model.
#pragma once

#include <vector>

#include "core/algorithm.h"
#include "faltung/plan.h"

namespace faltung {

struct Ranking {
  struct Entry {
    Candidate candidate;
    const void* source;  // Tells one method or composition from another.
  };

  std::vector<Entry> entries;  // Cheapest first, never empty, and all within max_workspace.
  std::vector<Explanation::Refusal> refusals;  // One for each algorithm that has no entry.
};

// Throws ValueError, saying why, if the algorithm that the problem asks for cannot serve it.
Ranking rank(const Problem& problem);

// Bytes that a workspace needs beyond an executable's own, to start it on a cache line.
inline constexpr std::size_t kAlignmentSlack = 63;

constexpr std::size_t with_alignment(std::size_t bytes) {
  return bytes == 0 ? 0 : bytes + kAlignmentSlack;
}

}  // namespace faltung
