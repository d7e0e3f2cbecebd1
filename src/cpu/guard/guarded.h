// Makes an algorithm that mixes a tile's values keep the promise of docs/accuracy.md.
#pragma once

#include "core/algorithm.h"

namespace faltung::cpu {

using OfferFunction = Offer (*)(const Problem&);

// The plans of `offer` must be Watchable. With precision "fast" they are passed on as they are.
Offer offer_guarded(OfferFunction offer, const Problem& problem);

template <OfferFunction Unguarded>
Offer guarded(const Problem& problem) {
  return offer_guarded(Unguarded, problem);
}

}  // namespace faltung::cpu
