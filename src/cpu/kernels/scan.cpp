#include "cpu/kernels/scan.h"

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/scan.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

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
void add_extremes(const T* values, Index rows, Index pitch, Index vectors, Extremes<T>& to) {
  const Tag<std::int32_t> signs;
  const Tag<std::uint32_t> words;
  constexpr Index kWords = kLanes<std::uint32_t>;
  // Without SIMD, a double is two vectors of words.
  for (Index part = 0; part < kLanes<T> * Index{sizeof(T) / 4}; part += kWords) {
    const auto load = [&](const T* from) HWY_ATTR {
      return in_register(hn::LoadU(words, reinterpret_cast<const std::uint32_t*>(from) + part));
    };
    auto positive = hn::LoadU(signs, to.positive.data() + part);
    auto any = hn::LoadU(words, to.any.data() + part);
    for (Index row = 0; row < rows; ++row) {
      const T* const first = values + row * pitch;
      const T* const last = first + (vectors - 1) * kLanes<T>;
      // From both ends, which halves the chain and needs no tail.
      for (Index i = 0; i < (vectors + 1) / 2 * kLanes<T>; i += kLanes<T>) {
        const auto a = load(first + i);
        const auto b = load(last - i);
        positive = hn::Max(positive, hn::Max(hn::BitCast(signs, a), hn::BitCast(signs, b)));
        any = hn::Max(any, hn::Max(a, b));
      }
    }
    hn::StoreU(positive, signs, to.positive.data() + part);
    hn::StoreU(any, words, to.any.data() + part);
  }
}

template <class T>
void get_scan_kernels(ScanKernels<T>& kernels) {
  kernels = {all_finite<T>, add_magnitudes<T>, add_extremes<T>};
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
