// Judges the regions in a ledger, and puts right the outputs that fail.
#pragma once

#include "cpu/guard/mend/mend_plan.h"

namespace faltung::cpu {

// For a plan with lenses.
void mend(const MendPlan& plan, const Operands& operands, const Survey& survey,
          const Ledger& ledger, const Context& context);

// For one without.
inline void sum_directly(const MendPlan& plan, const Operands& operands, const Context& context) {
  plan.direct.plan->run(
      operands, {context.workspace, context.team.at_most(plan.helpers(context.team.size()))});
}

}  // namespace faltung::cpu
