// The instruction set that kernels run on.
#pragma once

#include <string_view>

namespace faltung::cpu {

enum class Isa { scalar, neon, sse4, avx2, avx512 };

std::string_view to_string(Isa isa);

// FALTUNG_SIMD's cap. It is a vector width, so one setting suits machines of both families.
int vector_bits_from_environment();

// The best that the processor has, within the cap of FALTUNG_SIMD. Fixed for the process.
Isa active_isa();

bool is_intel();

template <class Table>
using FillTable = void (*)(Table&);

// Highway's own dispatch is not used, because capping it would also cap every other user of
// Highway in the process.
template <class Table>
Table table_for_active_isa(FillTable<Table> scalar, FillTable<Table> neon, FillTable<Table> sse4,
                           FillTable<Table> avx2, FillTable<Table> avx512) {
  const FillTable<Table> fill[] = {scalar, neon, sse4, avx2, avx512};
  Table table{};
  fill[static_cast<int>(active_isa())](table);
  return table;
}

}  // namespace faltung::cpu

// A table of kernels, as filled in by the active instruction set's compilation of `fill`.
// For use after HWY_ONCE, in a source that Highway compiles for each target.
#define FALTUNG_KERNELS(fill, ...)                                                    \
  table_for_active_isa<__VA_ARGS__>(HWY_CHOOSE_FALLBACK(fill), HWY_CHOOSE_NEON(fill), \
                                    HWY_CHOOSE_SSE4(fill), HWY_CHOOSE_AVX2(fill),     \
                                    HWY_CHOOSE_AVX3(fill))
