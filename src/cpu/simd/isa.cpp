#include "cpu/simd/isa.h"

#include <hwy/targets.h>

#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "faltung/error.h"
#include "runtime/message.h"
#include "runtime/per_process.h"

namespace faltung::cpu {
namespace {

struct Level {
  std::string_view name;
  std::int64_t target;
  int bits;
};

// In the order of Isa.
constexpr Level kLevels[] = {{"scalar", 0, 0},
                             {"neon", HWY_NEON, 128},
                             {"sse4", HWY_SSE4, 128},
                             {"avx2", HWY_AVX2, 256},
                             {"avx512", HWY_AVX3, 512}};

struct Active {
  Active() {
    const int bits = vector_bits_from_environment();
    const std::int64_t usable = hwy::SupportedTargets() & HWY_TARGETS;
    for (int index = 0; const Level& level : kLevels) {
      if ((usable & level.target) != 0 && level.bits <= bits) isa = static_cast<Isa>(index);
      ++index;
    }
  }

  Isa isa = Isa::scalar;
};

}  // namespace

int vector_bits_from_environment() {
  const char* value = std::getenv("FALTUNG_SIMD");
  std::string name;
  for (const unsigned char letter : std::string_view(value == nullptr ? "" : value)) {
    if (std::isspace(letter) == 0) name += static_cast<char>(std::tolower(letter));
  }
  if (name.empty()) return 512;
  for (const Level& level : kLevels) {
    if (level.name == name) return level.bits;
  }
  throw ValueError(
      message("FALTUNG_SIMD must be avx512, avx2, sse4, neon or scalar, not \"", value, "\""));
}

std::string_view to_string(Isa isa) { return kLevels[static_cast<int>(isa)].name; }

Isa active_isa() { return per_process<Active>().isa; }

}  // namespace faltung::cpu
