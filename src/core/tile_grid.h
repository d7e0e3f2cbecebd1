// The tiles of a whole batch, and the inputs and taps that each one meets. For both devices.
#pragma once

#include <algorithm>
#include <utility>

#include "core/problem.h"
#include "core/tiling.h"

namespace faltung {

struct Window {
  Range channels;
  Samples rows;
  Samples cols;
};

struct Tile {
  Index image;
  Samples rows;  // Its outputs.
  Samples cols;

  constexpr bool empty() const { return rows.count <= 0 || cols.count <= 0; }
};

// Consecutive input channels of a group, seen through one phase of the taps.
struct Source {
  Range channels;
  Index row_phase;
  Index col_phase;
};

struct TileGrid {
  AxisTiling rows;
  AxisTiling cols;
  Index batch;
  Index in_channels;

  // Tiles of up to this many outputs.
  static TileGrid of_outputs(const Problem& problem, Index height, Index width) {
    const Phases down(problem.rows);
    const Phases across(problem.cols);
    return {{down, height + down.taps() - 1},
            {across, width + across.taps() - 1},
            problem.batch,
            problem.in_channels};
  }

  // Blocks of adjacent outputs, for an algorithm that needs no phases.
  static TileGrid of_blocks(const Problem& problem, Index height, Index width) {
    return {{Phases({.input = problem.rows.output()}), height},
            {Phases({.input = problem.cols.output()}), width},
            problem.batch,
            problem.in_channels};
  }

  // An empty batch is planned as one image.
  constexpr Index tiles() const { return std::max<Index>(1, batch) * rows.tiles() * cols.tiles(); }

  // Row by row within each image.
  constexpr Tile at(Index index) const {
    const Index row = index / cols.tiles();
    return {row / rows.tiles(), rows.outputs_of_tile(row % rows.tiles()),
            cols.outputs_of_tile(index % cols.tiles())};
  }

  // The tiles of so many groups, image by image and plane by plane: a group, and its tile.
  constexpr std::pair<Index, Tile> in_memory_order(Index groups, Index index) const {
    const Index each = rows.tiles() * cols.tiles();
    const Index plane = index / each;
    return {plane % groups, at(plane / groups * each + index % each)};
  }

  constexpr Index index_of(Index image, Index row, Index col) const {
    return (image * rows.tiles() + rows.tile_of(row)) * cols.tiles() + cols.tile_of(col);
  }

  // Tap phases are summed like further input channels.
  constexpr Index phases() const { return rows.tap_phases() * cols.tap_phases(); }
  constexpr Index channels() const { return in_channels * phases(); }

  // The longest Source at the start of a range of channels().
  constexpr Source source_of(Range range) const {
    const Index phase = range.first / in_channels;
    const Index first = range.first % in_channels;
    return {{first, std::min(range.count, in_channels - first)},
            phase / cols.tap_phases(),
            phase % cols.tap_phases()};
  }

  // What does not fit a tile is zeros that it shares with its start.
  constexpr Window inputs_of(const Tile& tile, const Source& source) const {
    Window window{source.channels, rows.inputs_of(tile.rows, source.row_phase),
                  cols.inputs_of(tile.cols, source.col_phase)};
    window.rows.count = std::min(window.rows.count, rows.length());
    window.cols.count = std::min(window.cols.count, cols.length());
    return window;
  }
  constexpr Window taps_of(const Source& source) const {
    return {source.channels, rows.taps_of(source.row_phase), cols.taps_of(source.col_phase)};
  }
};

}  // namespace faltung
