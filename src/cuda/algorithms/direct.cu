#include "cuda/schedules/direct.h"

#include "cuda/algorithms/algorithms.h"
#include "cuda/algorithms/scheduled.h"

namespace faltung::cuda {

Offer offer_direct(const Problem& problem) { return offer_schedules<Direct>(problem); }

}  // namespace faltung::cuda
