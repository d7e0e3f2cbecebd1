#include "runtime/host.h"

#include <algorithm>

#include "runtime/os/os.h"
#include "runtime/per_process.h"

namespace faltung {
namespace {

constexpr std::int64_t kKiB = 1024;

std::int64_t cache_bytes(int level, std::int64_t least, std::int64_t usual, std::int64_t most) {
  const std::int64_t reported = os::cache_bytes(level);
  return reported > 0 ? std::clamp(reported, least, most) : usual;
}

struct Cores {
  int count = os::cores();
};

}  // namespace

// A larger last-level cache is shared with many other cores, often with other machines' too.
Caches::Caches()
    : l1(cache_bytes(1, 16 * kKiB, 32 * kKiB, 128 * kKiB)),
      l2(cache_bytes(2, 256 * kKiB, 512 * kKiB, 2048 * kKiB)),
      l3(cache_bytes(3, 2048 * kKiB, 8192 * kKiB, 32768 * kKiB)) {}

const Caches& caches() { return per_process<Caches>(); }

std::string processor_name() {
  std::string name = os::processor_name();
  std::erase(name, '|');
  return name;
}

int usable_cores() { return per_process<Cores>().count; }

}  // namespace faltung
