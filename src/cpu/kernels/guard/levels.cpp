// These loops mix lane widths, which compilers vectorise more neatly than Highway can spell.
#include "cpu/kernels/guard/levels.h"

#include <cmath>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/guard/levels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class T>
bool raise_levels(const T* HWY_RESTRICT values, Level* HWY_RESTRICT levels, Index count) {
  BitsOf<T> negative = 0;
  for (Index i = 0; i < count; ++i) {
    const Level level = level_of(values[i]);
    levels[i] = level > levels[i] ? level : levels[i];
    negative |= values[i] < 0 ? -1 : 0;
  }
  return negative != 0;
}

void larger(const Level* a, const Level* b, Level* HWY_RESTRICT to, Index count) {
  for (Index i = 0; i < count; ++i) to[i] = a[i] > b[i] ? a[i] : b[i];
}

Census census(const Level* levels, Index count, Band band) {
  Level found = 0;
  Level low = kNanLevel;
  Level high = 0;
  for (Index i = 0; i < count; ++i) {
    const Level level = levels[i];
    const Level inside = (level >= band.low ? -1 : 0) & (level <= band.high ? -1 : 0);
    const Level or_most = level | (~inside & kNanLevel);
    const Level or_zero = level & inside;
    found -= inside;
    low = or_most < low ? or_most : low;
    high = or_zero > high ? or_zero : high;
  }
  return {found, low, high};
}

template <class T>
Index count_outliers(const T* values, Index count, T limit) {
  BitsOf<T> found = 0;
  for (Index i = 0; i < count; ++i) found += std::abs(values[i]) >= limit ? 1 : 0;
  return found;
}

template <class T>
void sift(const T* HWY_RESTRICT values, T* HWY_RESTRICT to, Index count, T limit, T scale) {
  for (Index i = 0; i < count; ++i) to[i] = (std::abs(values[i]) < limit ? values[i] : 0) * scale;
}

template <class T>
void merge(const T* HWY_RESTRICT layer, const Level* HWY_RESTRICT levels, T* HWY_RESTRICT sums,
           Index count, Merge<T> how) {
  for (Index i = 0; i < count; ++i) {
    const T size = std::abs(layer[i]);
    const T capped = size < how.most ? size : how.most;
    const T value =
        std::copysign(size - how.most > how.slack ? size : capped, layer[i]) * how.scale;
    const T other = sums[i];
    const T from_low = levels[i] >= how.band.low ? value : other;
    sums[i] = levels[i] <= how.band.high ? from_low : other;
  }
}

template <class T>
void finish(const T* HWY_RESTRICT before, const Level* HWY_RESTRICT levels, T* HWY_RESTRICT sums,
            Index count, LayerFinish<T> how) {
  for (Index i = 0; i < count; ++i) {
    const T raised = sums[i] < how.floor ? how.floor : sums[i];
    const T fresh = (levels[i] == 0 ? 0 : raised) + how.bias;
    const T old = before[i];
    const T value = levels[i] >= how.kept_from ? old : fresh;
    sums[i] = levels[i] == kNanLevel ? std::numeric_limits<T>::quiet_NaN() : value;
  }
}

template <class T>
void get_level_kernels(LevelKernels<T>& kernels) {
  kernels = {raise_levels<T>, larger, census, count_outliers<T>, sift<T>, merge<T>, finish<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
LevelKernels<T> level_kernels() {
  return FALTUNG_KERNELS(get_level_kernels, LevelKernels<T>);
}

template LevelKernels<float> level_kernels();
template LevelKernels<double> level_kernels();

}  // namespace faltung::cpu
#endif
