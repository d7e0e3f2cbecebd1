#include "faltung/machine.h"

#include "cpu/algorithms/limits.h"
#include "cpu/simd/isa.h"
#include "runtime/team.h"

namespace faltung {

std::string version() { return FALTUNG_VERSION; }

Info info() {
  return {.version = version(),
          .simd = std::string(to_string(cpu::active_isa())),
          .threads = default_threads(),
          .cuda = false};
}

MachineLimits measure_limits(int threads) {
  const Team team(resolve_threads("measure_limits", threads));
  return {cpu::measure_flops(team), cpu::measure_bandwidth(team)};
}

}  // namespace faltung
