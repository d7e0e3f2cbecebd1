// What an algorithm gives the planner, and what a plan is.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/problem.h"
#include "core/tensor.h"
#include "runtime/team.h"

namespace faltung {

// One way of computing one problem, ready to run. Immutable, so threads can share it.
class Executable {
 public:
  virtual ~Executable() = default;

  // Never shrinks as workers are added.
  virtual std::size_t workspace_bytes(int workers) const = 0;

  // `workspace` holds workspace_bytes(team.size()) bytes and starts on a cache line. The output
  // overlaps nothing. Allocates nothing, never throws, and gives the same bits for every team.
  virtual void run(const Operands& operands, std::byte* workspace, const Team& team) const = 0;
};

// A plan that is priced but not yet built.
struct Candidate {
  std::string detail;
  double cycles = 0;
  double flops = 0;
  std::size_t workspace_bytes = 0;  // With one worker.
  std::function<std::unique_ptr<Executable>()> build;
};

// An algorithm's answer to a problem: its best few candidates, or why it has none. Candidates fit
// the problem's max_workspace if any can; otherwise the one that needs least is offered.
struct Offer {
  std::vector<Candidate> candidates;
  std::string refusal;
};

struct Method {
  Algorithm algorithm;
  Offer (*offer)(const Problem&);
};

}  // namespace faltung
