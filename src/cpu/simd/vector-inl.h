// Vector types and small helpers over Highway. Compiled once for each instruction set.
#if defined(FALTUNG_CPU_SIMD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FALTUNG_CPU_SIMD_VECTOR_INL_H
#undef FALTUNG_CPU_SIMD_VECTOR_INL_H
#else
#define FALTUNG_CPU_SIMD_VECTOR_INL_H
#endif

#include <hwy/cache_control.h>
#include <hwy/highway.h>

#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/arithmetic.h"

#ifndef FALTUNG_UNROLL
#define FALTUNG_UNROLL _Pragma("GCC unroll 32")
#endif

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class D>
inline constexpr Index kLanesOf = static_cast<Index>(hn::MaxLanes(D()));
template <class T>
inline constexpr Index kLanes = kLanesOf<Tag<T>>;

// Vector registers, which bound the accumulators that a kernel can hold.
inline constexpr int kRegisters = (HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64) ? 32 : 16;

// Loads a vector's worth of `Source`, which is the lane type or a narrower floating-point type.
template <class D, class Source>
HWY_INLINE hn::Vec<D> load_as(D d, const Source* from) {
  if constexpr (std::is_same_v<hn::TFromD<D>, Source>) {
    return hn::LoadU(d, from);
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<Source, D>(), from));
  }
}

template <class D, class Target>
HWY_INLINE void store_as(hn::Vec<D> value, D d, Target* to) {
  if constexpr (std::is_same_v<hn::TFromD<D>, Target>) {
    hn::StoreU(value, d, to);
  } else {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
    // On these targets, DemoteTo() turns an infinity into the largest number.
    for (Index i = 0; i < kLanesOf<D>; ++i) to[i] = static_cast<Target>(hn::ExtractLane(value, i));
#else
    const hn::Rebind<Target, D> narrow;
    hn::StoreU(hn::DemoteTo(narrow, value), narrow, to);
#endif
  }
}

// The sum of two NaNs is whichever the compiler put first, which differs between a kernel's loops.
// So a kernel whose blocks depend on the number of threads ends with this.
template <class D>
HWY_INLINE hn::Vec<D> with_plain_nans(D d, hn::Vec<D> value) {
  return hn::IfThenElse(hn::IsNaN(value),
                        hn::Set(d, std::numeric_limits<hn::TFromD<D>>::quiet_NaN()), value);
}

// A bit for each lane.
template <class D>
HWY_INLINE std::uint64_t bits_of_mask(D d, hn::Mask<D> mask) {
  std::uint8_t bytes[8] = {};
  hn::StoreMaskBits(d, mask, bytes);
  return kLanesOf<D> > 8 ? bytes[0] | unsigned{bytes[1]} << 8 : bytes[0];
}

// Hides where a value came from. Compilers otherwise turn a few strided pointers into many
// loop-carried ones, and spill them.
template <class T>
HWY_INLINE T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

// Keeps a loaded vector in a register. Compilers otherwise load it again for each use.
template <class V>
HWY_INLINE V in_register(V value) {
#if HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  asm("" : "+v"(value.raw));
#endif
  return value;
}

// Takes an integer because the address may lie outside any array, which is harmless to prefetch.
// `Level` is the nearest cache to fill: 1 or 2.
template <int Level>
HWY_INLINE void prefetch(std::uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, Level == 1 ? 3 : 2);
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
