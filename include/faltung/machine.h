// What the library runs on.
#pragma once

#include <string>

namespace faltung {

struct Info {
  std::string version;
  std::string simd;  // "avx512", "avx2", "sse4", "neon" or "scalar"; FALTUNG_SIMD caps it.
  int threads = 1;
  bool cuda_built = false;
  bool cuda = false;  // It is built, and there is a GPU.
};

std::string version();

// Throws ValueError if FALTUNG_SIMD or FALTUNG_THREADS holds nonsense.
Info info();

// The ceilings that a benchmark is held against.
struct MachineLimits {
  double flops = 0;  // float32 operations a second, from multiply-adds in registers.
  double bytes_per_second =
      0;  // From a loop that reads three values and writes one, past the caches.
};

// Takes about a second and 1 GiB of memory. 0 threads stands for default_threads().
MachineLimits measure_limits(int threads = 0);

}  // namespace faltung
