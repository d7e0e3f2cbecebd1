// Facts about the processor and this process's share of it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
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

// With its family and model numbers, since a virtual machine may give a generic name.
std::string processor_name();

// The cores in the affinity mask, or fewer under a CPU quota.
int usable_cores();

// For a new thread, whose maker OpenMP may have tied to one core.
void use_all_cores();

// The tightest cgroup CPU quota on this process, in whole cores. `root` is "/" outside tests.
std::optional<int> cpu_quota(const std::filesystem::path& root);

}  // namespace faltung
