// Where the GPU's tiles lie in the arrays.
#pragma once

#include "core/tile_grid.h"
#include "cuda/kernels/stored.cuh"

namespace faltung::cuda {

// The index in the plane of sample `which`, or -1 for a zero.
__device__ __forceinline__ Index source_of(const Samples& samples, Index which, Index length,
                                           Border border) {
  return which < samples.count ? source_index(samples.at(which), length, border) : -1;
}

// Samples of one plane, which goes on past its edges. With no samples it is all zeros.
struct Patch {
  Planes<const std::byte> plane;
  DType dtype = DType::float32;
  Index height = 1;
  Index width = 1;
  Border border = Border::zeros;
  Samples rows;
  Samples cols;

  // Null for zeros.
  __device__ __forceinline__ const std::byte* row_start(Index which) const {
    const Index row = source_of(rows, which, height, border);
    return row < 0 ? nullptr : plane.at(0, row).data;
  }
  __device__ __forceinline__ Index column(Index which) const {
    return source_of(cols, which, width, border);
  }
};

// A "term" is one summand of the product: an input channel of the group, in one tap phase.
struct Tiles : TileGrid {
  Problem problem;

  constexpr Index count() const { return tiles(); }
  constexpr Index terms() const { return channels(); }

  constexpr Patch input(const Arrays& arrays, const Tile& tile, Index group, Index term) const {
    const Index phase = term / problem.in_channels;
    return {
        arrays.input.item(tile.image).at(group * problem.in_channels + term % problem.in_channels),
        arrays.input_type,
        problem.rows.input,
        problem.cols.input,
        problem.border,
        rows.inputs_of(tile.rows, phase / cols.tap_phases()),
        cols.inputs_of(tile.cols, phase % cols.tap_phases())};
  }

  // `output` counts all groups' channels.
  constexpr Patch filter(const Arrays& arrays, Index output, Index term) const {
    const Index phase = term / problem.in_channels;
    return {arrays.weight.item(output).at(term % problem.in_channels),
            arrays.weight_type,
            problem.rows.kernel,
            problem.cols.kernel,
            Border::zeros,
            rows.taps_of(phase / cols.tap_phases()),
            cols.taps_of(phase % cols.tap_phases())};
  }
};

constexpr Planes<std::byte> outputs_of(const Arrays& arrays, const Tile& tile, Index channel) {
  return arrays.output.item(tile.image)
      .at(channel, tile.rows.first, tile.cols.first)
      .every(tile.rows.safe_step(), tile.cols.safe_step());
}

}  // namespace faltung::cuda
