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

// What a run is given to work with.
struct Context {
  std::byte* workspace;  // workspace_bytes(team.size()) bytes, starting on a cache line.
  Team team;
  void* stream = nullptr;  // On CUDA.
  // What prepare() made of these same weights, or null.
  const std::byte* prepared = nullptr;
};

// One way of computing one problem, ready to run. Immutable, so threads can share it.
class Executable {
 public:
  virtual ~Executable() = default;

  // Never shrinks as workers are added.
  virtual std::size_t workspace_bytes(int workers) const = 0;

  // The output overlaps nothing. Allocates nothing, gives the same bits for every team, and throws
  // only if a device fails or the team is interrupted.
  virtual void run(const Operands& operands, const Context& context) const = 0;

  // Work that depends on the weights alone can be done once, into this many bytes that start on a
  // cache line; 0 where that would not pay. Only `operands.weight` is read. Runs need the
  // weights all the same, and give the same bits with the result as without.
  virtual std::size_t prepared_bytes() const { return 0; }
  virtual void prepare(const Operands& /*operands*/, const Context& /*context*/,
                       std::byte* /*prepared*/) const {}
};

// A plan that is priced but not yet built.
struct Candidate {
  std::string detail;  // Tells it from the algorithm's other candidates, in the tuning file too.
  double cycles = 0;
  double flops = 0;
  std::size_t workspace_bytes = 0;  // With one worker.
  std::function<std::unique_ptr<Executable>()> build;
  std::vector<double> work = {};  // The amounts that `cycles` prices, for refitting the model.
  Algorithm algorithm = Algorithm::automatic;  // If so, the method's or the last child's.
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
  Form form = Form::plain;  // A method for another one reads and writes every type itself.

  bool is_for(const Problem& problem) const {
    // So do those on CUDA, where nothing else needs a stage.
    if (problem.device.kind == Device::Kind::cuda) return problem.form == form && !problem.volume;
    if (form == Form::plain) return problem.is_plain();
    return problem.form == form && !problem.volume && !problem.ignores_missing &&
           !problem.staging.masked;
  }
};

}  // namespace faltung
