// Whether an input is free of NaNs and infinities.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

#include "cpu/algorithms/cost.h"
#include "cpu/backend.h"
#include "cpu/kernels/scan.h"

namespace faltung::cpu {
namespace {

constexpr Index kTaskValues = 1 << 16;

struct Loop {
  Index count;
  Index step;
};

// Innermost first, and merged where they follow one another in memory.
std::array<Loop, 4> loops_over(const Problem& problem, const Tensor<const void>& input) {
  std::array<Loop, 4> given{{{problem.cols.input, input.stride.col},
                             {problem.rows.input, input.stride.row},
                             {problem.groups * problem.in_channels, input.stride.channel},
                             {problem.batch, input.item_stride}}};
  std::sort(given.begin(), given.end(),
            [](const Loop& a, const Loop& b) { return std::abs(a.step) < std::abs(b.step); });
  std::array<Loop, 4> loops{{{1, 0}, {1, 0}, {1, 0}, {1, 0}}};
  Loop* last = loops.data();
  for (const Loop& loop : given) {
    if (loop.count == 1 || loop.step == 0) continue;
    if (loop.step == last->count * last->step) {
      last->count *= loop.count;
    } else {
      *(last->count == 1 ? last : ++last) = loop;
    }
  }
  return loops;
}

template <class T>
bool scan(const Problem& problem, const Tensor<const void>& input, const Team& team) {
  const AllFinite<T> kernel = all_finite_kernel<T>();
  const std::array<Loop, 4> loops = loops_over(problem, input);
  const Index total = loops[0].count * loops[1].count * loops[2].count * loops[3].count;
  std::atomic<bool> finite{true};
  team.for_each(ceil_div(total, kTaskValues), [&](Index task, int /*worker*/) {
    const Range part = part_of(total, kTaskValues, task);
    for (Index at = part.first; at < part.end() && finite.load(std::memory_order_relaxed);) {
      const T* first = input.as<const T>().data;
      for (Index rest = at; const Loop& loop : loops) {
        first += rest % loop.count * loop.step;
        rest /= loop.count;
      }
      const Index count = std::min(part.end() - at, loops[0].count - at % loops[0].count);
      if (!kernel(first, loops[0].step, count)) finite.store(false, std::memory_order_relaxed);
      at += count;
    }
  });
  return finite.load();
}

}  // namespace

bool input_is_finite(const Problem& problem, const Tensor<const void>& input, const Team& team) {
  return problem.dtype == DType::float32 ? scan<float>(problem, input, team)
                                         : scan<double>(problem, input, team);
}

double finite_check_cycles(const Problem& problem) {
  const double bytes = real(problem.batch * problem.groups * problem.in_channels) *
                       real(problem.rows.input) * real(problem.cols.input) *
                       real(static_cast<Index>(size_of(problem.dtype)));
  Work work;
  work.add(Unit::stage, 1);
  work.add(Unit::vector_copy, bytes / kCacheLine);
  work.add_traffic(bytes, bytes);
  return work.cycles();
}

}  // namespace faltung::cpu
