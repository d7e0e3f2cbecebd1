// Complex vectors and the FFT codelets over them. Compiled once for each instruction set.
//
// In memory a complex vector is its real vector followed by its imaginary one.
#if defined(FALTUNG_CPU_SIMD_COMPLEX_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FALTUNG_CPU_SIMD_COMPLEX_INL_H
#undef FALTUNG_CPU_SIMD_COMPLEX_INL_H
#else
#define FALTUNG_CPU_SIMD_COMPLEX_INL_H
#endif

#include "codelets/roots.h"
#include "cpu/simd/vector-inl.h"

#ifndef FALTUNG_CODELET
#define FALTUNG_CODELET HWY_INLINE
#endif

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V constant(double value) {
  return hn::Set(hn::DFromV<V>(), static_cast<hn::TFromV<V>>(value));
}

template <class V>
HWY_INLINE V mul_add(V a, V b, V c) {
  return hn::MulAdd(a, b, c);
}

template <class V>
HWY_INLINE V neg_mul_add(V a, V b, V c) {
  return hn::NegMulAdd(a, b, c);
}

#include "codelets/butterflies.inc"

template <class T>
HWY_INLINE Complex<Vec<T>> load_complex(const T* from) {
  return {hn::Load(Tag<T>(), from), hn::Load(Tag<T>(), from + kLanes<T>)};
}

// For a value with several uses, where loads are scarcer than registers.
template <class T>
HWY_INLINE Complex<Vec<T>> load_once(const T* from) {
  const Complex<Vec<T>> value = load_complex(from);
  return {in_register(value.re), in_register(value.im)};
}

template <class T>
HWY_INLINE void store_complex(Complex<Vec<T>> value, T* to) {
  hn::Store(value.re, Tag<T>(), to);
  hn::Store(value.im, Tag<T>(), to + kLanes<T>);
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
