// Where the GPU's overlap-save tiles lie. A tile is 64 wide, and 1 to 8 bands of 32 rows high.
#pragma once

#include "core/tensor.h"
#include "core/tile_grid.h"
#include "cuda/kernels/marks.cuh"

namespace faltung::cuda {

inline constexpr int kTileCols = 2 * kBand;
inline constexpr int kMaxBands = 8;

// Samples of one plane, which goes on past its edges. With no samples it is all zeros.
struct Patch {
  Planes<const float> plane;
  Index height = 1;
  Index width = 1;
  Border border = Border::zeros;
  Samples rows;
  Samples cols;
};

// A "term" is one summand of the product: an input channel of the group, in one tap phase.
struct Tiles : TileGrid {
  Problem problem;

  constexpr int bands() const { return static_cast<int>(rows.length() / kBand); }
  constexpr Index count() const { return tiles(); }
  constexpr Index terms() const { return channels(); }

  constexpr Patch input(const Tensor<const float>& images, const Tile& tile, Index group,
                        Index term) const {
    const Index phase = term / problem.in_channels;
    return {images.item(tile.image).at(group * problem.in_channels + term % problem.in_channels),
            problem.rows.input,
            problem.cols.input,
            problem.border,
            rows.inputs_of(tile.rows, phase / cols.tap_phases()),
            cols.inputs_of(tile.cols, phase % cols.tap_phases())};
  }

  // `output` counts all groups' channels.
  constexpr Patch filter(const Tensor<const float>& weight, Index output, Index term) const {
    const Index phase = term / problem.in_channels;
    return {weight.item(output).at(term % problem.in_channels),
            problem.rows.kernel,
            problem.cols.kernel,
            Border::zeros,
            rows.taps_of(phase / cols.tap_phases()),
            cols.taps_of(phase % cols.tap_phases())};
  }
};

// Where results go.
struct Results {
  Tensor<float> output;
  const float* bias;
  Index bias_stride;
};

}  // namespace faltung::cuda
