// Shares out the blocks of a composition, each of which goes through a stage and a child plan.
#pragma once

#include <algorithm>

#include "compose/compositions.h"

namespace faltung::compose {

class Stages {
 public:
  Stages(const Problem& problem, Index blocks, std::size_t stage_bytes, const Executable& child)
      : blocks_(blocks),
        stage_bytes_(stage_bytes),
        child_(&child),
        rooms_(0, stage_bytes + whole_lines(child.workspace_bytes(1)), problem.max_workspace) {}

  std::size_t workspace_bytes(int workers) const {
    return std::max(rooms_.bytes(std::min<Index>(workers, blocks_)),
                    stage_bytes_ + child_->workspace_bytes(workers));
  }

  // Calls run(block, context), whose workspace holds a stage and then the child's.
  template <class Run>
  void for_each(const Context& context, const Run& run) const {
    // Blocks that are too few to share evenly each get the whole team.
    const Index workers = context.team.size();
    if (blocks_ % workers != 0 && blocks_ < 4 * workers) {
      for (Index block = 0; block < blocks_; ++block) {
        context.team.checkpoint();
        run(block, context);
      }
      return;
    }
    context.team.for_each_apart(blocks_, [&](Index block, int worker) {
      Context own = after(context, rooms_.start(worker), context.prepared);
      own.team = own.team.at_most(1);
      run(block, own);
    });
  }

 private:
  Index blocks_;
  std::size_t stage_bytes_;
  const Executable* child_;
  Rooms rooms_;
};

}  // namespace faltung::compose
