#include "cuda/schedules/plane_fft.h"

#include "cuda/algorithms/algorithms.h"
#include "cuda/algorithms/scheduled.h"

namespace faltung::cuda {

Offer offer_plane_fft(const Problem& problem) {
  return offer_fft<PlaneFft>(problem, "few-channel");
}

}  // namespace faltung::cuda
