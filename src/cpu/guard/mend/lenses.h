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

// What S must reach on noise, and the algorithm's cycles for a vector of outputs.
Lenses lenses_for(const Problem& problem, const RegionShape& shape, double least, double cycles);

void list_offsets(Lens& lens);

}  // namespace faltung::cpu
