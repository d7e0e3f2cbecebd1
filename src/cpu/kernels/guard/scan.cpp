#include "cpu/kernels/guard/scan.h"

#include <cmath>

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
bool all_whole(const T* values, Index step, Index count) {
  const Tag<T> d;
  Index done = 0;
  for (; step == 1 && done + kLanes<T> <= count; done += kLanes<T>) {
    const Vec<T> some = hn::LoadU(d, values + done);
    if (!hn::AllFalse(d, hn::Gt(hn::Abs(some - hn::Round(some)), hn::Zero(d)))) return false;
  }
  for (; done < count; ++done) {
    if (std::abs(values[done * step] - std::rint(values[done * step])) > 0) return false;
  }
  return true;
}

// Adding zero gives a zero its usual sign.
template <class T>
void round_values(T* values, Index step, Index count) {
  const Tag<T> d;
  Index done = 0;
  for (; step == 1 && done + kLanes<T> <= count; done += kLanes<T>)
    hn::StoreU(hn::Round(hn::LoadU(d, values + done)) + hn::Zero(d), d, values + done);
  for (; done < count; ++done) values[done * step] = std::rint(values[done * step]) + 0;
}

template <class T>
struct RunningMoments {
  HWY_INLINE RunningMoments()
      : total(hn::Zero(Tag<T>())), sum(total), squares(total), largest(total) {}

  HWY_INLINE void add(Vec<T> a, Vec<T> b) {
    total = total + (hn::Abs(a) + hn::Abs(b));
    sum = sum + (a + b);
    squares = squares + hn::MulAdd(a, a, b * b);
    largest = hn::Max(largest, hn::Max(hn::Abs(a), hn::Abs(b)));
  }

  Vec<T> total;
  Vec<T> sum;
  Vec<T> squares;
  Vec<T> largest;
};

template <class T>
void add_moments(const T* values, Index step, Index count, Moments& to) {
  const Tag<T> d;
  constexpr Index kBlock = 1 << 14;  // Longer sums would stall in float32.
  Index done = 0;
  while (step == 1 && done + 2 * kLanes<T> <= count) {
    RunningMoments<T> some;
    const Index end = std::min(count, done + kBlock);
    for (; done + 2 * kLanes<T> <= end; done += 2 * kLanes<T>)
      some.add(hn::LoadU(d, values + done), hn::LoadU(d, values + done + kLanes<T>));
    to.total += hn::GetLane(hn::SumOfLanes(d, some.total));
    to.sum += hn::GetLane(hn::SumOfLanes(d, some.sum));
    to.squares += hn::GetLane(hn::SumOfLanes(d, some.squares));
    to.largest = std::max<double>(to.largest, hn::GetLane(hn::MaxOfLanes(d, some.largest)));
  }
  Moments rest = to;
  for (; done < count; ++done) {
    const double value = values[done * step];
    rest = {rest.total + std::abs(value), rest.sum + value, rest.squares + value * value,
            std::max(rest.largest, std::abs(value))};
  }
  to = rest;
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
void raise_lanes(const T* values, Index count, Index step, T* to) {
  const Tag<T> d;
  Vec<T> largest = hn::LoadU(d, to);
  for (Index i = 0; i < count; ++i) largest = hn::Max(largest, hn::Load(d, values + i * step));
  hn::StoreU(largest, d, to);
}

template <class T, int Together, bool Centred>
HWY_INLINE Vec<T> energy_of(const Groups<T>& groups, Index first) {
  const Tag<T> d;
  const auto load = [&](const T* at) HWY_ATTR {
    return Centred ? hn::Load(d, at) - hn::LoadU(d, groups.centre) : in_register(hn::Load(d, at));
  };
  Vec<T> sums[Together];
  FALTUNG_UNROLL
  for (int i = 0; i < Together; ++i) sums[i] = hn::Zero(d);
  const T* at = groups.values + first * groups.step;
  for (Index left = groups.pairs; left > 0; --left, at += groups.pair_step) {
    FALTUNG_UNROLL
    for (int i = 0; i < Together; ++i) {
      const Vec<T> a = load(at + i * groups.step);
      const Vec<T> b = load(at + i * groups.step + groups.partner);
      sums[i] = hn::MulAdd(a, a, hn::MulAdd(b, b, sums[i]));
    }
  }
  FALTUNG_UNROLL
  for (int i = 1; i < Together; ++i) sums[0] = hn::Max(sums[0], sums[i]);
  return sums[0];
}

template <class T, bool Centred>
void raise_energies_of(const Groups<T> groups, T* energies) {
  const Tag<T> d;
  constexpr int kTogether = 4;
  Vec<T> largest = hn::LoadU(d, energies);
  Index done = 0;
  for (; done + kTogether <= groups.count; done += kTogether)
    largest = hn::Max(largest, energy_of<T, kTogether, Centred>(groups, done));
  for (; done < groups.count; ++done)
    largest = hn::Max(largest, energy_of<T, 1, Centred>(groups, done));
  hn::StoreU(largest, d, energies);
}

template <class T>
void raise_energies(const Groups<T>& groups, T* energies) {
  groups.centre == nullptr ? raise_energies_of<T, false>(groups, energies)
                           : raise_energies_of<T, true>(groups, energies);
}

template <class T>
T largest_energy(const T* values, Index count, Index vectors) {
  const Tag<T> d;
  Vec<T> largest = hn::Zero(d);
  for (; count > 0; --count) {
    Vec<T> sum = hn::Zero(d);
    for (Index left = vectors; left > 0; --left, values += kLanes<T>) {
      const Vec<T> some = hn::Load(d, values);
      sum = hn::MulAdd(some, some, sum);
    }
    largest = hn::Max(largest, hn::SumOfLanes(d, sum));
  }
  return hn::GetLane(largest);
}

template <class T>
void get_scan_kernels(ScanKernels<T>& kernels) {
  kernels = {kLanes<T>,       all_finite<T>,  all_whole<T>,      round_values<T>,  add_moments<T>,
             add_extremes<T>, raise_lanes<T>, raise_energies<T>, largest_energy<T>};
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
