// The square of a float64 can overflow or vanish, and no one factor suits an image that holds both
// 1e-300 and 1e300. So magnitudes fall into three bands, each with a factor of its own.
#pragma once

#include <set>
#include <vector>

#include "faltung/view.h"
#include "runtime/team.h"

namespace faltung {

enum class Band { tiny, ordinary, huge };

// The power of two that brings a band's values between 2^-400 and 2^400.
inline int shift_of(Band band) { return 700 * (1 - static_cast<int>(band)); }

// Those that hold the finite, non-zero values of an array of four axes; or else the ordinary one.
std::set<Band> bands_of(const ConstView& planes, const Team& team);

// A dense copy, shifted. Values of higher bands become NaN.
std::vector<double> shifted_to(Band band, const ConstView& planes);

}  // namespace faltung
