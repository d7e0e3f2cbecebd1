// Settles a few open outputs one by one, in the user's arrays, which spares their region all
// staging. Each adds up the magnitudes of its terms until they are enough. One that runs out of
// terms has its direct sum by then. This suits the rim of a full convolution, whose windows are
// mostly border.
#pragma once

#include <cmath>

#include "cpu/guard/mend/staged_region.h"

namespace faltung::cpu {

template <class Stored, class T>
class LastLook {
 public:
  LastLook(const MendPlan& plan, const StagedRegion<Stored, T>& region,
           const MendBuffers<T>& buffers)
      : problem_(plan.problem), region_(region), buffers_(buffers) {}

  // After the first run has been judged. False as soon as it looks like taking more cycles.
  bool settle(Index open, double most_cycles) {
    const double longest_sum =
        real(problem_.cols.kernel) + real(problem_.in_channels * problem_.rows.kernel);
    if (real(open) * kOutputCycles > most_cycles || longest_sum * 0x1p-52 > tolerance_of(problem_))
      return false;
    left_ = most_cycles / 4;
    allowance_ = (most_cycles - left_) / real(open);
    for (Index out = 0; out < problem_.out_channels; ++out) {
      for (Index row = 0; buffers_.open[out] > 0 && row < region_.tile().rows.count; ++row) {
        if (!settle_row(out, row)) return false;
      }
    }
    return true;
  }

 private:
  static constexpr double kOutputCycles = 80;
  static constexpr double kTermCycles = 3;

  bool settle_row(Index out, Index row) {
    constexpr Index kStretch = 128;
    const T* const needs = region_.outputs(buffers_.needs).at(out, row).data;
    const Index cols = region_.tile().cols.count;
    for (Index first = 0; first < cols; first += kStretch) {
      const Index end = std::min(cols, first + kStretch);
      if (kernels_.count_between(needs + first, end - first, std::numeric_limits<T>::denorm_min(),
                                 std::numeric_limits<T>::infinity()) == 0)
        continue;
      for (Index col = first; col < end; ++col) {
        if (needs[col] > 0 && !settle_output(out, row, col, needs[col])) return false;
      }
    }
    return true;
  }

  bool settle_output(Index out, Index row, Index col, double least) {
    const auto window_of = [](const Axis& axis, Index output) {
      return Samples{axis.position(output, 0), axis.dilation, axis.kernel};
    };
    const Samples down = window_of(problem_.rows, region_.tile().rows.at(row));
    const Samples across = window_of(problem_.cols, region_.tile().cols.at(col));
    const Range rows = inside_part(down, problem_.rows.input);
    const Range cols = inside_part(across, problem_.cols.input);
    const Planes<const Stored> image = region_.image().planes;
    const Planes<const Stored> taps = region_.filter(out);
    left_ += allowance_ - kOutputCycles;
    double sum = 0;
    double magnitudes = 0;
    for (Index channel = 0; channel < problem_.in_channels; ++channel) {
      for (Index i = rows.first; i < rows.end(); ++i) {
        double line = 0;
        Index j = cols.first;
        for (; j < cols.end() && magnitudes < least; ++j) {
          const double term = double{*taps.at(channel, i, j).data} *
                              *image.at(channel, down.at(i), across.at(j)).data;
          line += term;
          magnitudes += std::abs(term);
        }
        left_ -= kTermCycles * real(j - cols.first + 2);
        if (magnitudes >= least) return true;
        if (left_ < 0) return false;
        sum += line;
      }
    }
    if (problem_.border != Border::zeros && (rows.count < down.count || cols.count < across.count))
      return false;
    *region_.target(out).at(0, row, col).data = static_cast<Stored>(sum + region_.bias(out));
    return true;
  }

  const Problem& problem_;
  const StagedRegion<Stored, T>& region_;
  const MendBuffers<T>& buffers_;
  double left_ = 0;       // Cycles.
  double allowance_ = 0;  // For each output.
  LevelKernels<T> kernels_ = level_kernels<T>();
};

}  // namespace faltung::cpu
