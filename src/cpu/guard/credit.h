// The bound of tally.h for one patch of inputs, with a clip of its own. Patches that an output's
// window holds, and that do not overlap, add up. So a border of zeros only fails to help.
#pragma once

#include <algorithm>
#include <limits>

#include "cpu/cost/cost.h"
#include "cpu/guard/tally.h"
#include "cpu/kernels/guard/stack_sums.h"

namespace faltung::cpu {

struct Credit {
  // The input must be readable up to the end of each row's last vector.
  template <class Stored>
  static Credit of(const StackKernels<Stored>& kernels, const Stored* patch, Index pitch,
                   Index rows, Index cols) {
    const Stored mean =
        kernels.clipped_sum(patch, pitch, rows, cols, std::numeric_limits<Stored>::infinity()) /
        static_cast<Stored>(rows * cols);
    if (!is_moderate_clip<Stored>(mean)) return {};
    return {mean, kernels.clipped_sum(patch, pitch, rows, cols, mean)};
  }

  // At most the sum of the magnitudes of its terms, wherever it lies among those taps.
  double under(const TapTally& taps) const {
    return taps.clip * std::max(0.0, clipped_sum - clip * taps.lack);
  }

  double clip = 0;
  double clipped_sum = 0;
};

}  // namespace faltung::cpu
