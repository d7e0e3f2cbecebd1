// Cross-correlates each channel but alpha of a page that is read from top to bottom.
//
// A ring holds the rows that the current strip reaches, as they were decoded, while the next
// strip's are decoded into it. A strip is cut into tiles. For each, one thread gathers one channel
// with its halo and border as real numbers, filters that, and rounds it into the output. So those
// three steps work within a core's cache, and the result does not depend on the thread count.
#pragma once

#include "strips/strips.h"
#include "strips/tile_filter.h"

namespace faltung::cli {

std::unique_ptr<Strips> filter_strips(const PageJob& job, const Taps& taps, Border border);

}  // namespace faltung::cli
