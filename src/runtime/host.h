// Facts about the processor and this process's share of it.
#pragma once

#include <cstdint>
#include <string>

namespace faltung {

inline constexpr std::int64_t kCacheLine = 64;

// Bytes of data cache that one core can count on.
struct Caches {
  Caches();

  std::int64_t l1;
  std::int64_t l2;
  std::int64_t l3;
};

const Caches& caches();

// As the tuning file has it.
std::string processor_name();

// The cores in the affinity mask, or fewer under a CPU quota.
int usable_cores();

}  // namespace faltung
