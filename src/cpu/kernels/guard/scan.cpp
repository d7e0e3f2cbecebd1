#include "cpu/kernels/guard/scan.h"

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/guard/scan.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/extremes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Zero times a value is zero, unless that is not finite.
template <class T>
bool all_finite(const T* values, Index step, Index count) {
  const Tag<T> d;
  constexpr Index kSums = 4;
  const Vec<T> zero = hn::Zero(d);
  Vec<T> sums[kSums] = {zero, zero, zero, zero};
  Index done = 0;
  for (; step == 1 && done + kSums * kLanes<T> <= count; done += kSums * kLanes<T>) {
    FALTUNG_UNROLL
    for (Index i = 0; i < kSums; ++i) {
      sums[i] = hn::MulAdd(hn::LoadU(d, values + done + i * kLanes<T>), zero, sums[i]);
    }
  }
  T sum = hn::GetLane(hn::SumOfLanes(d, sums[0] + sums[1] + sums[2] + sums[3]));
  for (; done < count; ++done) sum += 0 * values[done * step];
  return sum == 0;
}

template <class T>
void add_magnitudes(const T* values, Index step, Index count, Magnitudes& to) {
  const Tag<T> d;
  constexpr Index kSums = 4;
  const Vec<T> zero = hn::Zero(d);
  Vec<T> sums[kSums] = {zero, zero, zero, zero};
  Vec<T> highest = zero;
  Vec<T> lowest = zero;
  Index done = 0;
  for (; step == 1 && done + kSums * kLanes<T> <= count; done += kSums * kLanes<T>) {
    Vec<T> some[kSums];
    FALTUNG_UNROLL
    for (Index i = 0; i < kSums; ++i) {
      some[i] = hn::LoadU(d, values + done + i * kLanes<T>);
      sums[i] = sums[i] + hn::Abs(some[i]);
    }
    highest = hn::Max(highest, hn::Max(hn::Max(some[0], some[1]), hn::Max(some[2], some[3])));
    lowest = hn::Min(lowest, hn::Min(hn::Min(some[0], some[1]), hn::Min(some[2], some[3])));
  }
  for (; step == 1 && done + kLanes<T> <= count; done += kLanes<T>) {
    const Vec<T> some = hn::LoadU(d, values + done);
    sums[0] = sums[0] + hn::Abs(some);
    highest = hn::Max(highest, some);
    lowest = hn::Min(lowest, some);
  }
  double total = hn::GetLane(hn::SumOfLanes(d, sums[0] + sums[1] + sums[2] + sums[3]));
  T high = hn::GetLane(hn::MaxOfLanes(d, highest));
  T low = hn::GetLane(hn::MinOfLanes(d, lowest));
  for (; done < count; ++done) {
    const T value = values[done * step];
    total += std::abs(value);
    high = std::max(high, value);
    low = std::min(low, value);
  }
  to = {to.total + total, std::max<double>(to.largest, std::max(high, -low)),
        to.negative || low < 0};
}

template <class T>
bool spans_reach(const T* values, Index count, Index span, T least) {
  const Tag<T> d;
  const Index last = count - span + 1 - kLanes<T>;
  const Index near = std::min<Index>(1, span - 1);
  const auto size = [&](const T* at) HWY_ATTR { return hn::Abs(hn::LoadU(d, at)); };
  Vec<T> weakest = hn::Set(d, least);
  for (Index first = 0; first < last + kLanes<T>; first += kLanes<T>) {
    const T* const at = values + std::min(first, last);
    const Vec<T> ends = hn::Max(hn::Max(size(at), size(at + near)),
                                hn::Max(size(at + span - 1 - near), size(at + span - 1)));
    weakest = hn::Min(weakest, hn::Max(ends, size(at + span / 2)));
  }
  return hn::AllTrue(d, hn::Ge(weakest, hn::Set(d, least)));
}

template <class T>
void add_extremes(const T* values, Index rows, Index pitch, Index pairs, Extremes<T>& to) {
  const Tag<T> d;
  RunningExtremes<T> seen(to);
  for (Index row = 0; row < rows; ++row) {
    const T* at = values + row * pitch;
#pragma GCC unroll 2
    for (Index left = pairs; left > 0; --left, at += 2 * kLanes<T>) {
      seen.add(in_register(hn::Load(d, at)), in_register(hn::Load(d, at + kLanes<T>)));
    }
  }
  seen.save(to);
}

template <class T>
void get_scan_kernels(ScanKernels<T>& kernels) {
  kernels = {kLanes<T>, all_finite<T>, add_magnitudes<T>, spans_reach<T>, add_extremes<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
ScanKernels<T> scan_kernels() {
  return FALTUNG_KERNELS(get_scan_kernels, ScanKernels<T>);
}

template ScanKernels<float> scan_kernels();
template ScanKernels<double> scan_kernels();

}  // namespace faltung::cpu
#endif
