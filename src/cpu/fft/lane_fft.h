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

#include <span>
#include <vector>

#include "cpu/fft/fft_recipe.h"
#include "cpu/fft/twiddles.h"
#include "cpu/kernels/fft/fused_pass.h"
#include "cpu/kernels/io/row_copy.h"

namespace faltung::cpu {

// In each transform the first pass reads `from`, the last writes `to`, and `work` holds what lies
// between. Any two of the three may be the same. `upcoming` is told of each point of each pass.
template <class T>
class LaneFft {
 public:
  // With a `spread`, lines are that many times as long, and the last pass, of that radix, is left
  // to the caller.
  LaneFft(const FftRecipe& recipe, Modulus modulus, Index spread = 1);

  // [block][j - 1][re, im], for a further pass over the blocks that the last one leaves.
  std::vector<T> next_twiddles(int radix) const { return twiddles_.of_next(radix); }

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

  // forward(), a product with the conjugates of `filters`, and inverse(). With only one pass, all
  // points are read.
  void correlate(Lines<const T> from, Lines<T> work, Lines<T> to, Lines<const T> filters,
                 Index lines, Index live_inputs, Index live_outputs, Lookahead upcoming) const;

  // A right-angle transform of an array's columns, and its inverse, in place but for the array.
  // Those are taken `together` lines at a time, to stay in the first-level cache.
  void forward(ArrayLines<const T> from, Lines<T> to, Index lines, Index together,
               Extremes<T>& seen, bool distant, Upcoming* upcoming) const;
  void inverse(Lines<T> from, ArrayLines<T> to, Index lines, Index together, const T* bias,
               bool uncached, Upcoming* upcoming) const;

  // That inverse, for adjacent lines that should bypass the caches but do not each fill a line of
  // those. The rows of a butterfly gather in `room`, which holds at least one line's. All
  // lanes have the same bias.
  void inverse_by_runs(Lines<T> from, ArrayLines<T> to, Index lines, Index together, const T* bias,
                       std::span<T> room, Upcoming* upcoming) const;

  // One line in place, depth first: blocks of up to `cached` points take all their passes at once.
  // Calls visit(end) after each of those, or before it in the inverse. They come in order.
  template <class Visit>
  void forward_by_blocks(Lines<T> line, Index cached, const Visit& visit, Index pass = 0,
                         Index block = 0) const {
    const Index size = passes_[pass].radix * passes_[pass].span;
    const bool leaf = size <= cached || pass + 1 == pass_count();
    const Lines<T> own = line.at(0, block * size);
    forward_passes({pass, leaf ? pass_count() - pass : 1}, block, 1, own.read_only(), own, own, 1,
                   length_, nullptr);
    if (leaf) return visit((block + 1) * size);
    for (Index j = 0; j < passes_[pass].radix; ++j)
      forward_by_blocks(line, cached, visit, pass + 1, block * passes_[pass].radix + j);
  }
  template <class Visit>
  void inverse_by_blocks(Lines<T> line, Index cached, const Visit& visit, Index pass = 0,
                         Index block = 0) const {
    const Index size = passes_[pass].radix * passes_[pass].span;
    const bool leaf = size <= cached || pass + 1 == pass_count();
    if (leaf) visit((block + 1) * size);
    for (Index j = 0; !leaf && j < passes_[pass].radix; ++j)
      inverse_by_blocks(line, cached, visit, pass + 1, block * passes_[pass].radix + j);
    const Lines<T> own = line.at(0, block * size);
    inverse_passes({pass, leaf ? pass_count() - pass : 1}, block, 1, own.read_only(), own, own, 1,
                   length_, nullptr);
  }

 private:
  struct Pass {
    PassKernels<T> kernels;
    FusedKernels<T> fused;
    Index radix;
    Index blocks;
    Index span;
    std::vector<T> twiddles;
  };

  // Some of the passes. They follow `blocks` blocks of the first of them, from block `band` on.
  void forward_passes(Range passes, Index band, Index blocks, Lines<const T> from, Lines<T> work,
                      Lines<T> to, Index lines, Index live, Upcoming* upcoming) const;
  void inverse_passes(Range passes, Index band, Index blocks, Lines<const T> from, Lines<T> work,
                      Lines<T> to, Index lines, Index live, Upcoming* upcoming) const;
  void inverse_later_passes(Lines<T> from, Index lines, Index together, Upcoming* upcoming) const;
  Index pass_count() const { return static_cast<Index>(passes_.size()); }

  Index length_;
  Index bands_;
  Index skipped_;
  Modulus modulus_;
  Twiddles<T> twiddles_;
  std::vector<Pass> passes_;
  RowCopyKernels<T> copy_ = row_copy_kernels<T>();
};

}  // namespace faltung::cpu
