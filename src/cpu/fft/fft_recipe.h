// Which FFT lengths exist, how each is split into passes, and what that costs.
#pragma once

#include <array>
#include <span>

#include "core/arithmetic.h"

namespace faltung::cpu {

inline constexpr Index kMaxFftLength = 4096;

// The lengths that are products of kRadices, in order, from 2 up to kMaxFftLength.
std::span<const Index> fft_lengths();

struct FftRecipe {
  Index length = 1;
  std::array<int, 8> radices{};  // In the order of the forward passes.
  int passes = 0;

  // A short input leaves the first passes nothing to do but copy. They are skipped, and the
  // spectrum comes in `bands` bands, each a shorter transform of the same input.
  int skipped = 0;
  Index bands = 1;

  // For each point, for one vector of lanes.
  double cycles = 0;
  double short_cycles = 0;
  double flops = 0;  // In each lane.
  double short_flops = 0;
};

// The cheapest passes for a mix of full transforms and of short ones, which have only
// `short_input` non-zero points.
FftRecipe fft_recipe(Index length, Index short_input);

// A signal's blocks may be longer, by first passes of radix 8.
inline constexpr Index kMaxLineLength = 16 * kMaxFftLength;
std::span<const Index> line_lengths();
FftRecipe line_recipe(Index length);

}  // namespace faltung::cpu
