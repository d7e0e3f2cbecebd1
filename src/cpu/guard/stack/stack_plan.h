// The tools of a stack's guard, and its memory.
#pragma once

#include <optional>

#include "cpu/guard/mend/mend_plan.h"
#include "cpu/guard/stack/census.h"
#include "cpu/guard/stack/copies.h"
#include "cpu/guard/stack/scatter.h"

namespace faltung::cpu {

// What lasts through a run. The tools take turns in the rest of the workspace.
template <class Stored>
struct StackFiles {
  StackFiles(const Problem& problem, bool with_copies, Carver&& carver)
      : survey(carver.take<std::byte>(static_cast<Index>(Survey(problem, nullptr).bytes))),
        entries(Ledger::entries_for(problem)),
        ledgers(carver.take<Ledger::Entry>(2 * entries)),
        taps(carver.take<StackTaps<Stored>>(problem.out_channels)),
        tallies(carver.take<TapTally>(problem.out_channels * problem.in_channels)),
        census(problem, carver) {
    if (with_copies) copies.emplace(problem, carver);
    if (with_copies && sizeof(Stored) == sizeof(double)) bright.emplace(problem, carver);
    bytes = carver.used();
  }

  std::byte* survey;
  Index entries;
  Ledger::Entry* ledgers;  // Two of them.
  StackTaps<Stored>* taps;
  TapTally* tallies;
  StackCensus census;
  std::optional<StackCopies<Stored>> copies;
  std::optional<StackCensus> bright;  // Of the inputs that a transform leaves out.
  std::size_t bytes = 0;
};

struct StackPlan {
  // As many of the workers as a tool has room for, or none.
  template <class Bytes>
  int fitting(int workers, const Bytes& bytes_for) const {
    while (workers > 0 && bytes_for(workers) > room) --workers;
    return workers;
  }

  Problem problem;
  bool with_copies;
  std::size_t own_bytes;
  std::size_t room;  // For the tools.
  Tool narrow;
  MendPlan mending;
  Tool wide;
  Tool direct;
  StackScatter scatter;
};

}  // namespace faltung::cpu
