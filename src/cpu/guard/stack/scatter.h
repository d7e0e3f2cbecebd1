// The direct sum of a stack that is finite and mostly zeros: each other input adds its terms to the
// outputs, in float64.
#pragma once

#include <cmath>

#include "core/promise.h"
#include "cpu/cost/cost.h"
#include "cpu/guard/stack/census.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/io/copy.h"

namespace faltung::cpu {

class StackScatter {
 public:
  explicit StackScatter(const Problem& problem)
      : problem_(problem),
        reach_(round_up(problem.cols.kernel, kWidestVector)),
        pitch_(odd(ceil_div(problem.cols.input + reach_, kWidestVector)) * kWidestVector),
        band_(even_part(problem.rows.output(), std::max<Index>(1, caches().l2 / 32 / pitch_))) {}

  std::size_t workspace_bytes(int workers) const {
    return static_cast<std::size_t>(turned_size() + workers * band_ * pitch_) * sizeof(double);
  }

  // Infinite where a running sum could grow too long.
  double cycles(const Contents& contents) const {
    constexpr double kVectorCycles = 2.5;
    constexpr double kOutputCycles = 1.2;
    const double rows = real(problem_.in_channels) * real(problem_.rows.kernel);
    if (std::min(real(contents.values), rows * real(problem_.cols.kernel)) * 0x1p-52 >
        tolerance_of(problem_))
      return HUGE_VAL;
    Problem wide = problem_;
    wide.dtype = DType::float64;
    const double met =
        std::min(rows / real(problem_.stack_step), real(problem_.batch * problem_.rows.kernel));
    return real(problem_.out_channels) *
           (real(contents.values) * met * (2 + kVectorCycles * real(reach_ / Machine(wide).lanes)) +
            real(problem_.batch * problem_.rows.output()) *
                (kOutputCycles * real(problem_.cols.output()) + real(problem_.in_channels)));
  }

  // If it `adds`, the outputs hold other sums already, without their bias.
  template <class Stored>
  void run(const Operands& operands, const StackCensus& census, bool adds,
           const Context& context) const {
    auto* const turned = reinterpret_cast<double*>(context.workspace);
    const Index height = problem_.rows.kernel;
    const Index width = problem_.cols.kernel;
    const Index bands = ceil_div(problem_.rows.output(), band_);
    const CopyKernels<Stored, double> load = copy_kernels<Stored, double>();
    const CopyKernels<double, Stored> store = copy_kernels<double, Stored>();
    for (Index out = 0; out < problem_.out_channels; ++out) {
      std::fill_n(turned, turned_size(), 0.0);
      load.copy(
          operands.weight.as<const Stored>().item(out).at(0, height - 1, width - 1).every(-1, -1),
          {turned, {height * reach_, reach_, 1}}, {problem_.in_channels, height, width});
      double bias = 0;
      load_bias<Stored>(operands, {out, 1}, &bias);
      context.team.for_each(problem_.batch * bands, [&](Index task, int worker) {
        const Range rows = part_of(problem_.rows.output(), band_, task % bands);
        double* const sums = turned + turned_size() + worker * band_ * pitch_;
        const Planes<Stored> outputs =
            operands.output.as<Stored>().item(task / bands).at(out, rows.first);
        const Planes<double> kept{sums + width - 1, {0, pitch_, 1}};
        const Extents size{1, rows.count, problem_.cols.output()};
        std::fill_n(sums, rows.count * pitch_, 0.0);
        if (adds) load.copy_strictly(outputs.read_only(), kept, size);
        add_band(static_cast<const Stored*>(operands.input.data), census, turned, task / bands,
                 rows, sums);
        for (Index at = 0; bias != 0 && at < rows.count * pitch_; ++at) sums[at] += bias;
        store.copy(kept.read_only(), outputs, size);
      });
    }
  }

 private:
  static constexpr Index kWidestVector = 8;

  Index turned_size() const { return problem_.in_channels * problem_.rows.kernel * reach_; }

  template <class Stored>
  void add_band(const Stored* input, const StackCensus& census, const double* turned, Index image,
                Range rows, double* sums) const {
    const StackKernels<Stored> kernels = stack_kernels<Stored>();
    const Index height = problem_.rows.kernel;
    for (Index channel = 0; channel < problem_.in_channels; ++channel) {
      const Index plane = image * problem_.stack_step + channel;
      const Range live = census.plane(plane).rows;
      const Index end = std::min(live.end(), rows.end() + height - 1);
      for (Index row = std::max(live.first, rows.first); row < end; ++row) {
        const Extent extent = census.extents(plane)[row];
        if (extent.end == 0) continue;
        const Index first = std::max(rows.first, row - height + 1);
        kernels.spread({input + (plane * problem_.rows.input + row) * problem_.cols.input,
                        {extent.first, extent.end - extent.first},
                        turned + (channel * height + height - 1 - row + first) * reach_,
                        reach_,
                        std::min(rows.end(), row + 1) - first,
                        sums + (first - rows.first) * pitch_,
                        pitch_});
      }
    }
  }

  Problem problem_;
  Index reach_;
  Index pitch_;
  Index band_;  // Rows of outputs in a task.
};

}  // namespace faltung::cpu
