// One pass of a batch of FFTs, with a separate transform in each SIMD lane.
#pragma once

#include <algorithm>
#include <array>
#include <type_traits>

#include "core/arithmetic.h"
#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

inline constexpr std::array<int, 12> kRadices = {2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16};

constexpr std::size_t place_of_radix(int radix) {
  return std::find(kRadices.begin(), kRadices.end(), radix) - kRadices.begin();
}

// [line][point] of complex vectors. Strides count scalars.
template <class T>
struct Lines {
  T* data;
  Index line_stride;
  Index point_stride;

  Lines at(Index line, Index point = 0) const {
    return {data + line * line_stride + point * point_stride, line_stride, point_stride};
  }
  Lines<const T> read_only() const { return {data, line_stride, point_stride}; }
};

// Each line is `blocks` blocks of radix * span points. A forward pass multiplies point
// j * span + s of a block by the block's j-th twiddle, and then transforms over j. An inverse pass
// undoes that, but for a factor of the radix. A pruned pass has one block.
template <class T>
struct PassArgs {
  Lines<const T> from;
  Lines<T> to;  // May equal `from`.
  Index lines;
  Index blocks;
  Index span;
  const T* twiddles;   // [block][j - 1][re, im]
  Index live;          // Pruned passes take later points of a block as zero, or do not write them.
  Upcoming* upcoming;  // Told of each point; or null.
};

template <class T>
struct PassKernels {
  using Pass = void (*)(const PassArgs<T>&);

  Pass forward;
  Pass forward_pruned;
  Pass forward_untwiddled;
  Pass inverse;
  Pass inverse_untwiddled_pruned;
};

template <class T>
using PassTable = std::array<PassKernels<T>, kRadices.size()>;

// In the order of kRadices. For float and double.
template <class T>
PassTable<T> pass_kernels();

}  // namespace faltung::cpu
