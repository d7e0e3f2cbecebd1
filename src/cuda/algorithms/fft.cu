// Both FFTs, which share the guard's kernels.
#include "cuda/algorithms/algorithms.h"
#include "cuda/algorithms/scheduled.h"
#include "cuda/schedules/channel_fft.h"
#include "cuda/schedules/guarded.h"
#include "cuda/schedules/plane_fft.h"

namespace faltung::cuda {
namespace {

template <class Fft>
Offer offer_fft(const Problem& problem, const char* kind) {
  Offer offer = problem.precision == Precision::fast ? offer_schedules<Fft>(problem)
                                                     : offer_schedules<Guarded<Fft>>(problem);
  if (offer.candidates.empty()) {
    offer.refusal = message("there are too many input channels for the ", kind, " FFT");
  }
  return offer;
}

}  // namespace

Offer offer_channel_fft(const Problem& problem) {
  if (problem.compute_type() != DType::float32) return {};
  return offer_fft<ChannelFft>(problem, "many-channel");
}

Offer offer_plane_fft(const Problem& problem) {
  return problem.compute_type() == DType::float32
             ? offer_fft<PlaneFft<float>>(problem, "few-channel")
             : offer_fft<PlaneFft<double>>(problem, "few-channel");
}

}  // namespace faltung::cuda
