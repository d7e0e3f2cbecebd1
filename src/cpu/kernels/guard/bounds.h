// The loops of cpu/guard/mend/judge.h.
#pragma once

#include <cstdint>

#include "core/tensor.h"

namespace faltung::cpu {

inline constexpr Index kWitnessesAtOnce = 4;
inline constexpr Index kBandsAtOnce = 4;
inline constexpr Index kRankedAtOnce = 64;

// One term of a bound: size * |stage[offset]|.
template <class T>
struct Witness {
  std::int32_t offset;
  T size;
};

// One filter's outputs in a region.
template <class T>
struct Doubt {
  T least;     // That their sums of magnitudes must reach; 0 if there is no doubt.
  Index left;  // Outputs that are not known to.
};

// A band of rows of outputs has one row of bounds, from one row of the stage on. A NaN reaches
// anything, so every witness must lie in the window.
template <class T>
struct BoundArgs {
  const T* stage;
  Index pitch;
  const Witness<T>* witnesses;  // [filter]
  Index count;
  Index band;
  Index rows;
  Index cols;
};

// Lists the largest sizes, times `scale`, roughly in order, and equal ones well spread.
template <class T>
struct RankArgs {
  T* sizes;  // With room for twice kRankedAtOnce more.
  const std::int32_t* offsets;
  std::int32_t* places;  // To work in.
  Index count;
  T scale;
  Witness<T>* list;
  Index capacity;
};

template <class Stored, class T>
struct BoundKernels {
  // Sets `left` to 1 for each filter with a bound that falls short. Other threads may do so too.
  void (*screen)(const BoundArgs<T>& args, Doubt<T>* doubts, Index filters);
  // `needs` are 0 or `least`, in rows of whole vectors. Gives the number that it set to 0.
  Index (*clear_reached)(const BoundArgs<T>& args, T least, T* needs, Index pitch);

  // to = the sum over adjacent rows of scale * |from|, for whole vectors. It leaves out what is
  // below `floor`.
  void (*pool)(const T* from, Index rows, Index pitch, T floor, T scale, T* to);

  // Each result is the least magnitude in `depth` rows. They start `step` rows apart.
  void (*erode)(Planes<const Stored> taps, Extents results, Index depth, Index step, Planes<T> to);
  void (*rank)(const RankArgs<T>& args);
};

// For the types of make_typed().
template <class Stored, class T>
BoundKernels<Stored, T> bound_kernels();

}  // namespace faltung::cpu
