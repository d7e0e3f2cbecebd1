// Complex FFTs of many lines at once, with one transform in each SIMD lane.
//
// A line is a polynomial, and its spectrum is its value at the roots of x^n - c. Each pass splits
// every modulus x^m - c into `radix` smaller ones, so a block's twiddles are a few scalars and no
// butterfly shuffles. Frequencies come out in a scrambled order, which products do not mind and
// the inverse expects.
//
// With c = 1 this is the usual FFT. With c = i it transforms real data at half the cost: a real
// line of 2n values, with its halves as the real and imaginary parts, is its own remainder modulo
// x^n - i. The n values that result determine products modulo x^2n + 1, whose wrapped terms differ
// in sign from cyclic ones; but overlap-save discards those anyway. No frequency is a special case.
#pragma once

#include <vector>

#include "cpu/algorithms/fft_recipe.h"
#include "cpu/kernels/fft_pass.h"

namespace faltung::cpu {

enum class Modulus { cyclic, right_angle };  // x^n - 1, x^n - i

// In each transform the first pass reads `from`, the last writes `to`, and `work` holds what lies
// between. Any two of the three may be the same. `upcoming` is told of each point of each pass.
template <class T>
class LaneFft {
 public:
  LaneFft(const FftRecipe& recipe, Modulus modulus);

  Index length() const { return length_; }
  Index bands() const { return bands_; }
  Index band_length() const { return length_ / bands_; }

  // Points from `live` on are taken as zero, and not read.
  void forward(Lines<const T> from, Lines<T> work, Lines<T> to, Index lines, Index live,
               Upcoming* upcoming = nullptr) const;

  // Points band * band_length() onwards of the same, for live <= band_length(), written from
  // point 0 of `work` and `to`.
  void forward_band(Index band, Lines<const T> from, Lines<T> work, Lines<T> to, Index lines,
                    Index live, Upcoming* upcoming = nullptr) const;

  // Gives length() times the inverse. A cyclic transform writes only the first `live` points.
  void inverse(Lines<const T> from, Lines<T> work, Lines<T> to, Index lines, Index live,
               Upcoming* upcoming = nullptr) const;

 private:
  struct Pass {
    PassKernels<T> kernels;
    Index radix;
    Index blocks;
    Index span;
    std::vector<T> twiddles;
  };

  void forward_from(std::size_t first, Index band, Lines<const T> from, Lines<T> work, Lines<T> to,
                    Index lines, Index live, Upcoming* upcoming) const;

  Index length_;
  Index bands_;
  std::size_t skipped_;
  Modulus modulus_;
  std::vector<Pass> passes_;
};

}  // namespace faltung::cpu
