// What the tests need of the operating system.
#pragma once

#include <cstddef>
#include <fstream>
#include <functional>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>
// After windows.h.
#include <psapi.h>
#else
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

namespace faltung::test {

// Address space that takes memory only where it is written. Null if there is none.
class Sparse {
 public:
  Sparse(const Sparse&) = delete;
  Sparse& operator=(const Sparse&) = delete;

#ifdef _WIN32
  explicit Sparse(std::size_t count)
      : start_(VirtualAlloc(nullptr, count * sizeof(float), MEM_RESERVE | MEM_COMMIT,
                            PAGE_READWRITE)) {}
  ~Sparse() { VirtualFree(start_, 0, MEM_RELEASE); }
  float* data() const { return static_cast<float*>(start_); }

 private:
#else
  explicit Sparse(std::size_t count)
      : bytes_(count * sizeof(float)),
        start_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
  ~Sparse() { munmap(start_, bytes_); }
  float* data() const { return start_ == MAP_FAILED ? nullptr : static_cast<float*>(start_); }

 private:
  std::size_t bytes_;
#endif
  void* start_;
};

#ifdef _WIN32
inline constexpr bool kCanFork = false;
inline bool holds_in_a_child(const std::function<bool()>& /*check*/) { return false; }

inline double resident_megabytes() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return static_cast<double>(counters.WorkingSetSize) / 0x1p20;
}
#else
inline constexpr bool kCanFork = true;

inline bool holds_in_a_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

inline double resident_megabytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 0x1p20;
}
#endif

}  // namespace faltung::test
