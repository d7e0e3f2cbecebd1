// Makes an algorithm that mixes a tile's values keep the promise of docs/accuracy.md.
#pragma once

#include "core/algorithm.h"

namespace faltung::cpu {

using OfferFunction = Offer (*)(const Problem&);

// Which inputs put a plan's results in doubt. One that vouches for its outputs leaves only dark
// windows.
enum class Doubts { faint_sums, dark_windows, non_finite_values };

// The plans of `offer` must be Watchable. With precision "fast" they are passed on as they are.
Offer offer_guarded(OfferFunction offer, Doubts doubts, const Problem& problem);

template <OfferFunction Unguarded, Doubts Kind = Doubts::faint_sums>
Offer guarded(const Problem& problem) {
  return offer_guarded(Unguarded, Kind, problem);
}

}  // namespace faltung::cpu
