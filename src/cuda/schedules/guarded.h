// An FFT's schedule with the guard around it. Nothing comes back to the host.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "core/workspace.h"
#include "cuda/kernels/guard/measure.cuh"
#include "cuda/kernels/guard/mend.cuh"
#include "cuda/schedules/direct_tiles.h"
#include "cuda/schedules/tiled.h"

namespace faltung::cuda {

template <class Fft>
class Guarded {
 public:
  explicit Guarded(const Fft& fft)
      : fft_(fft), mending_(problem(), sums_in_float64(problem()) ? kShortShare : kLongShare) {}

  static std::vector<Guarded> choices(Problem problem) {
    std::size_t most = 0;
    for (const Fft& fft : Fft::choices(problem)) most = std::max(most, Guarded(fft).own_bytes());
    problem.max_workspace -= std::min(problem.max_workspace, most);
    std::vector<Guarded> all;
    for (const Fft& fft : Fft::choices(problem)) all.emplace_back(fft);
    return all;
  }

  const Fft& fft() const { return fft_; }
  std::string detail() const { return fft_.detail(); }
  std::size_t workspace_bytes() const { return own_bytes() + fft_.workspace_bytes(); }

  template <class Launch>
  void enqueue(const Operands& operands, std::byte* workspace, Launch& launch) const {
    Carver carver(workspace);
    const MeasureArgs args = carve(operands, carver);
    enqueue_measuring(args, launch);
    fft_.enqueue(operands, carver.take<std::byte>(0), launch, args.guard);
    // Priced as on noise, where next to nothing is left to mend.
    const Grid grid = mending_.grid();
    launch(sums_in_float64(problem()) ? mend_outputs<double, kShortShare.pixels>
                                      : mend_outputs<float, kLongShare.pixels>,
           grid,
           MendArgs{mending_.args(operands), fft_.tiles(), args.guard,
                    static_cast<float>(mending_.issued())},
           Work{"guard: mending", 0, 0, 0, real(grid.blocks) * kWarp * 80});
  }

 private:
  using Real = typename Fft::Real;

  const Problem& problem() const { return fft_.tiles().problem; }

  template <class Launch>
  void enqueue_measuring(const MeasureArgs& args, Launch& launch) const {
    const Index filters = args.guard.channels;
    const Index blocks = filters * args.parts;
    const double taps = real(filters) * real(args.taps());
    const double ends = real(kWarp) * code::kTileSetup;
    launch(measure_filters<Real>, Grid{blocks + ceil_div(args.words, kClearedWords), kWarp}, args,
           Work{"guard: filters", taps * real(bytes_in(problem().dtype)) + 4 * real(args.words),
                8 * taps, 0, taps * code::kMeasuredTap + real(blocks) * ends});
    if (args.parts == 1) return;
    launch(join_measures<Real>, Grid{filters, kWarp}, args,
           Work{"guard: parts of filters", real(blocks) * kWarp * sizeof(TapSums), 0, 0,
                real(filters) * ends});
  }

  MeasureArgs carve(const Operands& operands, Carver& carver) const {
    constexpr Index kPartTaps = 8192;
    constexpr Index kMostParts = 256;
    const Tiles& tiles = fft_.tiles();
    const Index channels = problem().groups * problem().out_channels;
    const Index planes = std::max<Index>(1, problem().batch) * channels;
    const Index height = problem().rows.output();
    const Index width = problem().cols.output();
    const Index words = planes + ceil_div(planes * height * width, 32);
    unsigned* const cleared = carver.take<unsigned>(words);
    MeasureArgs args{.tiles = tiles,
                     .arrays = {problem(), operands},
                     .guard = {.filters = carver.take<FilterNote>(channels),
                               .least = carver.take<double>(channels * tiles.count()),
                               .doubted_planes = cleared,
                               .doubts = cleared == nullptr ? nullptr : cleared + planes,
                               .smear = fft_.smear(),
                               .over_tolerance = 1 / tolerance_of(problem()),
                               .channels = channels,
                               .tiles = tiles.count(),
                               .height = height,
                               .width = width},
                     .part_taps = 0,
                     .parts = 0,
                     .sums = nullptr,
                     .words = words};
    args.part_taps = std::max(kPartTaps, round_up(ceil_div(args.taps(), kMostParts), kWarp));
    args.parts = static_cast<unsigned>(ceil_div(args.taps(), args.part_taps));
    if (args.parts > 1) args.sums = carver.take<TapSums>(channels * args.parts * kWarp);
    return args;
  }

  std::size_t own_bytes() const {
    Carver carver;
    carve({}, carver);
    return carver.used();
  }

  Fft fft_;
  DirectTiles mending_;
};

}  // namespace faltung::cuda
