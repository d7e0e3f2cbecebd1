// The GPU's algorithms. Each answers a problem with priced candidates, or says why it cannot.
#pragma once

#include "core/algorithm.h"

namespace faltung::cuda {

Offer offer_direct(const Problem& problem);
Offer offer_banded(const Problem& problem);
Offer offer_channel_fft(const Problem& problem);
Offer offer_plane_fft(const Problem& problem);

inline constexpr Method kMethods[] = {
    {Algorithm::direct, offer_direct},
    {Algorithm::direct, offer_banded},
    {Algorithm::fft, offer_channel_fft},
    {Algorithm::fft, offer_plane_fft},
};

}  // namespace faltung::cuda
