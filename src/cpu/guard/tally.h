// Bounds the sums of magnitudes S of a whole tile at once, where few inputs and few taps are small.
// It reads some rows of the input, while they are in the cache.
//
// Clip the magnitudes of inputs and taps, and divide by the clips, so that x and w lie in [0, 1].
// Then (1 - x)(1 - w) >= 0 gives xw >= x - (1 - w), whose sum over a patch does not depend on which
// input meets which tap. So if every window holds a whole patch, S over the two clips is at least
// the least sum of a patch of inputs, less the most that a patch of taps lacks of being all ones.
#pragma once

#include <cmath>

#include "core/promise.h"
#include "cpu/kernels/guard/patch_sums.h"
#include "cpu/simd/extremes.h"

namespace faltung::cpu {

inline constexpr double kTapClip = 0.75;  // Of their mean magnitude.

// Neither a patch's sum of these nor a bound from two of them leaves its type's range.
template <class Stored>
bool is_moderate_clip(double clip) {
  constexpr double kLeast = sizeof(Stored) == 4 ? 0x1p-100 : 0x1p-400;
  return clip >= kLeast && clip <= 1 / kLeast;
}

struct TapTally {
  // From the least clipped sum of so many taps. The slack covers the rounding of all such sums.
  static TapTally of(double clip, double terms, double least_sum) {
    return {clip, 1.001 * terms - least_sum / clip};
  }

  double clip = 0;  // 0 if too many taps are small.
  double lack = 0;
};

class Tally {
 public:
  Tally() = default;  // It bounds nothing.

  // With the smallest patch that passes standard-normal values, where S must reach `least`.
  Tally(const Problem& problem, Index lanes, double least);

  TapTally of_taps(const Tensor<const void>& weight, Index filter, const FilterSize& size) const;
  void add_inputs(const Tensor<const void>& input, const Tile& tile, Index group,
                  Peak& inputs) const;

  static double bound(const Peak& inputs, const TapTally& taps) {
    return taps.clip * (inputs.clipped_sum - inputs.clip * taps.lack);
  }

 private:
  struct Side {
    Axis axis;
    Range taps;    // The middle of a large kernel is enough.
    Index step;    // In the array, between the inputs that outputs of one phase meet,
    Index stride;  // and in those, from one window to the next.
  };

  // The inputs that some outputs of one phase meet, as far as they lie in the array.
  struct Reach {
    Samples inputs;
    Index first_end;  // Among those: of the first window,
    Index last_start;

    // The fewest that any window has.
    Index overlap() const { return std::min(first_end, inputs.count - last_start); }
  };

  static Side side_of(const Axis& axis);
  static Reach reach_of(const Side& side, const Samples& outputs);

  // Calls use(kernels, a value of the arrays' type).
  template <class Use>
  auto with_kernels(const Use& use) const;

  Side rows_{};
  Side cols_{};
  Index in_channels_ = 0;
  DType dtype_ = DType::float32;
  Extents patch_;    // No rows if none would do.
  double clip_ = 0;  // Of inputs, over their largest.
  PatchKernels<float> singles_{};
  PatchKernels<double> doubles_{};
};

}  // namespace faltung::cpu
