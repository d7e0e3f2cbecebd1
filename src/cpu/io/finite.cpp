// Whether an array is free of NaNs and infinities.
#include <atomic>

#include "cpu/backend.h"
#include "cpu/cost/cost.h"
#include "cpu/io/runs.h"
#include "cpu/kernels/guard/scan.h"

namespace faltung::cpu {
namespace {

constexpr Index kTaskValues = 1 << 16;

template <class T>
bool scan(const T* data, const Runs& runs, const Team& team) {
  const ScanKernels<T> kernels = scan_kernels<T>();
  std::atomic<bool> finite{true};
  team.for_each(ceil_div(runs.count(), kTaskValues), [&](Index task, int /*worker*/) {
    runs.for_each(part_of(runs.count(), kTaskValues, task), [&](Index at, Index step, Index count) {
      if (finite.load(std::memory_order_relaxed) && !kernels.all_finite(data + at, step, count)) {
        finite.store(false, std::memory_order_relaxed);
      }
    });
  });
  return finite.load();
}

}  // namespace

bool is_finite(const ConstView& array, const Team& team) {
  const Runs runs(array);
  return array.dtype == DType::float32 ? scan(static_cast<const float*>(array.data), runs, team)
                                       : scan(static_cast<const double*>(array.data), runs, team);
}

double finite_check_cycles(const Problem& problem) {
  const double bytes = real(problem.batch * problem.groups * problem.in_channels) *
                       real(problem.depth.input) * real(problem.rows.input) *
                       real(problem.cols.input) * real(static_cast<Index>(size_of(problem.dtype)));
  Work work;
  work.add(Unit::stage, 1);
  work.add(Unit::vector_copy, bytes / kCacheLine);
  work.add_traffic(bytes, bytes);
  return work.cycles();
}

}  // namespace faltung::cpu
