// Cross-correlates a stack as a volume, a slab of pages at a time.
//
// It holds the pages that a slab reaches, as they were decoded, and the slab's own results. A slab
// is cut into tiles, whose sizes do not depend on the thread count, and so neither does the result.
#pragma once

#include "strips/strips.h"
#include "strips/tile_filter.h"

namespace faltung::cli {

// Throws Error if the pages make no volume.
StackRows filter_slabs(const StackJob& job, const Taps& taps, Border border);

}  // namespace faltung::cli
