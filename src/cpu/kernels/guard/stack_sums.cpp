#include "cpu/kernels/guard/stack_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/guard/stack_sums.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Zeros from `count` on.
template <class T>
HWY_INLINE Vec<T> load_first(const T* from, Index count) {
  const Tag<T> d;
  const Vec<T> all = hn::LoadU(d, from);
  return count >= kLanes<T>
             ? all
             : hn::IfThenElseZero(hn::FirstN(d, static_cast<std::size_t>(count)), all);
}

template <class T>
HWY_INLINE std::uint64_t bits_of_values(Vec<T> some) {
  const Tag<T> d;
  return bits_of_mask(d, hn::Not(hn::Eq(some, hn::Zero(d)))) & ((1U << kLanes<T>)-1);
}

template <class T>
Contents survey_plane(const T* values, Index rows, Index cols, Extent* extents) {
  const Tag<T> d;
  Contents contents;
  Vec<T> high = hn::Zero(d);
  Vec<T> low = hn::Zero(d);
  for (Index row = 0; row < rows; ++row, values += cols) {
    Index first = cols;
    Index end = 0;
    for (Index col = 0; col < cols; col += kLanes<T>) {
      Vec<T> some = load_first(values + col, cols - col);
      const std::uint64_t bits = bits_of_values<T>(some);
      if (bits == 0) continue;
      contents.values += std::popcount(bits);
      if (end == 0) first = col + std::countr_zero(bits);
      end = col + 64 - std::countl_zero(bits);
      if (const auto nans = hn::IsNaN(some); !hn::AllFalse(d, nans)) {
        contents.nans += static_cast<Index>(hn::CountTrue(d, nans));
        some = hn::IfThenZeroElse(nans, some);
      }
      high = hn::Max(high, some);
      low = hn::Min(low, some);
    }
    extents[row] = {static_cast<std::int32_t>(first), static_cast<std::int32_t>(end)};
  }
  const T least = hn::GetLane(hn::MinOfLanes(d, low));
  contents.largest = std::max(hn::GetLane(hn::MaxOfLanes(d, high)), -least);
  contents.negative = least < 0;
  return contents;
}

template <class T>
T clipped_sum(const T* values, Index pitch, Index rows, Index cols, T clip) {
  const Tag<T> d;
  const Vec<T> most = hn::Set(d, clip);
  Vec<T> sums[2] = {hn::Zero(d), hn::Zero(d)};
  for (Index row = 0; row < rows; ++row, values += pitch) {
    for (Index col = 0; col < cols; col += kLanes<T>) {
      const Vec<T> sum = sums[0] + hn::Min(hn::Abs(load_first(values + col, cols - col)), most);
      sums[0] = sums[1];
      sums[1] = sum;
    }
  }
  return hn::GetLane(hn::SumOfLanes(d, sums[0] + sums[1]));
}

template <class T>
void add_terms(const TermArgs<T>& args, Terms& to) {
  const Tag<double> d;
  constexpr Index kWide = kLanes<double>;
  constexpr Index kRowsAtOnce = 4;
  Vec<double> sum = hn::Zero(d);
  Vec<double> magnitudes = hn::Zero(d);
  const auto add = [&](Vec<double> terms) HWY_ATTR {
    sum = sum + terms;
    magnitudes = magnitudes + hn::Abs(terms);
  };
  const auto flush = [&]() HWY_ATTR {
    to.sum += hn::GetLane(hn::SumOfLanes(d, sum));
    to.magnitudes += hn::GetLane(hn::SumOfLanes(d, magnitudes));
    sum = magnitudes = hn::Zero(d);
  };
  Index held = 0;
  for (Index row = args.rows.first; row < args.rows.end(); ++row) {
    Index col = std::max<Index>(0, args.extents[row].first - args.col);
    const Index end = std::min(args.cols, args.extents[row].end - args.col);
    if (col >= end) continue;
    const T* const inputs = args.inputs + row * args.pitch;
    const T* const taps = args.taps + row * args.tap_pitch;
    for (; col < end && col + kWide <= args.cols; col += kWide)
      add(load_as(d, inputs + col) * load_as(d, taps + col));
    if (const Index last = args.cols - kWide; col < end && last >= 0) {
      add(hn::IfThenZeroElse(hn::FirstN(d, static_cast<std::size_t>(col - last)),
                             load_as(d, inputs + last) * load_as(d, taps + last)));
    } else {
      for (; col < end; ++col) {
        const double term = double{inputs[col]} * taps[col];
        to.sum += term;
        to.magnitudes += std::abs(term);
      }
    }
    ++to.rows;
    if (++held < kRowsAtOnce) continue;
    held = 0;
    flush();
    if (to.magnitudes >= args.enough) return;
  }
  if (held > 0) flush();
}

template <class T>
void spread(const SpreadArgs<T>& given) {
  const Tag<double> d;
  const SpreadArgs<T> args = given;  // Vector stores may alias anything that has an address.
  for (Index first = args.cols.first; first < args.cols.end(); first += kLanes<T>) {
    for (std::uint64_t bits =
             bits_of_values<T>(load_first(args.inputs + first, args.cols.end() - first));
         bits != 0; bits &= bits - 1) {
      const Index col = first + std::countr_zero(bits);
      const Vec<double> value = hn::Set(d, args.inputs[col]);
      const double* taps = args.taps;
      double* sums = args.sums + col;
      for (Index row = 0; row < args.rows; ++row, taps += args.reach, sums += args.pitch) {
        for (Index at = 0; at < args.reach; at += kLanes<double>)
          hn::StoreU(hn::MulAdd(value, hn::Load(d, taps + at), hn::LoadU(d, sums + at)), d,
                     sums + at);
      }
    }
  }
}

template <class T>
void get_stack_kernels(StackKernels<T>& kernels) {
  kernels = {survey_plane<T>, clipped_sum<T>, add_terms<T>, spread<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
StackKernels<T> stack_kernels() {
  return FALTUNG_KERNELS(get_stack_kernels, StackKernels<T>);
}

template StackKernels<float> stack_kernels();
template StackKernels<double> stack_kernels();

}  // namespace faltung::cpu
#endif
