#include "cpu/simd/isa.h"

#include <hwy/detect_targets.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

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

// Asked here so that Highway's library need not be linked. It would also want AES, which no kernel
// uses, and which many Arm boards lack.
#ifdef __x86_64__
std::int64_t supported_targets() {
  const auto has = [](unsigned found, unsigned wanted) { return (found & wanted) == wanted; };
  unsigned basic = 0;
  unsigned extended = 0;
  unsigned kept = 0;  // The registers that the system saves.
  unsigned unused[3] = {};
  __get_cpuid(1, unused, unused + 1, &basic, unused + 2);
  __get_cpuid_count(7, 0, unused, &extended, unused + 1, unused + 2);
  if (!has(basic, bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT)) return 0;
  if (has(basic, bit_OSXSAVE)) asm volatile("xgetbv" : "=a"(kept), "=d"(unused[0]) : "c"(0));
  if (!has(kept, 0x6) || !has(basic, bit_AVX | bit_FMA | bit_F16C) ||
      !has(extended, bit_AVX2 | bit_BMI | bit_BMI2))
    return HWY_SSE4;
  constexpr unsigned kWide =
      bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW | bit_AVX512CD;
  return HWY_SSE4 | HWY_AVX2 | (has(kept, 0xE0) && has(extended, kWide) ? HWY_AVX3 : 0);
}

bool made_by_intel() {
  unsigned maker = 0;
  return __get_cpuid_max(0, &maker) != 0 && maker == signature_INTEL_ebx;
}
#else
std::int64_t supported_targets() { return HWY_ARCH_ARM_A64 != 0 ? HWY_NEON : 0; }
bool made_by_intel() { return false; }
#endif

struct Active {
  Active() {
    const int bits = vector_bits_from_environment();
    const std::int64_t usable = supported_targets() & HWY_TARGETS;
    for (int index = 0; const Level& level : kLevels) {
      if ((usable & level.target) != 0 && level.bits <= bits) isa = static_cast<Isa>(index);
      ++index;
    }
  }

  Isa isa = Isa::scalar;
  bool intel = made_by_intel();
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
bool is_intel() { return per_process<Active>().intel; }

}  // namespace faltung::cpu
