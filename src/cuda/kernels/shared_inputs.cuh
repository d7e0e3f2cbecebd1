// A large kernel is cut into pieces. If tiles step by the size of a piece, what one tile meets
// through a piece, the next one meets through the piece before. So one grid of input patches serves
// all of them, and each patch is transformed once. That needs a stride and a dilation of 1.
#pragma once

#include "cuda/kernels/tiles.cuh"

namespace faltung::cuda {

// Patches are numbered as tiles are, row by row within each image.
struct PatchGrid {
  Index rows = 0;  // Of one image. 0 where tiles share nothing.
  Index cols = 0;

  static constexpr PatchGrid of(const Tiles& tiles) {
    return {tiles.rows.tiles() + tiles.rows.tap_phases() - 1,
            tiles.cols.tiles() + tiles.cols.tap_phases() - 1};
  }

  constexpr bool is_on() const { return rows > 0; }

  // That which a tile meets through the first piece, and that after its last.
  constexpr Index first_of(const Tiles& tiles, Index tile) const {
    const Index line = tile / tiles.cols.tiles();
    return (line / tiles.rows.tiles() * rows + line % tiles.rows.tiles()) * cols +
           tile % tiles.cols.tiles();
  }
  constexpr Index end_of(const Tiles& tiles, Index tile) const {
    return first_of(tiles, tile) + (tiles.rows.tap_phases() - 1) * cols + tiles.cols.tap_phases();
  }

  // The most that so many consecutive tiles span, wherever they start.
  constexpr Index most_for(const Tiles& tiles, Index count) const {
    const Index lines = ceil_div(count - 1, tiles.cols.tiles());
    const Index skipped = lines * (cols - tiles.cols.tiles()) +
                          ceil_div(lines, tiles.rows.tiles()) * (rows - tiles.rows.tiles()) * cols;
    return std::min(end_of(tiles, tiles.count() - 1), count - 1 + skipped + end_of(tiles, 0));
  }

  constexpr Patch at(const Tiles& tiles, const Arrays& arrays, Index index, Index channel) const {
    const Problem& problem = tiles.problem;
    const auto along = [](const AxisTiling& tiling, const Axis& axis, Index place) -> Samples {
      const Index step = tiling.tap_phases() > 1 ? tiling.taps() : tiling.tile_outputs();
      return {axis.position(place * step, 0), 1, tiling.tile_outputs() + tiling.taps() - 1};
    };
    return {arrays.input.item(index / cols / rows).at(channel),
            arrays.input_type,
            problem.rows.input,
            problem.cols.input,
            problem.border,
            along(tiles.rows, problem.rows, index / cols % rows),
            along(tiles.cols, problem.cols, index % cols)};
  }
};

}  // namespace faltung::cuda
