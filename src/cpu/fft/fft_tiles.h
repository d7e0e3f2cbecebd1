// The search for an FFT's tile size.
#pragma once

#include <algorithm>
#include <vector>

#include "core/tiling.h"
#include "cpu/fft/fft_recipe.h"

namespace faltung::cpu {

// One choice of tile length, with what follows from it.
struct AxisChoice {
  AxisTiling tiling;
  FftRecipe fft;
};

struct FftAxis {
  Phases phases;
  Index fold;  // 2 where real values are transformed, as complex ones of half the length; else 1.
  Index shared_zeros;
  bool short_filters;  // Whether the filters' transforms are worth shortening.
  Index spread = 1;    // The radix of a last pass that the recipes leave out.

  AxisChoice choice(Index length) const {
    const Index points = length / (fold * spread);
    return {AxisTiling(phases, length, shared_zeros),
            fft_recipe(points, short_filters ? std::min(phases.taps(), points) : points)};
  }

  // Leaves out a tile that is much longer than its count needs.
  std::vector<AxisChoice> choices() const {
    // A tile this many kernels long loses little to its overlap, and longer ones only cost more.
    constexpr Index kMostKernels = 16;
    const Index taps = phases.taps();
    std::vector<AxisChoice> all;
    std::vector<Index> lengths(spread > 1 ? 1 : 0, spread);
    for (const Index points : fft_lengths()) {
      if (spread * points > kMaxFftLength) break;
      lengths.push_back(spread * points);
    }
    for (const Index points : lengths) {
      const Index length = fold * points;
      if (length < taps) continue;
      if (length > std::max(kMostKernels * std::max<Index>(taps, 6), 20 * spread)) break;
      const AxisTiling tiling(phases, length, shared_zeros);
      const bool whole = tiling.tile_outputs() == phases.outputs();
      const Index needed = tiling.tile_outputs() + taps - 1 - (whole ? shared_zeros : 0);
      if (all.empty() || 5 * length <= 6 * needed + 5) all.push_back(choice(length));
    }
    return all;
  }
};

// Calls consider(height, width), which says whether that pair is the best so far. Trying every
// pair would take a millisecond. Near-square tiles give a start, which is then improved one axis
// at a time.
template <class Width, class Consider>
void search_tiles(const std::vector<AxisChoice>& heights, const std::vector<Width>& widths,
                  const Consider& consider) {
  std::vector<bool> tried(heights.size() * widths.size());
  std::size_t best_height = 0;
  std::size_t best_width = 0;
  const auto visit = [&](std::size_t height, std::size_t width) {
    if (tried[height * widths.size() + width]) return;
    tried[height * widths.size() + width] = true;
    if (!consider(heights[height], widths[width])) return;
    best_height = height;
    best_width = width;
  };
  for (std::size_t height = 0; height < heights.size(); ++height) {
    visit(height, height * widths.size() / heights.size());
  }
  for (int round = 0; round < 2; ++round) {
    for (std::size_t width = 0; width < widths.size(); ++width) visit(best_height, width);
    for (std::size_t height = 0; height < heights.size(); ++height) visit(height, best_width);
  }
}

}  // namespace faltung::cpu
