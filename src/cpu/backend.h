// All that the layers above know of the CPU. no_cpu.cpp stands in where only CUDA is built.
#pragma once

#include <span>
#include <string_view>

#include "core/algorithm.h"
#include "core/conversion.h"
#include "core/gray_problem.h"
#include "faltung/machine.h"

namespace faltung::cpu {

std::span<const Method> methods();

bool is_finite(const ConstView& array, const Team& team);  // Of up to five axes.
double finite_check_cycles(const Problem& problem);        // For its input.

const Conversions& conversions(DType real);

// The result overlaps nothing.
void convert_to_gray(const GrayProblem& problem, const Team& team);

std::string_view instruction_set();

// For benchmarks. No plan depends on these.
MachineLimits measure_limits(const Team& team);

}  // namespace faltung::cpu
