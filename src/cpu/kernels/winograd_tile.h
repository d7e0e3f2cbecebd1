// Winograd's transforms of 6x6 tiles. SIMD lanes run across channels.
#pragma once

#include "core/tensor.h"

namespace faltung::cpu {

inline constexpr Index kWinogradOutputs = 4;  // Along each axis of a tile.
inline constexpr Index kWinogradPoints = 36;

// Transformed tiles: [point][tile][channel]. Pitches count scalars.
template <class T>
struct Points {
  T* data;
  Index point_pitch;
  Index tile_pitch;
};

// Pixels have their channels adjacent. A size counts tiles, which are numbered row by row, and
// whole vectors of channels.
template <class T>
struct WinogradKernels {
  void (*inputs)(Planes<const T> from, Points<T> to, Extents size);
  // A filter is a tile of its own: `size.rows` of them, one below the other, and one column.
  void (*filters)(Planes<const T> from, Points<T> to, Extents size);
  void (*outputs)(Points<const T> from, const T* bias, Planes<T> to, Extents size);
};

// For float and double.
template <class T>
WinogradKernels<T> winograd_kernels();

}  // namespace faltung::cpu
