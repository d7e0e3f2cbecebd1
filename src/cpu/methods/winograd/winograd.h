// Winograd's F(4x4, 3x3), which does a 3x3 layer in a quarter of the multiplications, and its
// like for a stride of 2, which needs nine sixteenths.
//
// The filters are transformed once. A task transforms the inputs of a few blocks, and then, for
// each panel of output channels, does one matrix product for each of a filter's 36 values and
// inverts.
//
// This header has the sizes that the stages (winograd.cpp) and their cost model
// (winograd_cost.cpp) share.
#pragma once

#include <algorithm>
#include <memory>

#include "core/algorithm.h"
#include "core/tile_grid.h"
#include "core/workspace.h"
#include "cpu/kernels/guard/bright_terms.h"
#include "cpu/kernels/sums/winograd_tile.h"
#include "cpu/methods/panels.h"

namespace faltung::cpu {

// The inverse transform magnifies the sums' rounding errors, so these are kept short.
inline constexpr Index kPassChannels = 32;

inline constexpr Index kMostTaskTiles = 72;

// Sizes count scalars. A block of the grid is several of Winograd's tiles.
struct WinogradShape {
  TileGrid grid;
  WinogradAxes axes;
  Panels panels;
  Index scalar_bytes;
  bool vouches;  // For its outputs, by cpu/kernels/guard/bright_terms.h.
  Index task_blocks;
  Index task_panels;

  static Index tiles_of(Index outputs) { return ceil_div(outputs, kWinogradOutputs); }
  Index rows() const { return tiles_of(grid.rows.tile_outputs()); }
  Index cols() const { return tiles_of(grid.cols.tile_outputs()); }
  Index tiles() const { return task_blocks * rows() * cols(); }
  Index runs() const { return ceil_div(grid.tiles(), task_blocks); }
  Index panel_runs() const { return ceil_div(panels.count(), task_panels); }

  Index spread(Index size) const {
    const Index line = kCacheLine / scalar_bytes;
    return odd(ceil_div(size, line)) * line;
  }
  Index passes() const { return ceil_div(grid.in_channels, kPassChannels); }
  Index tile_pitch() const {
    return std::min(kPassChannels, round_up(grid.in_channels, panels.lanes));
  }
  // Each pass has tiles of its own, so that the products read the inputs from end to end.
  Index input_pitch() const { return spread(passes() * tiles() * tile_pitch()); }
  Index sum_pitch() const { return spread(tiles() * panels.width()); }
  Index filter_pitch() const { return spread(grid.in_channels * panels.width()); }
  // The guard's energies are one more value, with one more point. The magnitudes of the nine taps
  // may follow.
  Index taps_offset() const { return (kWinogradValues + 1) * filter_pitch(); }
  Index panel_size() const { return taps_offset() + (vouches ? 9 * filter_pitch() : 0); }
  std::size_t filter_bytes(const Problem& problem) const {
    return static_cast<std::size_t>(problem.groups * panels.count() * panel_size() * scalar_bytes);
  }
  Index mark_sets() const {
    return vouches ? ceil_div(grid.in_channels, channels_in_set(panels.lanes)) : 0;
  }
  Index marks_of_tile() const { return axes.points() * mark_sets() * panels.lanes; }
  Index staged_rows() const { return axes.rows.inputs(kWinogradOutputs * rows()); }
  Index staged_cols() const { return axes.cols.inputs(kWinogradOutputs * cols()); }
  Index stage_size() const {
    return std::max({(staged_rows() * staged_cols() + 1) * kPassChannels,
                     kWinogradOutputs * kWinogradOutputs * rows() * cols() * panels.width(),
                     9 * kPassChannels * panels.width()});
  }
};

Rooms rooms_of(const Problem& problem, const WinogradShape& shape);

std::unique_ptr<Executable> make_winograd(const Problem& problem, const WinogradShape& shape);

}  // namespace faltung::cpu
