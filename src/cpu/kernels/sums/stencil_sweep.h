// A direct sum for filters that share no inputs. It gets its reuse from the rows instead: each
// vector that it loads serves every output row that a column of taps carries it to.
#pragma once

#include <cstdint>

#include "core/arithmetic.h"
#include "cpu/kernels/io/upcoming.h"

namespace faltung::cpu {

inline constexpr Index kMaxSweepHeight = 7;
inline constexpr Index kSweepRows = 8;

// The fewest rows, from `rows` on, that a sweep covers without computing any twice.
constexpr Index whole_sweep_rows(Index rows) {
  return rows % kSweepRows == 1 ? rows : round_up(rows, kSweepRows / 2);
}

template <class T>
struct Rows {
  T* data = nullptr;
  Index pitch = 0;
};

// to[y][x] = from[y][x] + bias + the sum over columns c and i < height of
//            weights[c][i] * input[y + i][x + offsets[c]].
//
// With a `period`, a row interleaves that many channels. Each weight, and the bias, is then a
// pattern of `period` values that goes on for a further vector.
//
// A ragged end is covered by a step that overlaps the one before, so `width` is at least a vector,
// and `from` may be `to` only if the rows and the vectors are whole.
template <class T>
struct SweepArgs {
  Rows<const T> input;
  const std::int32_t* offsets = nullptr;
  Index columns = 0;
  Index height = 0;
  const T* weights = nullptr;
  Index period = 0;         // 0 for plain numbers.
  Index pattern_pitch = 1;  // Scalars from one pattern to the next.
  Rows<const T> from = {};  // May be null,
  const T* bias = nullptr;  // and so may this.
  bool plain_nans = false;  // Whether every NaN is stored as the same one.
  Rows<T> to;
  Index to_gap = 0;  // Scalars that `to` skips after each period, which is then whole vectors.
  Index rows;
  Index width;
  Lookahead upcoming;  // Told of each vector of sums.
};

template <class T>
using Sweep = void (*)(const SweepArgs<T>& args);

// For float and double.
template <class T>
Sweep<T> sweep_kernel();

}  // namespace faltung::cpu
