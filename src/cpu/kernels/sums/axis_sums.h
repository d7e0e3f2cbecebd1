// Sums along one axis, of eight vectors at a time. Each vector that is loaded serves all of the
// eight that a run of taps carries it to.
#pragma once

#include <array>

#include "cpu/kernels/sums/stencil_sweep.h"

namespace faltung::cpu {

inline constexpr Index kAxisBatch = 8;
inline constexpr Index kMostRunTaps = 7;

// What becomes of a sum: it is multiplied or divided by `scale`, and gets the bias.
template <class T>
struct SumEnd {
  T scale = 1;
  bool divides = false;
  T bias = 0;
  bool narrows = false;  // It is then rounded to float32.
};

// The taps of a run are as far apart as the eight sums are. The shortest runs come first.
template <class T>
struct TapRuns {
  std::array<Index, kMostRunTaps> counts = {};  // Of the runs of each length.
  const Index* starts = nullptr;
  const T* weights = nullptr;
  SumEnd<T> end = {};
};

// Eight rows of a box's sums. Each adds up its part of the first eight rows that the windows span,
// what all the windows share, and its part of the last eight. Nothing is ever subtracted.
template <class T>
struct BoxRows {
  Rows<const T> first;
  Rows<const T> second;  // The rows after `first`, of which so many are shared.
  Index shared;
  Rows<const T> last;
  T* older;  // The shared rows' other two parts. This one is replaced by the total of `last`,
  T* newer;  // which is added to this.
  T weight;  // Of each value.
  SumEnd<T> end;
};

// Widths are rounded up: in `along` to eight pitches, and otherwise to a vector or a pitch. A pitch
// is whole vectors. Each tells `upcoming` of the vectors that it stores.
template <class T>
struct AxisKernels {
  // to[y][x] is a sum over rows[y + start + i][x].
  void (*down)(const TapRuns<T>& taps, const T* const* rows, Rows<T> to, Index width,
               Lookahead upcoming);
  // to[x] is a sum over from[x + start + i * pitch].
  void (*along)(const TapRuns<T>& taps, const T* from, Index pitch, T* to, Index width,
                Lookahead upcoming);
  void (*box_down)(const BoxRows<T>& box, Rows<T> to, Index width, Lookahead upcoming);
  // to[x] is the sum of weight * from[x + i * pitch] for i < teeth, at a cost that ignores `teeth`.
  void (*comb)(const T* from, Index pitch, Index teeth, T weight, T* to, Index width);
  void (*add)(const T* from, T* to, Index width);
  bool can_narrow;
};

// For float and double.
template <class T>
AxisKernels<T> axis_kernels();

}  // namespace faltung::cpu
