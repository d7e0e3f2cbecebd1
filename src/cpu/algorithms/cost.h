// What the algorithms' cost models share. Costs are in cycles of one core.
//
// They depend on the problem, the instruction set and the cache sizes, but never on the clock or
// the thread count, so the same call always gets the same plan and the same bits.
#pragma once

#include "core/problem.h"
#include "cpu/simd/isa.h"
#include "runtime/host.h"

namespace faltung::cpu {

// Starting a stage's tasks and waiting for the last of them.
inline constexpr double kStageCycles = 3000;

// Setting up one call of a kernel.
inline constexpr double kCallCycles = 100;

// For a vector. Two units do them, fused or not.
inline double multiply_add_cycles() {
  const Isa isa = active_isa();
  return isa == Isa::sse4 || isa == Isa::scalar ? 0.75 : 0.5;
}

// Moving one vector between a user's array and a buffer, apart from waiting for memory.
inline double copy_cycles(Packing array, Packing buffer, Index col_step, Index lanes) {
  if (array == Packing::scattered || (array == Packing::planar && col_step > 1)) {
    return 1.5 * static_cast<double>(lanes);
  }
  return array == buffer ? 1.5 : 2.5;
}

// The share of accesses to a working set that miss a cache. Other data takes some of the room.
inline double miss_rate(double working_set, Index cache) {
  const double room = 0.6 * static_cast<double>(cache);
  return working_set <= room ? 0 : 1 - room / working_set;
}

inline constexpr double kMemoryCyclesPerByte = 0.2;

}  // namespace faltung::cpu
