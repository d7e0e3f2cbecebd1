// The CPU's algorithms. Each answers a problem with priced candidates, or says why it cannot.
#pragma once

#include "core/algorithm.h"

namespace faltung::cpu {

Offer offer_direct(const Problem& problem);
Offer offer_panel_direct(const Problem& problem);
Offer offer_strip_direct(const Problem& problem);
Offer offer_rolling_direct(const Problem& problem);
Offer offer_stencil(const Problem& problem);
Offer offer_streamed(const Problem& problem);
Offer offer_channel_fft(const Problem& problem);
Offer offer_plane_fft(const Problem& problem);
Offer offer_vertical_fft(const Problem& problem);
Offer offer_line_fft(const Problem& problem);
Offer offer_stack_fft(const Problem& problem);
Offer offer_winograd(const Problem& problem);
Offer offer_separable(const Problem& problem);

}  // namespace faltung::cpu
