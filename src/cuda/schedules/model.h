// What a launch is, and a model of how long it takes.
//
// A schedule is a class that describes its launches by calling launch(kernel, grid, args, work) on
// whatever it is given: something that starts them, or a Tally that only prices them.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>

#include "core/arithmetic.h"

namespace faltung::cuda {

struct Grid {
  Index blocks;
  int threads;
  Index shared_bytes = 0;
  int rows = 1;  // The grid's second dimension.
};

// A kernel must ask for more than 48 KiB. Always asking for one amount keeps threads that launch it
// with different sizes from undoing each other. Every card from sm_80 on has this much.
template <class Kernel>
cudaError_t allow_shared_memory(Kernel kernel, const Grid& grid) {
  if (grid.shared_bytes <= 48 * 1024) return cudaSuccess;
  return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, 99 * 1024);
}

// The totals of one launch. Instructions are counted in all threads.
struct Work {
  const char* name;
  double bytes;  // To and from memory. What neighbouring blocks share counts once.
  // Floating-point instructions. A multiply-add counts as one, and in float64 as two.
  double instructions;
  double shared_bytes = 0;  // Through shared memory and the first-level cache.
  double issued = 0;        // All instructions, from machine_code.h.
  double cached_bytes = 0;  // From the second-level cache.
  double tensor_terms = 0;  // Multiply-adds on tensor cores. In half precision they count half.
};

// An A100's ceilings. Plans are ranked for it on every card, so they do not depend on the card.
inline constexpr double kClock = 1.41e9;
inline constexpr double kMultiprocessors = 108;
inline constexpr double kBytesPerSecond = 2039e9;

// Of the busiest part of a multiprocessor, or of the second-level cache, at its peak.
inline double busy_seconds(const Work& work) {
  const double own = std::max({work.instructions / 64, work.shared_bytes / 128, work.issued / 128,
                               work.tensor_terms / 512});
  return std::max(own / kMultiprocessors, work.cached_bytes / 5120) / kClock;
}

// Which no kernel can beat.
inline double roofline_seconds(const Work& work) {
  return std::max(work.bytes / kBytesPerSecond, busy_seconds(work));
}

// How many times its roofline share each kind of work takes. The two were fitted to the four stage
// times that another FFT convolution reports on an A100; docs/gpu.md has the fit.
inline constexpr double kMemoryFactor = 2.1;
inline constexpr double kComputeFactor = 1.26;
inline constexpr double kLaunchSeconds = 3e-6;

inline double modelled_seconds(const Grid& grid, const Work& work) {
  const double memory = kMemoryFactor * work.bytes / kBytesPerSecond;
  const double compute = kComputeFactor * busy_seconds(work);
  // A multiprocessor needs a block, and at least four warps, to be kept busy.
  const double blocks = static_cast<double>(grid.blocks) * grid.rows;
  const double busy =
      std::min(1.0, blocks * std::min(1.0, grid.threads / 128.0) / kMultiprocessors);
  return kLaunchSeconds + (memory + compute) / busy;
}

struct Tally {
  double seconds = 0;
  double instructions = 0;

  template <class Kernel, class Args>
  void operator()(Kernel /*kernel*/, const Grid& grid, const Args& /*args*/, const Work& work) {
    seconds += modelled_seconds(grid, work);
    instructions += work.instructions + work.tensor_terms;
  }
};

constexpr double real(Index count) { return static_cast<double>(count); }

// Of an instruction in that type, in Work::instructions.
template <class T>
inline constexpr double kPrice = sizeof(T) / 4.0;

}  // namespace faltung::cuda
