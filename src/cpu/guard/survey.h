// What the guard knows of the filters. A Filter keeps it.
#pragma once

#include "core/algorithm.h"
#include "core/promise.h"
#include "core/workspace.h"
#include "cpu/guard/tally.h"

namespace faltung::cpu {

struct GroupSize {
  double largest_total;  // Infinite if only a direct sum can serve its filters.
  bool any_whole;
  bool any_tallied;
};

struct Survey {
  Survey(const Problem& problem, std::byte* memory) : Survey(problem, Carver(memory)) {}

  void take(const Problem& problem, const Tally& tally, const Tensor<const void>& weight,
            const Team& team) const;

  // For a problem that has only that group.
  Survey of_group(const Problem& problem, Index group) const {
    Survey own = *this;
    own.groups += group;
    own.filters += group * problem.out_channels;
    own.tallies += group * problem.out_channels;
    return own;
  }

  GroupSize* groups;
  FilterSize* filters;
  TapTally* tallies;
  std::size_t bytes;

 private:
  Survey(const Problem& problem, Carver&& carver)
      : groups(carver.take<GroupSize>(problem.groups)),
        filters(carver.take<FilterSize>(problem.groups * problem.out_channels)),
        tallies(carver.take<TapTally>(problem.groups * problem.out_channels)),
        bytes(carver.used()) {}
};

}  // namespace faltung::cpu
