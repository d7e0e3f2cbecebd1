// Measures the ceilings of this machine.

#include <algorithm>
#include <chrono>
#include <limits>

#include "cpu/backend.h"
#include "cpu/kernels/sums/probe.h"
#include "runtime/arena.h"

namespace faltung::cpu {
namespace {

constexpr int kRepeats = 10;
constexpr Index kTasksPerWorker = 16;

template <class Task>
double best_seconds(const Team& team, const Task& task) {
  double best = std::numeric_limits<double>::infinity();
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    const auto start = std::chrono::steady_clock::now();
    team.for_each(kTasksPerWorker * team.size(), [&](Index index, int /*worker*/) { task(index); });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    best = std::min(best, taken.count());
  }
  return best;
}

double measure_flops(const Team& team) {
  constexpr Index kRounds = 500'000;
  const ProbeKernels kernels = probe_kernels();
  const double flops = kernels.multiply_adds(kRounds) * kTasksPerWorker * team.size();
  return flops / best_seconds(team, [&](Index /*task*/) { kernels.multiply_adds(kRounds); });
}

double measure_bandwidth(const Team& team) {
  constexpr Index kBytes = Index{1} << 30;
  const Index tasks = kTasksPerWorker * team.size();
  const Index count = kBytes / Index{4 * sizeof(float)} / tasks / 16 * 16;  // Written by each task.
  const Pages memory(kBytes);
  auto* from = reinterpret_cast<float*>(memory.data());
  float* to = from + 3 * count * tasks;
  // Pages that were never written would all be one page of zeros.
  team.for_each(tasks, [&](Index task, int /*worker*/) {
    std::fill_n(from + 3 * count * task, 3 * count, 1.0F);
  });

  const ProbeKernels kernels = probe_kernels();
  const auto seconds = [&](bool uncached) {
    return best_seconds(team, [&](Index task) {
      kernels.read_three_write_one(from + 3 * count * task, to + count * task, count, uncached);
    });
  };
  return static_cast<double>(4 * sizeof(float) * count * tasks) /
         std::min(seconds(false), seconds(true));
}

}  // namespace

MachineLimits measure_limits(const Team& team) {
  return {measure_flops(team), measure_bandwidth(team)};
}

}  // namespace faltung::cpu
