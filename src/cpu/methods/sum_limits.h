// How many terms a sum may have before its roundings add up.
#pragma once

#include "core/problem.h"

namespace faltung::cpu {

// In one register.
inline constexpr Index kMostRunningTerms = 512;

// Of a pass of a matrix product. Shorter ones spend more on their ends.
inline constexpr Index kMostPassTerms = kMostRunningTerms / 2;

// Of an output whose running sums are added in the type that they are formed in.
inline constexpr Index kMostTerms = 1 << 14;

}  // namespace faltung::cpu
