// The guard for a stack, whose images share their planes.
//
// The mending takes one image at a time, and so repeats its work on each plane for every tap along
// the depth. Here the whole stack first takes the cheapest of a few courses that do not: adding the
// terms of sparse input, transforms in either width or without the brightest inputs, and counting
// terms to find the outputs that are zero or NaN. The mending gets the regions that those leave.
#pragma once

#include "cpu/guard/guarded.h"

namespace faltung::cpu {

// As offer_guarded().
Offer offer_guarded_stack(OfferFunction offer, const Problem& problem);

template <OfferFunction Unguarded>
Offer guarded_stack(const Problem& problem) {
  return offer_guarded_stack(Unguarded, problem);
}

}  // namespace faltung::cpu
