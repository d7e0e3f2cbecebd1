// An FFT's schedule with the guard around it. Nothing comes back to the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/workspace.h"
#include "cuda/kernels/guard.cuh"
#include "cuda/schedules/tiled.h"

namespace faltung::cuda {

template <class Fft>
class Guarded {
 public:
  explicit Guarded(const Fft& fft) : fft_(fft) {}

  static std::vector<Guarded> choices(Problem problem) {
    std::size_t most = 0;
    for (const Fft& fft : Fft::choices(problem)) most = std::max(most, Guarded(fft).own_bytes());
    problem.max_workspace -= std::min(problem.max_workspace, most);
    std::vector<Guarded> all;
    for (const Fft& fft : Fft::choices(problem)) all.emplace_back(fft);
    return all;
  }

  std::string detail() const { return fft_.detail(); }
  std::size_t workspace_bytes() const { return own_bytes() + fft_.workspace_bytes(); }

  template <class Launch>
  void enqueue(const Operands& operands, std::byte* workspace, Launch& launch) const {
    const Tiles& tiles = fft_.tiles();
    const Problem& problem = tiles.problem;
    Carver carver(workspace);
    const JudgeArgs args = carve(operands, carver);
    const Index marks = problem.groups * tiles.count();
    launch(clear_marks, Grid{ceil_div(marks, kGuardThreads), kGuardThreads},
           ClearArgs{args.marks.tiles, marks}, Work{"guard: clearing", 4 * real(marks), 0});
    fft_.enqueue(operands, carver.take<std::byte>(0), launch, args.marks);

    constexpr Index kSharedBytes = kGuardThreads * sizeof(double);
    const Index filters = problem.groups * problem.out_channels;
    const double taps = real(problem.in_channels) * real(problem.rows.kernel * problem.cols.kernel);
    launch(measure_filters, Grid{filters, kGuardThreads, kSharedBytes}, args,
           Work{"guard: filters", 4 * real(filters) * taps, 20 * real(filters) * taps});
    // On noise nearly every warp has an output that needs this many terms.
    const double terms = std::min(taps, real(problem.cols.kernel) + std::sqrt(taps) / 4);
    const double outputs =
        real(problem.batch * filters) * real(problem.rows.output()) * real(problem.cols.output());
    launch(judge_outputs, Grid{filters * tiles.count(), kGuardThreads, kSharedBytes}, args,
           Work{"guard: judging", 4 * outputs, outputs * (20 + 12 * terms)});
  }

 private:
  JudgeArgs carve(const Operands& operands, Carver& carver) const {
    const Tiles& tiles = fft_.tiles();
    const Problem& problem = tiles.problem;
    return {tiles,
            {carver.take<Extremes>(problem.groups * tiles.count()), tiles.count()},
            carver.take<FilterSize>(problem.groups * problem.out_channels),
            operands.input.as<const float>(),
            operands.weight.as<const float>(),
            results_of(operands),
            smear_of_kept_outputs(tiles, Fft::kSummedTerms),
            tolerance_of(problem)};
  }

  std::size_t own_bytes() const {
    Carver carver;
    carve({}, carver);
    return carver.used();
  }

  Fft fft_;
};

}  // namespace faltung::cuda
