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
  std::int32_t negative = 0;
  for (Index i = 0; i < count; ++i) {
    const Level level = level_of(values[i]);
    levels[i] = level > levels[i] ? level : levels[i];
    negative |=
        static_cast<std::int32_t>(__builtin_bit_cast(BitsOf<T>, values[i]) >> (8 * sizeof(T) - 32));
  }
  return negative < 0;
}

void largest(const Level* from, std::array<Index, 3> shifts, Level* HWY_RESTRICT to, Index count) {
  const auto larger = [](Level a, Level b) { return a > b ? a : b; };
  for (Index i = 0; i < count; ++i) {
    to[i] = larger(larger(from[i], from[i + shifts[0]]),
                   larger(from[i + shifts[1]], from[i + shifts[2]]));
  }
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
Index count_between(const T* values, Index count, T low, T high) {
  BitsOf<T> found = 0;
  for (Index i = 0; i < count; ++i)
    found += (std::abs(values[i]) >= low ? 1 : 0) & (std::abs(values[i]) <= high ? 1 : 0);
  return found;
}

template <class T>
void sift(const T* HWY_RESTRICT values, T* HWY_RESTRICT to, Index count, T limit, T scale,
          bool signs) {
  const BitsOf<T> kept = signs ? -1 : std::numeric_limits<BitsOf<T>>::max();
  const T floor = floor_for(scale);
  for (Index i = 0; i < count; ++i) {
    const T size = std::abs(values[i]);
    const T below = size < limit ? values[i] : 0;
    const T value = (size >= floor ? below : 0) * scale;
    to[i] = __builtin_bit_cast(T, __builtin_bit_cast(BitsOf<T>, value) & kept);
  }
}

// All ones or 0.
template <class T>
HWY_INLINE BitsOf<T> when(bool condition) {
  return condition ? -1 : 0;
}

template <class T>
HWY_INLINE BitsOf<T> bits_of(T value) {
  return __builtin_bit_cast(BitsOf<T>, value);
}

template <class T>
HWY_INLINE T either(BitsOf<T> mask, T yes, T no) {
  return __builtin_bit_cast(T, (bits_of(yes) & mask) | (bits_of(no) & ~mask));
}

template <class T>
Index open_results(const Level* HWY_RESTRICT levels, T* HWY_RESTRICT results, Index count, T bias) {
  BitsOf<T> found = 0;
  for (Index i = 0; i < count; ++i) {
    const BitsOf<T> level = levels[i];
    const BitsOf<T> open = when<T>(level > 0) & when<T>(level < kInfiniteLevel<T>);
    const T known = either(when<T>(level == kNanLevel), std::numeric_limits<T>::quiet_NaN(), bias);
    results[i] = __builtin_bit_cast(T, bits_of(known) | open);
    found -= open;
  }
  return found;
}

template <class T>
HWY_INLINE BitsOf<T> takes_part(T result, BitsOf<T> level, BitsOf<T> high) {
  return when<T>(bits_of(result) == kOpen<T>) & when<T>(level <= high);
}

template <class T, bool Needs>
Index merge_as(const T* HWY_RESTRICT sums, const T* HWY_RESTRICT needs,
               const Level* HWY_RESTRICT levels, T* HWY_RESTRICT results, Index count,
               Merge<T> how) {
  BitsOf<T> found = 0;
  for (Index i = 0; i < count; ++i) {
    const T beyond = std::abs(sums[i]) - how.most;
    const T sum = either(when<T>(beyond > 0) & when<T>(beyond <= how.slack),
                         std::copysign(how.most, sums[i]), sums[i]);
    BitsOf<T> taken = takes_part(results[i], levels[i], how.high);
    if (Needs) taken &= when<T>(needs[i] == 0);
    const T result = either(taken, sum * how.scale + how.bias, results[i]);
    results[i] = result;
    found -= when<T>(bits_of(result) == kOpen<T>);
  }
  return found;
}

template <class T>
Index merge(const T* sums, const T* needs, const Level* levels, T* results, Index count,
            Merge<T> how) {
  return (needs == nullptr ? merge_as<T, false> : merge_as<T, true>)(sums, needs, levels, results,
                                                                     count, how);
}

template <class T>
void mark_open(const T* HWY_RESTRICT results, const Level* HWY_RESTRICT levels,
               Level* HWY_RESTRICT pending, Index count) {
  for (Index i = 0; i < count; ++i)
    pending[i] |= levels[i] & static_cast<Level>(when<T>(bits_of(results[i]) == kOpen<T>));
}

template <class T>
Index doubt_all(const T* HWY_RESTRICT sums, T* HWY_RESTRICT needs, Index count, T centre, T near,
                T least) {
  BitsOf<T> found = 0;
  for (Index i = 0; i < count; ++i) {
    const BitsOf<T> doubted = when<T>(std::abs(sums[i] - centre) < near);
    needs[i] = either(doubted, least, T{0});
    found -= doubted;
  }
  return found;
}

template <class T>
Index doubt_open(const T* HWY_RESTRICT sums, const T* HWY_RESTRICT results,
                 const Level* HWY_RESTRICT levels, T* HWY_RESTRICT needs, Index count, Level high,
                 T least) {
  BitsOf<T> found = 0;
  for (Index i = 0; i < count; ++i) {
    const BitsOf<T> doubted =
        takes_part(results[i], levels[i], high) & when<T>(std::abs(sums[i]) < least);
    needs[i] = either(doubted, least, T{0});
    found -= doubted;
  }
  return found;
}

template <class T>
Index clear_by_magnitudes(const T* HWY_RESTRICT magnitudes, T* HWY_RESTRICT needs, Index count,
                          T slack) {
  BitsOf<T> found = 0;
  for (Index i = 0; i < count; ++i) {
    needs[i] = either(when<T>(magnitudes[i] - slack >= needs[i]), T{0}, needs[i]);
    found -= when<T>(needs[i] != 0);
  }
  return found;
}

template <class T>
void get_level_kernels(LevelKernels<T>& kernels) {
  kernels = {raise_levels<T>,       largest,  census,       count_between<T>, sift<T>,
             open_results<T>,       merge<T>, mark_open<T>, doubt_all<T>,     doubt_open<T>,
             clear_by_magnitudes<T>};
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
