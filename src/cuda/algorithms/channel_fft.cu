#include "cuda/schedules/channel_fft.h"

#include "cuda/algorithms/algorithms.h"
#include "cuda/algorithms/scheduled.h"

namespace faltung::cuda {

Offer offer_channel_fft(const Problem& problem) {
  return offer_fft<ChannelFft>(problem, "many-channel");
}

}  // namespace faltung::cuda
