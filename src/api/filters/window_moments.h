// The mean of each window of a block, and the sum of its squared deviations.
//
// Running sums of values and squares lose a faint texture beside a large offset or a bright spot.
// Here a window is a suffix and a prefix about an anchor, as in van Herk's filter, and deviations
// are taken from that anchor. It lies inside the window, so little cancels, and a flat window's sum
// is exactly zero.
#pragma once

#include <array>

#include "core/arithmetic.h"

namespace faltung {

using Box3 = std::array<Index, 3>;

inline Index count_of(const Box3& box) { return box[0] * box[1] * box[2]; }

struct Moments {
  double* means;
  double* spreads;
};

// `values.means` is a dense block of `size`. It and the three other arrays, which are as large, are
// overwritten. `sums` has room for two of the block's planes. Returns the pair that holds the
// result.
Moments window_moments(Moments values, Moments spare, double* sums, Box3 size, const Box3& window);

}  // namespace faltung
