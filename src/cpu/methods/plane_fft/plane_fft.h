// The FFT for depthwise layers, single planes and few channels, whose filters' spectra are small
// enough to keep. A tile goes from load to store in one task, while it is in the cache:
//
//   1. Load it, and transform its columns. These are real, so their halves pair up (lane_fft.h).
//   2. For a few frequencies u of the columns at a time: transform those rows, multiply by the
//      filters' spectra, sum over input channels, and invert the rows.
//   3. Invert the columns, and store the valid part.
//
// SIMD lanes run across groups if there are enough. Otherwise they run across a plane: over a
// strip of adjacent columns. The last passes of both axes then meet in square_pass.h, around a
// transposition that turns the lanes to adjacent values of u.
//
// This header has the sizes that the stages (plane_fft.cpp) and their cost model
// (plane_fft_cost.cpp) share.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "core/algorithm.h"
#include "core/promise.h"
#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/fft/fft_recipe.h"
#include "cpu/io/planes.h"

namespace faltung::cpu {

// Sizes count complex vectors. A unit is a group, or a vector of them.
struct PlaneFftShape {
  TileGrid grid;
  FftRecipe column_fft;  // Half a tile's height, and its width, over pack().
  FftRecipe row_fft;
  Index lanes;
  Index vector_bytes;  // Of a complex vector.
  bool across_groups;
  Index units;
  Index out_channels;  // Of a group.
  Index line_points;   // FFTs take as many lines at once as make this many points.

  Index slab_units = 1;  // Units whose filters' spectra are held at once.

  // Units that a task takes together through planar copies of their inputs and outputs, because
  // the arrays are channels-last; or 0.
  Index repacked_units = 0;
  bool uncached_outputs = false;  // Whether stores bypass the caches, where they fill whole lines.
  Index units_each = 8;           // A worker needs this many to take all of them whole.
  Index share_points = 512;       // A team shares a tile only if each worker gets this many.

  Index pack() const { return across_groups ? 1 : lanes; }  // Columns in a strip; us in a line.
  Index strips() const { return row_fft.length; }
  Index lines() const { return column_fft.length; }
  Index us() const { return lines() * pack(); }
  Index vs() const { return strips() * pack(); }
  Index channels() const { return grid.channels(); }
  Index filters() const { return channels() * out_channels; }
  bool fused() const { return filters() == 1; }  // The inputs' spectra are then never whole.

  // A plane is [strip][u], and a spectrum [line][v]. A filter's ends with the square of its
  // largest gain, for the guard.
  Index strip_pitch() const { return odd(us()); }
  Index line_pitch() const { return odd(vs()); }
  Index plane_size() const { return strips() * strip_pitch(); }
  Index spectrum_size() const { return odd(lines() * line_pitch() + 1); }

  Index strips_at_once() const { return std::max<Index>(1, line_points / us()); }
  // That are loaded or stored in one step, and stay in the cache for their transform. But short
  // pieces of rows would cost more than leaving it.
  Index strips_together(Index cache_bytes) const {
    constexpr Index kShortestPiece = 1024;  // Bytes.
    return even_part(strips(), std::max(2 * kShortestPiece / vector_bytes,
                                        cache_bytes / 3 / (us() * vector_bytes)));
  }
  Index lines_at_once() const {
    return even_part(lines(), std::max<Index>(1, line_points / 2 / vs()));
  }

  Index task_units() const { return std::max<Index>(1, repacked_units); }

  // In scalars.
  Index repacked_pitch() const { return odd(ceil_div(2 * us() * vs(), lanes)) * lanes; }

  // Workers that take tiles of their own. If that is not all of them, all share each tile of
  // the units that are not taken whole.
  int owners(int workers) const {
    if (!shareable(workers)) return workers;
    return static_cast<int>(
        std::clamp<Index>(ceil_div(slab_units, task_units()) * grid.tiles() / 4, 1, workers));
  }
  // How many units, from the first on, are each one task, filters and all. Their spectra then stay
  // in one core's cache. Where a team would share tiles, it shares only those that are left over.
  Index whole_units(int workers) const {
    if (slab_units < workers || repacked_units > 0) return 0;
    if (owners(workers) < workers) return units / workers * workers;
    return units >= units_each * workers ? units : 0;
  }
  // Enough for both of those, and for any smaller team.
  int planes(int workers) const {
    const Index whole = repacked_units > 0 ? 0 : std::min<Index>(workers, slab_units);
    return std::max(owners(workers), static_cast<int>(whole));
  }
  bool shareable(int workers) const { return plane_size() >= share_points * workers; }
};

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct PlaneFftBuffers {
  struct Owner {
    T* plane;
    T* spectra;  // [channel]
    T* inputs;   // Repacked: [phase][channel][row][col]
    T* outputs;
  };

  // Each worker has lines and a table. The first ones have an Owner's buffers after those.
  PlaneFftBuffers(const PlaneFftShape& shape, std::size_t max_workspace, int workers,
                  std::byte* memory)
      : shape_(shape), memory_(memory), owners_(shape.planes(workers)) {
    Carver shared(memory);
    filters = take(shared, shape.slab_units * shape.filters() * shape.spectrum_size());
    Carver own;
    take(own, line_vectors());
    table_start_ = own.used();
    own.take<T*>(2 * shape.us());
    owner_start_ = own.used();
    carve_owner(own);
    of_owners_ = {shared.used(), own.used(), max_workspace};
    of_others_ = {of_owners_.start(owners_), owner_start_, max_workspace};
    bytes = workers > owners_ ? of_others_.bytes(workers - owners_) : of_owners_.bytes(workers);
  }

  Owner owner(int index) const {
    Carver carver(room(index) + owner_start_);
    return carve_owner(carver);
  }
  std::span<T> lines(int worker) const {
    return {reinterpret_cast<T*>(room(worker)),
            static_cast<std::size_t>(line_vectors() * 2 * shape_.lanes)};
  }
  // Room for the address of each row of a tile.
  T** table(int worker) const { return reinterpret_cast<T**>(room(worker) + table_start_); }

  T* filters;  // [unit][output][channel]
  std::size_t bytes;

 private:
  // Outputs gather there too, so it holds a butterfly of any radix.
  Index line_vectors() const { return round_up(shape_.lines_at_once() * shape_.line_pitch(), 16); }

  std::byte* room(int worker) const {
    return memory_ +
           (worker < owners_ ? of_owners_.start(worker) : of_others_.start(worker - owners_));
  }

  T* take(Carver& carver, Index vectors) const {
    return carver.take<T>(vectors * (shape_.vector_bytes / static_cast<Index>(sizeof(T))));
  }

  Owner carve_owner(Carver& carver) const {
    const Index repacked =
        shape_.repacked_units * ceil_div(shape_.repacked_pitch(), 2 * shape_.lanes);
    return {take(carver, shape_.plane_size()),
            take(carver, shape_.fused() ? 0 : shape_.channels() * shape_.spectrum_size()),
            take(carver, repacked * shape_.channels()),
            take(carver, repacked * shape_.out_channels)};
  }

  const PlaneFftShape& shape_;
  std::byte* memory_;
  int owners_;
  std::size_t table_start_;
  std::size_t owner_start_;
  Rooms of_owners_;
  Rooms of_others_;
};

// For one worker.
inline std::size_t workspace_bytes(const PlaneFftShape& shape) {
  return PlaneFftBuffers<std::byte>(shape, 0, 1, nullptr).bytes;
}

// For tiles of this size, with the smallest slab. Its transforms must be multiples of pack().
PlaneFftShape plane_fft_shape(const Problem& problem, Index tile_rows, Index tile_cols,
                              bool across_groups);

// What it takes to make the spectrum of one channel of a tile, or to turn one into outputs.
struct SliceWork {
  Work filter;
  Work input;
  Work output;
  double flops;
};

// Searches the tiles for one channel of one image, with lanes across a plane. `consider` says
// whether a tile is the best so far.
void for_each_plane_tile(
    const Problem& problem,
    const std::function<bool(const PlaneFftShape&, const SliceWork&)>& consider);

// For sums over so many channels.
inline Smear plane_fft_smear(Index channels) {
  const double terms = real(std::min<Index>(channels, 128));
  // Where their sums cancel, the roundings of equal terms add up along each running sum.
  const double run = std::min(terms - 1, 32.0);
  return {std::sqrt(64 + terms), std::sqrt(1100 + 4 * terms),
          std::sqrt(256 + 4 * terms + 50 * std::min(run, 1.0)),
          std::sqrt(49 + terms / 3 + 12 * std::sqrt(std::min(run, 8.0)) + run * run / 6)};
}

// From the square of each channel's largest gain. Errors that repeat in each channel add up, but to
// less than one channel's.
template <class Square>
double joint_gain(Index channels, const Square& square_of) {
  double sum = 0;
  double squares = 0;
  for (Index channel = 0; channel < channels; ++channel) {
    const double square = square_of(channel);
    squares += square;
    sum += channels > 1 ? std::sqrt(square) : 0;
  }
  return std::sqrt(squares + sum * sum / 4);
}

std::unique_ptr<Executable> make_plane_fft(const Problem& problem, const PlaneFftShape& shape);

}  // namespace faltung::cpu
