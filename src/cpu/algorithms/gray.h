// Gray conversion on the CPU: one pass, shared among threads.
#pragma once

#include "core/gray_problem.h"

namespace faltung::cpu {

// The result overlaps nothing.
void convert_to_gray(const GrayProblem& problem, int threads);

}  // namespace faltung::cpu
