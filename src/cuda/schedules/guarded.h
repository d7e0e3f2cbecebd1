// An FFT's schedule with the guard around it. Nothing comes back to the host: the last two launches
// are always made, and do next to nothing for ordinary inputs.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/workspace.h"
#include "cuda/kernels/guard.cuh"
#include "cuda/schedules/direct.h"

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
    const auto words = static_cast<Index>(carver.used() / sizeof(unsigned));
    launch(clear_marks, Grid{ceil_div(words, kGuardThreads), kGuardThreads},
           ClearArgs{args.flags.any, words}, Work{"guard: clearing", 4 * real(words), 0});
    fft_.enqueue(operands, carver.take<std::byte>(0), launch, args.marks);

    const Index blocks = std::max<Index>(1, problem.groups * tiles.count());
    const double witnesses = real(ceil_div(tiles.rows.tile_outputs(), args.rows.taps() / 2 + 1) *
                                  ceil_div(tiles.cols.tile_outputs(), args.cols.taps() / 2 + 1));
    launch(
        judge_tiles, Grid{blocks, kGuardThreads}, args,
        Work{"guard: judging", real(blocks) * witnesses * 32, real(blocks) * kGuardThreads * 20});
    const auto redo = [&]<int Channels>(std::integral_constant<int, Channels>) {
      const DirectArgs<float> direct = direct_args<float>(problem, operands, Channels);
      launch(redo_tiles<Channels>, direct_grid<float, Channels>(problem),
             RedoArgs{direct, args.flags}, Work{"guard: no tile to redo", 0, 0});
    };
    problem.out_channels > 2 ? redo(std::integral_constant<int, kWideChannels<float>>())
                             : redo(std::integral_constant<int, 1>());
  }

 private:
  JudgeArgs carve(const Operands& operands, Carver& carver) const {
    const Tiles& tiles = fft_.tiles();
    const Problem& problem = tiles.problem;
    const Index count = problem.groups * tiles.count();
    return {{tiles, carver.take<unsigned>(1), carver.take<unsigned>(count)},
            {carver.take<Extremes>(count),
             carver.take<Extremes>(problem.groups * problem.out_channels), tiles.count()},
            operands.input.as<const float>(),
            Phases(problem.rows),
            Phases(problem.cols),
            fft_smear(tiles.terms(), Fft::kSummedTerms)};
  }

  std::size_t own_bytes() const {
    Carver carver;
    carve({}, carver);
    return carver.used();
  }

  Fft fft_;
};

}  // namespace faltung::cuda
