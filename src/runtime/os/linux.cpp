#include "runtime/os/linux.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "runtime/os/os.h"
#include "runtime/os/posix.h"

namespace faltung::os {
namespace {

// With OMP_PROC_BIND, an OpenMP runtime such as PyTorch's ties the main thread to one core as it
// loads. Its places are the cores that the process was given. Empty if there are none.
cpu_set_t openmp_places() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  if (std::getenv("OMP_PROC_BIND") == nullptr && std::getenv("OMP_PLACES") == nullptr) return cores;
  const auto places = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(RTLD_DEFAULT, "omp_get_place_num_procs"));
  const auto list =
      reinterpret_cast<void (*)(int, int*)>(dlsym(RTLD_DEFAULT, "omp_get_place_proc_ids"));
  if (places == nullptr || size == nullptr || list == nullptr) return cores;
  std::array<int, CPU_SETSIZE> numbers{};
  for (int place = 0; place < places() && size(place) <= CPU_SETSIZE; ++place) {
    list(place, numbers.data());
    for (int i = 0; i < size(place); ++i) CPU_SET(numbers.at(i), &cores);
  }
  return cores;
}

int cores_in_mask() {
  cpu_set_t mask = openmp_places();
  if (CPU_COUNT(&mask) > 0 || sched_getaffinity(0, sizeof mask, &mask) == 0)
    return CPU_COUNT(&mask);
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

// Version 2 has "QUOTA PERIOD" or "max PERIOD" in one file. Version 1 has two, and -1 for no quota.
std::optional<int> quota_of_group(const std::filesystem::path& group) {
  double quota = 0;
  double period = 0;
  if (std::ifstream both(group / "cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::clamp(std::ceil(quota / period), 1.0, 1e6));
}

}  // namespace

std::int64_t listed_cache_bytes(const std::filesystem::path& root, int level) {
  for (int index = 0;; ++index) {
    const auto folder = root / ("sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index));
    int own_level = 0;
    std::string type;
    std::int64_t kibibytes = 0;
    if (!(std::ifstream(folder / "level") >> own_level)) return 0;
    std::ifstream(folder / "type") >> type;
    std::ifstream(folder / "size") >> kibibytes;
    if (own_level == level && type != "Instruction") return kibibytes * 1024;
  }
}

// glibc asks an x86 processor itself, which works in sandboxes too. On Arm it has no answer.
std::int64_t cache_bytes(int level) {
#ifdef __GLIBC__
  constexpr int kNames[] = {_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE, _SC_LEVEL3_CACHE_SIZE};
  if (const std::int64_t bytes = sysconf(kNames[level - 1]); bytes > 0) return bytes;
#endif
  return listed_cache_bytes("/", level);
}

std::string processor_name() {
  std::string name;
  std::string numbers;
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line) && !line.empty();) {
    const std::size_t colon = line.find(": ");
    if (colon == std::string::npos) continue;
    const std::string field = line.substr(0, line.find_first_of("\t:"));
    const std::string value = line.substr(colon + 2, line.find_last_not_of(' ') - colon - 1);
    if (field == "model name") name = value;
    if (field == "cpu family" || field == "model" || field == "CPU implementer" ||
        field == "CPU part") {
      numbers += (numbers.empty() ? "" : "/") + value;
    }
  }
  return (name.empty() ? "CPU" : name) + " (" + numbers + ")";
}

void give_all_cores(pthread_t thread) {
  const cpu_set_t mask = openmp_places();
  if (CPU_COUNT(&mask) > 0) pthread_setaffinity_np(thread, sizeof mask, &mask);
}

int cores() { return std::min(cores_in_mask(), cpu_quota("/").value_or(cores_in_mask())); }

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // "ID:CONTROLLERS:PATH"
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;

    // A quota on any ancestor binds too. In a container only the mount's root may exist.
    const std::filesystem::path mount = root / (unified ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    auto group = std::filesystem::path(line.substr(second + 1)).relative_path();
    for (;; group = group.parent_path()) {
      const std::optional<int> quota = quota_of_group(mount / group);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace faltung::os
