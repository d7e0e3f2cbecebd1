// The loops of cpu/guard/judge.h.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace faltung::cpu {

inline constexpr Index kWitnessesAtOnce = 4;
inline constexpr Index kBandsAtOnce = 4;

// One term of a bound: size * |stage[offset]|.
template <class T>
struct Witness {
  std::int32_t offset;
  T size;
};

// A band of rows of outputs has one row of bounds, from one row of the stage on.
template <class T>
struct BoundArgs {
  const T* stage;
  Index pitch;
  const Witness<T>* witnesses;
  Index count;
  Index band;
  Index rows;
  Index cols;
  T least;
};

template <class Stored, class T>
struct BoundKernels {
  bool (*all_reach)(const BoundArgs<T>& args);
  // `needs` are 0 or `least`, in rows of whole vectors. Gives the number that it set to 0.
  Index (*clear_reached)(const BoundArgs<T>& args, T* needs, Index pitch);

  // to = the sum over adjacent rows of scale * |from|, for whole vectors.
  void (*pool)(const T* from, Index rows, Index pitch, T scale, T* to);

  // Each result is the least magnitude in `depth` rows. They start `step` rows apart.
  void (*erode)(Planes<const Stored> taps, Extents results, Index depth, Index step, Planes<T> to);
  // Lists the largest, times `scale`, roughly in order, and equal ones well spread.
  void (*rank)(const T* sizes, const std::int32_t* offsets, Index count, T scale, Witness<T>* list,
               Index capacity);
};

// For the types of make_typed().
template <class Stored, class T>
BoundKernels<Stored, T> bound_kernels();

}  // namespace faltung::cpu
