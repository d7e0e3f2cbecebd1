#include "cpu/kernels/row_taps.h"

#include <array>
#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/row_taps.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Two sums for each; the other registers hold two taps and an input.
constexpr int kTapVectors = (kRegisters - 5) / 2;

template <class T, int Vectors>
struct TapSums {
  // `Taps` taps that are a vector apart, and so meet the same unaligned loads.
  template <int Taps>
  HWY_INLINE void add(SplitRows<const T> from, SplitRows<const T> taps) {
    const Tag<T> d;
    Vec<T> tap_re[Taps];
    Vec<T> tap_im[Taps];
    FALTUNG_UNROLL
    for (int k = 0; k < Taps; ++k) {
      tap_re[k] = hn::Set(d, taps.data[k * kLanes<T>]);
      tap_im[k] = hn::Set(d, taps.data[k * kLanes<T> + taps.pitch]);
    }
    const T* const reals = opaque(from.data);
    const T* const imaginaries = opaque(from.data + from.pitch);
    FALTUNG_UNROLL
    for (int i = 0; i < Vectors + Taps - 1; ++i) {
      const Vec<T> x = in_register(hn::LoadU(d, reals + i * kLanes<T>));
      FALTUNG_UNROLL
      for (int k = 0; k < Taps; ++k) {
        if (i < k || i - k >= Vectors) continue;
        re[i - k] = hn::MulAdd(x, tap_re[k], re[i - k]);
        im[i - k] = hn::NegMulAdd(x, tap_im[k], im[i - k]);
      }
    }
    FALTUNG_UNROLL
    for (int i = 0; i < Vectors + Taps - 1; ++i) {
      const Vec<T> y = in_register(hn::LoadU(d, imaginaries + i * kLanes<T>));
      FALTUNG_UNROLL
      for (int k = 0; k < Taps; ++k) {
        if (i < k || i - k >= Vectors) continue;
        re[i - k] = hn::MulAdd(y, tap_im[k], re[i - k]);
        im[i - k] = hn::MulAdd(y, tap_re[k], im[i - k]);
      }
    }
  }

  Vec<T> re[Vectors];
  Vec<T> im[Vectors];
};

// `groups` groups of vectors in each row, from column `first` on.
template <class T, int Vectors>
void correlate_groups(const RowTapsArgs<T>& given, Index first, Index groups) {
  const Tag<T> d;
  const RowTapsArgs<T> args = given;  // Vector stores may alias anything that has an address.
  constexpr Index kWidth = kLanes<T>;
  for (Index row = 0; row < args.rows; ++row) {
    const SplitRows<const T> taps = args.taps.at(row);
    for (Index col = first; col < first + groups * Vectors * kWidth; col += Vectors * kWidth) {
      args.upcoming.advance(Vectors);
      const SplitRows<const T> from = args.from.at(row, col);
      TapSums<T, Vectors> sums;
      FALTUNG_UNROLL
      for (int i = 0; i < Vectors; ++i) sums.re[i] = sums.im[i] = hn::Zero(d);
      for (Index start = 0; start < args.tap_count; start += 2 * kWidth) {
        const Index end = std::min(start + kWidth, args.tap_count);
        const Index paired = std::min(end, args.tap_count - kWidth);
        Index k = start;
        for (; k < paired; ++k) sums.template add<2>(from.at(0, k), taps.at(0, k));
        for (; k < end; ++k) sums.template add<1>(from.at(0, k), taps.at(0, k));
      }
      T* const re = args.to.at(row, col).data;
      T* const im = re + args.to.pitch;
      if (args.accumulate) {
        FALTUNG_UNROLL
        for (int i = 0; i < Vectors; ++i) {
          sums.re[i] += hn::Load(d, re + i * kWidth);
          sums.im[i] += hn::Load(d, im + i * kWidth);
        }
      }
      FALTUNG_UNROLL
      for (int i = 0; i < Vectors; ++i) {
        hn::Store(sums.re[i], d, re + i * kWidth);
        hn::Store(sums.im[i], d, im + i * kWidth);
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
