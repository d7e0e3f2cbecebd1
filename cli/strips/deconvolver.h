// Deconvolves each channel but alpha of a page, or of the pages of a volume. Every pixel bears on
// every other in the end, so these are held whole.
#pragma once

#include <faltung/deconvolve.h>

#include "kernel/kernel.h"
#include "strips/strips.h"

namespace faltung::cli {

// The PSF's taps are not negative, and sum to one. `report` is told the share of all work that is
// done. Throws Error if the PSF has three axes and the pages make no volume.
StackRows deconvolve_pages(const StackJob& job, const Kernel& psf, const DeconvolveOptions& options,
                           const std::function<void(double done)>& report);

}  // namespace faltung::cli
