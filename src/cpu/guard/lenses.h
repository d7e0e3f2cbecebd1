// Ways to bound an output's sum of magnitudes S from below, with a few of its terms.
//
// A band of adjacent rows of outputs shares one bound. An input row meets each of them through a
// different row of the kernel, so it counts with the least of those taps. A lens reads one input
// row for each band, or pools several. Its largest taps go first, until the bound is high enough.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "cpu/guard/region_shape.h"

namespace faltung::cpu {

// The stage is [phase][channel][row][col], and the taps are in the same order.
struct Lens {
  Lens(const RegionShape& shape, Index rows, Index pooled_rows, Index most_candidates,
       Index most_taps);

  // Rows of the kernel that one of its taps stands for.
  Index depth() const { return band + pooled - 1; }
  Index plane() const { return staged_rows * pitch; }
  Index candidates() const { return planes * tap_rows * tap_cols; }

  Index band;
  Index pooled;
  Index first_row;  // The first input row that it reads, from a region's first.
  Index tap_rows;
  Index row_step;  // In the stage, between those.
  Index tap_cols;
  Index channels;
  Index planes;
  Index staged_rows;
  Index pitch;
  Index images = 1;                   // Of one plane each, that it can take together.
  Index capacity;                     // Of a filter's list.
  std::vector<std::int32_t> offsets;  // Of each candidate in the stage, once it is known to fit.
};

enum LensName { kGlance, kPooling, kFine };

// The first tries whole regions, and the others the outputs that are left. The last has bands of
// one row.
using Lenses = std::array<Lens, 3>;

// The algorithm's error on noise, in roundings of the outputs' rms, and its cycles for a vector of
// them.
Lenses lenses_for(const Problem& problem, const RegionShape& shape, double roundings,
                  double cycles);

// For many filters, one bound on all their outputs is cheaper: over these first channels, S is at
// least the product of the sums of both magnitudes over their number, less the product of the norms
// of what they differ from their means by. 0 where that would not pay.
Index even_channels(const Problem& problem, const RegionShape& shape);

void list_offsets(Lens& lens);

}  // namespace faltung::cpu
