#include <sys/sysctl.h>
#include <sys/types.h>

#include <algorithm>
#include <array>
#include <thread>

#include "runtime/os/os.h"
#include "runtime/os/posix.h"

namespace faltung::os {
namespace {

// Zero if there is none. One of 32 bits fills the low half.
std::int64_t number_named(const std::string& name) {
  std::int64_t number = 0;
  std::size_t bytes = sizeof number;
  return sysctlbyname(name.c_str(), &number, &bytes, nullptr, 0) == 0 ? number : 0;
}

}  // namespace

void give_all_cores(pthread_t /*thread*/) {}

int cores() { return static_cast<int>(std::max(1U, std::thread::hardware_concurrency())); }

// Apple's processors have two kinds of core, and level 0 is the faster.
std::int64_t cache_bytes(int level) {
  const std::string name = "l" + std::to_string(level) + (level == 1 ? "d" : "") + "cachesize";
  return std::max(number_named("hw.perflevel0." + name), number_named("hw." + name));
}

std::string processor_name() {
  std::array<char, 128> name{};
  std::size_t bytes = name.size() - 1;
  sysctlbyname("machdep.cpu.brand_string", name.data(), &bytes, nullptr, 0);
  return std::string(name.data()) + " (" + std::to_string(number_named("hw.cpufamily")) + ")";
}

}  // namespace faltung::os
