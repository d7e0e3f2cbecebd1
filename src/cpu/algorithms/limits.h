// Measures the ceilings of this machine, for benchmarks. No plan depends on these.
#pragma once

#include "runtime/team.h"

namespace faltung::cpu {

double measure_flops(const Team& team);
double measure_bandwidth(const Team& team);  // Bytes a second, read and written.

}  // namespace faltung::cpu
