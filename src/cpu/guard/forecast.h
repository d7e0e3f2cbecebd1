// What a few samples of the input foretell, before any transform has run. It sways only the speed.
#pragma once

#include "cpu/guard/mend/mend_plan.h"

namespace faltung::cpu {

// Calm, unless nearly every tile would fail in the same way.
Prospect common_prospect(const MendPlan& plan, const Watch& watch);
bool has_common_prospect(const MendPlan& plan);

// The mending to expect, in times the transform's own cycles. 0 for noise.
inline constexpr double kMostMending = 4;
double expected_mending(const MendPlan& plan, const Tensor<const void>& input, const Survey& survey,
                        const Watch& watch);

}  // namespace faltung::cpu
