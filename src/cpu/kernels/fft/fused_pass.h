// Passes of fft_pass.h that also do the work next to them, which spares the values a trip through
// the cache.
#pragma once

#include "cpu/kernels/fft/fft_pass.h"
#include "cpu/simd/extremes.h"

namespace faltung::cpu {

// Lines whose points are rows of a user's array.
template <class T>
struct ArrayLines {
  T* const* rows;  // [re, im][point]. A null row is zero, or is not written.
  Index line_stride;
};

// The first forward pass, from an array.
template <class T>
struct EntryArgs {
  ArrayLines<const T> from;
  Lines<T> to;
  Index lines;
  Index span;
  const T* twiddles;
  Extremes<T>* seen;
  bool distant;  // Whether both sides lie beyond the second-level cache.
  Upcoming* upcoming;
};

// The last forward pass, a product with the conjugates of `filters`, and the first inverse pass.
// Its blocks are single butterflies.
template <class T>
struct TurnArgs {
  Lines<const T> from;
  Lines<T> to;
  Lines<const T> filters;  // With adjacent points.
  Index lines;
  Index blocks;
  const T* twiddles;
  Upcoming* upcoming;
};

// The last inverse pass, to an array.
template <class T>
struct ExitArgs {
  Lines<const T> from;
  ArrayLines<T> to;
  Index lines;
  Index span;
  const T* twiddles;
  const T* bias;  // A vector, or null.
  bool uncached;
  Upcoming* upcoming;
};

// One butterfly of the last inverse pass, for each line, to aligned rows of a buffer.
template <class T>
struct GatherArgs {
  Lines<const T> from;  // Its points are the butterfly's.
  T* to;                // [re, im][point][line]
  Index to_pitch;
  Index lines;
  const T* twiddles;
};

template <class T>
struct FusedKernels {
  void (*entry)(const EntryArgs<T>&);
  void (*turn)(const TurnArgs<T>&);
  void (*exit)(const ExitArgs<T>&);
  void (*gather)(const GatherArgs<T>&);
};

template <class T>
using FusedTable = std::array<FusedKernels<T>, kRadices.size()>;

// In the order of kRadices. For float and double.
template <class T>
FusedTable<T> fused_kernels();

}  // namespace faltung::cpu
