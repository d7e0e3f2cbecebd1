#include "cpu/kernels/fft/row_taps.h"

#include <array>
#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/row_taps.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// The two halves of sum += (x + iy) * conjugate(tap).
template <class V>
HWY_INLINE void add_real_part(V x, Complex<V> tap, Complex<V>& sum) {
  sum = {in_register(mul_add(x, tap.re, sum.re)), in_register(neg_mul_add(x, tap.im, sum.im))};
}

template <class V>
HWY_INLINE void add_imaginary_part(V y, Complex<V> tap, Complex<V>& sum) {
  sum = {in_register(mul_add(y, tap.im, sum.re)), in_register(mul_add(y, tap.re, sum.im))};
}

#if HWY_TARGET == HWY_AVX3

// A vector is a cache line here, so an unaligned load spans two and takes as long as five
// multiply-adds. Three adjacent taps share each load. They have sums of their own, which are
// shifted into place at the end.
constexpr int kPhases = kTapOverreach + 1;
constexpr int kTapVectors = 4;

// Moves the lanes up, and fills the first ones with the last ones of `before`.
template <int Lanes, class T>
HWY_INLINE Complex<Vec<T>> delayed(Complex<Vec<T>> x, Complex<Vec<T>> before) {
  const auto part = [](Vec<T> high, Vec<T> low) HWY_ATTR {
    const Tag<std::int32_t> words;
    constexpr int kDropped = (kLanes<T> - Lanes) * sizeof(T) / sizeof(std::int32_t);
    return hn::BitCast(Tag<T>(), Vec<std::int32_t>{_mm512_maskz_alignr_epi32(
                                     0xffff, hn::BitCast(words, high).raw,
                                     hn::BitCast(words, low).raw, kDropped)});
  };
  return {part(x.re, before.re), part(x.im, before.im)};
}

// of[phase] has the taps that leave this remainder, as if they met the inputs of the first.
template <class T, int Vectors>
struct PhaseSums {
  HWY_INLINE PhaseSums(SplitRows<const T> from, SplitRows<const T> taps, Index count) {
    FALTUNG_UNROLL
    for (int i = 0; i < kPhases * Vectors; ++i)
      of[i / Vectors][i % Vectors] = {hn::Zero(Tag<T>()), hn::Zero(Tag<T>())};
    Index k = 0;
    for (; k + kPhases <= count; k += kPhases) add<kPhases>(from.at(0, k), taps.at(0, k));
    if (count - k == 2) add<2>(from.at(0, k), taps.at(0, k));
    if (count - k == 1) add<1>(from.at(0, k), taps.at(0, k));
  }

  template <int Phases>
  HWY_INLINE void add(SplitRows<const T> from, SplitRows<const T> taps) {
    const Tag<T> d;
    Complex<Vec<T>> tap[Phases];
    FALTUNG_UNROLL
    for (int k = 0; k < Phases; ++k)
      tap[k] = {hn::Set(d, taps.data[k]), hn::Set(d, taps.data[k + taps.pitch])};
    const T* const reals = opaque(from.data);
    const T* const imaginaries = opaque(from.data + from.pitch);
    FALTUNG_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      const Vec<T> x = in_register(hn::LoadU(d, reals + i * kLanes<T>));
      FALTUNG_UNROLL
      for (int k = 0; k < Phases; ++k) add_real_part(x, tap[k], of[k][i]);
    }
    FALTUNG_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      const Vec<T> y = in_register(hn::LoadU(d, imaginaries + i * kLanes<T>));
      FALTUNG_UNROLL
      for (int k = 0; k < Phases; ++k) add_imaginary_part(y, tap[k], of[k][i]);
    }
  }

  Complex<Vec<T>> of[kPhases][Vectors];
};

// Gives a row's sums from left to right, `Vectors` at a time.
template <class T, int Vectors>
class RowSummer {
 public:
  HWY_INLINE RowSummer(SplitRows<const T> from, SplitRows<const T> taps, Index count)
      : taps_(taps), count_(count) {
    const PhaseSums<T, 1> start(from, taps, count);
    FALTUNG_UNROLL
    for (int k = 0; k < kPhases - 1; ++k)
      before_[k] = delayed<kLanes<T> - (kPhases - 1), T>(start.of[k][0], start.of[k][0]);
  }

  HWY_INLINE void next(SplitRows<const T> from, Complex<Vec<T>> (&sums)[Vectors]) {
    const PhaseSums<T, Vectors> phases(from.at(0, kPhases - 1), taps_, count_);
    FALTUNG_UNROLL
    for (int i = 0; i < Vectors; ++i) {
      sums[i] = plus(plus(delayed<2, T>(phases.of[0][i], before_[0]),
                          delayed<1, T>(phases.of[1][i], before_[1])),
                     phases.of[2][i]);
      before_[0] = phases.of[0][i];
      before_[1] = phases.of[1][i];
    }
  }

 private:
  SplitRows<const T> taps_;
  Index count_;
  Complex<Vec<T>> before_[kPhases - 1];
};

#else

// Two sums for each; the other registers hold two taps and an input.
constexpr int kTapVectors = (kRegisters - 5) / 2;

// Gives a row's sums, `Vectors` at a time.
template <class T, int Vectors>
class RowSummer {
 public:
  using Sums = Complex<Vec<T>>[Vectors];

  HWY_INLINE RowSummer(SplitRows<const T> /*from*/, SplitRows<const T> taps, Index count)
      : taps_(taps), count_(count) {}

  HWY_INLINE void next(SplitRows<const T> from, Sums& sums) const {
    FALTUNG_UNROLL
    for (int i = 0; i < Vectors; ++i) sums[i] = {hn::Zero(Tag<T>()), hn::Zero(Tag<T>())};
    for (Index start = 0; start < count_; start += 2 * kLanes<T>) {
      const Index end = std::min(start + kLanes<T>, count_);
      const Index paired = std::min(end, count_ - kLanes<T>);
      Index k = start;
      for (; k < paired; ++k) add<2>(from.at(0, k), taps_.at(0, k), sums);
      for (; k < end; ++k) add<1>(from.at(0, k), taps_.at(0, k), sums);
    }
  }

 private:
  // `Taps` taps that are a vector apart, and so meet the same unaligned loads.
  template <int Taps>
  static HWY_INLINE void add(SplitRows<const T> from, SplitRows<const T> taps, Sums& sums) {
    const Tag<T> d;
    Complex<Vec<T>> tap[Taps];
    FALTUNG_UNROLL
    for (int k = 0; k < Taps; ++k) {
      tap[k] = {hn::Set(d, taps.data[k * kLanes<T>]),
                hn::Set(d, taps.data[k * kLanes<T> + taps.pitch])};
    }
    const T* const reals = opaque(from.data);
    const T* const imaginaries = opaque(from.data + from.pitch);
    FALTUNG_UNROLL
    for (int i = 0; i < Vectors + Taps - 1; ++i) {
      const Vec<T> x = in_register(hn::LoadU(d, reals + i * kLanes<T>));
      FALTUNG_UNROLL
      for (int k = 0; k < Taps; ++k) {
        if (i >= k && i - k < Vectors) add_real_part(x, tap[k], sums[i - k]);
      }
    }
    FALTUNG_UNROLL
    for (int i = 0; i < Vectors + Taps - 1; ++i) {
      const Vec<T> y = in_register(hn::LoadU(d, imaginaries + i * kLanes<T>));
      FALTUNG_UNROLL
      for (int k = 0; k < Taps; ++k) {
        if (i >= k && i - k < Vectors) add_imaginary_part(y, tap[k], sums[i - k]);
      }
    }
  }

  SplitRows<const T> taps_;
  Index count_;
};

#endif

// `groups` groups of vectors in each row, from column `first` on.
template <class T, int Vectors>
void correlate_groups(const RowTapsArgs<T>& given, Index first, Index groups) {
  const Tag<T> d;
  const RowTapsArgs<T> args = given;  // Vector stores may alias anything that has an address.
  constexpr Index kWidth = kLanes<T>;
  for (Index row = 0; row < args.rows; ++row) {
    RowSummer<T, Vectors> summer(args.from.at(row, first), args.taps.at(row), args.tap_count);
    for (Index col = first; col < first + groups * Vectors * kWidth; col += Vectors * kWidth) {
      args.upcoming.advance(Vectors);
      Complex<Vec<T>> sums[Vectors];
      summer.next(args.from.at(row, col), sums);
      T* const re = args.to.at(row, col).data;
      T* const im = re + args.to.pitch;
      if (args.accumulate) {
        FALTUNG_UNROLL
        for (int i = 0; i < Vectors; ++i)
          sums[i] = plus(sums[i], {hn::Load(d, re + i * kWidth), hn::Load(d, im + i * kWidth)});
      }
      FALTUNG_UNROLL
      for (int i = 0; i < Vectors; ++i) {
        hn::Store(sums[i].re, d, re + i * kWidth);
        hn::Store(sums[i].im, d, im + i * kWidth);
      }
    }
  }
}

template <class T, std::size_t... Less>
constexpr auto correlators(std::index_sequence<Less...> /*counts*/) {
  return std::array{correlate_groups<T, Less + 1>...};
}

template <class T>
void correlate_rows(const RowTapsArgs<T>& args) {
  static constexpr auto kOfSize = correlators<T>(std::make_index_sequence<kTapVectors>());
  const Index groups = ceil_div(args.vectors, kTapVectors);
  const Index small = args.vectors / groups;
  const Index large_groups = args.vectors % groups;
  if (large_groups > 0) kOfSize[small](args, 0, large_groups);
  kOfSize[small - 1](args, large_groups * (small + 1) * kLanes<T>, groups - large_groups);
}

template <class T>
void get_row_taps_kernels(RowTapsKernels<T>& kernels) {
  kernels = {kTapVectors, correlate_rows<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
RowTapsKernels<T> row_taps_kernels() {
  return FALTUNG_KERNELS(get_row_taps_kernels, RowTapsKernels<T>);
}

template RowTapsKernels<float> row_taps_kernels();
template RowTapsKernels<double> row_taps_kernels();

}  // namespace faltung::cpu
#endif
