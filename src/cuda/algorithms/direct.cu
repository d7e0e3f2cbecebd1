#include "cuda/schedules/direct.h"

#include "cuda/algorithms/algorithms.h"
#include "cuda/algorithms/scheduled.h"
#include "cuda/schedules/banded.h"

namespace faltung::cuda {

Offer offer_direct(const Problem& problem) { return offer_schedules<Direct>(problem); }

Offer offer_banded(const Problem& problem) { return offer_schedules<Banded>(problem); }

}  // namespace faltung::cuda
