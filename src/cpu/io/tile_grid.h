// The tiles of a whole batch, and the parts of the user's arrays that each one meets.
#pragma once

#include <algorithm>

#include "core/problem.h"
#include "core/tiling.h"
#include "cpu/io/window.h"

namespace faltung::cpu {

struct Tile {
  Index image;
  Samples rows;  // Its outputs.
  Samples cols;

  bool empty() const { return rows.count <= 0 || cols.count <= 0; }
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
  Index tiles() const { return std::max<Index>(1, batch) * rows.tiles() * cols.tiles(); }

  // Row by row within each image.
  Tile at(Index index) const {
    const Index row = index / cols.tiles();
    return {row / rows.tiles(), rows.outputs_of_tile(row % rows.tiles()),
            cols.outputs_of_tile(index % cols.tiles())};
  }

  // Tap phases are summed like further input channels.
  Index phases() const { return rows.tap_phases() * cols.tap_phases(); }
  Index channels() const { return in_channels * phases(); }

  // The longest Source at the start of a range of channels().
  Source source_of(Range range) const {
    const Index phase = range.first / in_channels;
    const Index first = range.first % in_channels;
    return {{first, std::min(range.count, in_channels - first)},
            phase / cols.tap_phases(),
            phase % cols.tap_phases()};
  }

  // What does not fit a tile is zeros that it shares with its start.
  Window inputs_of(const Tile& tile, const Source& source) const {
    Window window{source.channels, rows.inputs_of(tile.rows, source.row_phase),
                  cols.inputs_of(tile.cols, source.col_phase)};
    window.rows.count = std::min(window.rows.count, rows.length());
    window.cols.count = std::min(window.cols.count, cols.length());
    return window;
  }
  Window taps_of(const Source& source) const {
    return {source.channels, rows.taps_of(source.row_phase), cols.taps_of(source.col_phase)};
  }
};

// One image of the batch, from the first channel of a group on.
template <class Stored>
Bordered<Stored> input_of(const Problem& problem, const Operands& operands, Index image,
                          Index group) {
  return {operands.input.as<const Stored>().item(image).at(group * problem.in_channels),
          problem.rows.input, problem.cols.input, problem.border};
}

template <class Stored>
Bordered<Stored> output_of(const Problem& problem, const Operands& operands, Index image) {
  return {operands.output.as<Stored>().item(image).read_only(), problem.rows.output(),
          problem.cols.output(), Border::zeros};
}

// The filters of one input channel, with the output channels in the place of channels.
template <class Stored>
Bordered<Stored> filters_of(const Problem& problem, const Operands& operands, Index channel) {
  return {operands.weight.as<const Stored>().across_items(channel), problem.rows.kernel,
          problem.cols.kernel, Border::zeros};
}

}  // namespace faltung::cpu
