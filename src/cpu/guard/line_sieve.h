// Judges long signals where they lie, before the mending stages any of their long windows.
//
// A few patches of inputs vouch for hundreds of outputs at a time. The others pass by their own
// magnitude, or add up the magnitudes of their terms until those are enough. One that runs out of
// terms has its direct sum by then, as at the rim of a full convolution.
#pragma once

#include "cpu/guard/mend/mend_plan.h"

namespace faltung::cpu {

bool suits_line_sieve(const Problem& problem);

// Acquits the regions that it settles within about so many cycles in all.
void sieve_lines(const MendPlan& plan, const Operands& operands, const Survey& survey,
                 const Ledger& ledger, double cycles, const Team& team);

}  // namespace faltung::cpu
