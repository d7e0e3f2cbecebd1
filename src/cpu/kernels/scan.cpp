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
void get_all_finite(AllFinite<T>& kernel) {
  kernel = all_finite<T>;
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
AllFinite<T> all_finite_kernel() {
  return FALTUNG_KERNELS(get_all_finite, AllFinite<T>);
}

template AllFinite<float> all_finite_kernel();
template AllFinite<double> all_finite_kernel();

}  // namespace faltung::cpu
#endif
