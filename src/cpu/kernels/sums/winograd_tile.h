// Winograd's transforms of tiles with 4x4 outputs. SIMD lanes run across channels.
#pragma once

#include <array>

#include "core/tensor.h"

namespace faltung::cpu {

inline constexpr Index kWinogradOutputs = 4;  // Along each axis of a tile.
inline constexpr Index kWinogradSide = 6;     // Of a transformed filter.
inline constexpr Index kWinogradValues = kWinogradSide * kWinogradSide;

struct WinogradAxis {
  Index step;  // Between outputs, in inputs: 1 or 2.

  constexpr Index inputs(Index outputs) const { return step * (outputs - 1) + 3; }
  constexpr Index points() const { return inputs(kWinogradOutputs); }
  // Those that a value of the filter multiplies. The last takes all that are left.
  constexpr Range points_of(Index value) const {
    return {value, value + 1 < kWinogradSide ? 1 : points() - value};
  }
};

struct WinogradAxes {
  WinogradAxis rows;
  WinogradAxis cols;

  constexpr Index points() const { return rows.points() * cols.points(); }
  // Points are numbered so that those of one value are adjacent.
  constexpr Range points_of(Index value) const {
    const Range down = rows.points_of(value / kWinogradSide);
    const Range across = cols.points_of(value % kWinogradSide);
    return {down.first * cols.points() + down.count * across.first, down.count * across.count};
  }
};

// Transformed tiles: [value][tile][point of that value][channel]. Pitches count scalars.
template <class T>
struct Points {
  T* data;
  Index point_pitch;  // A value starts at its first point times this.
  Index pitch;        // Between the points of a value.
  Index first_tile = 0;
};

// Pixels have their channels adjacent. A size counts tiles, which are numbered row by row, and
// whole vectors of channels.
template <class T>
struct WinogradKernels {
  void (*inputs)(Planes<const T> from, Points<T> to, Extents size);
  // A filter is a tile of its own, with one point for each value: `size.rows` of them, one below
  // the other, and one column.
  void (*filters)(Planes<const T> from, Points<T> to, Extents size);
  // For the guard: the squares of a tile's or a filter's values, each weighted by the error that it
  // brings to the worst output, as one point. A filter's channels come in so many passes, and its
  // taps are left as their magnitudes.
  void (*input_energies)(Planes<const T> from, Points<T> to, Extents size);
  void (*filter_energies)(Planes<T> from, Points<T> to, Extents size, T passes);
  void (*outputs)(Points<const T> from, const T* bias, Planes<T> to, Extents size);
};

template <class T>
using WinogradTable = std::array<WinogradKernels<T>, 4>;  // [row step - 1][column step - 1]

// For float and double.
template <class T>
WinogradKernels<T> winograd_kernels(WinogradAxes axes);

}  // namespace faltung::cpu
