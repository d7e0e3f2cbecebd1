// Questions about many values at once.
#pragma once

#include "cpu/simd/extremes.h"

namespace faltung::cpu {

struct Moments {
  double total = 0;  // Of the magnitudes. Not finite if any value is not.
  double sum = 0;
  double squares = 0;
  double largest = 0;

  // Otherwise they may have left the range of float32.
  bool squares_hold() const { return largest > 0x1p-40 && largest < 0x1p40; }
};

// Groups of pairs of aligned vectors. Steps count scalars.
template <class T>
struct Groups {
  const T* values;
  Index count;
  Index step;
  Index pairs;
  Index pair_step;
  Index partner;              // From the first of a pair to the second.
  const T* centre = nullptr;  // A vector that is taken from each.
};

template <class T>
struct ScanKernels {
  Index lanes;

  // These take `count` values that are `step` apart. What is not finite counts as whole.
  bool (*all_finite)(const T* values, Index step, Index count);
  bool (*all_whole)(const T* values, Index step, Index count);
  void (*round)(T* values, Index step, Index count);
  void (*add_moments)(const T* values, Index step, Index count, Moments& to);

  // `rows` runs of `pairs` pairs of aligned vectors, `pitch` scalars apart.
  void (*add_extremes)(const T* values, Index rows, Index pitch, Index pairs, Extremes<T>& to);

  // Raises each lane of a vector to the largest in `count` aligned vectors, `step` scalars apart.
  void (*raise)(const T* values, Index count, Index step, T* largest);
  // The same for the largest sum of squares that a group has.
  void (*raise_energies)(const Groups<T>& groups, T* energies);
  // The largest sum of squares in one of `count` adjacent runs of aligned vectors.
  T (*largest_energy)(const T* values, Index count, Index vectors);
};

// For float and double.
template <class T>
ScanKernels<T> scan_kernels();

}  // namespace faltung::cpu
