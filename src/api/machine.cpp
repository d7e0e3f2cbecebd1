#include "faltung/machine.h"

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "runtime/team.h"

namespace faltung {

std::string version() { return FALTUNG_VERSION; }

Info info() {
  return {.version = version(),
          .simd = std::string(cpu::instruction_set()),
          .threads = default_threads(),
          .cuda_built = cuda::is_built(),
          .cuda = cuda::device_count() > 0};
}

MachineLimits measure_limits(int threads) {
  return cpu::measure_limits(Team(resolve_threads("measure_limits", threads)));
}

}  // namespace faltung
