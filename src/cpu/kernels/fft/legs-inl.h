// What the passes of an FFT share. Compiled once for each instruction set.
#if defined(FALTUNG_CPU_KERNELS_LEGS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FALTUNG_CPU_KERNELS_LEGS_INL_H
#undef FALTUNG_CPU_KERNELS_LEGS_INL_H
#else
#define FALTUNG_CPU_KERNELS_LEGS_INL_H
#endif

#include "cpu/simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// The points of one butterfly. Every address is one of a few bases plus 0, 1 or 2 steps, which
// x86 forms for free; a pointer for each point would not fit in the registers.
template <class T, int Radix>
class Legs {
 public:
  HWY_INLINE Legs(T* first, Index step) : step_(opaque(step)) {
    bases_[0] = opaque(first);
    FALTUNG_UNROLL
    for (int base = 1; base < kBases; ++base) bases_[base] = opaque(bases_[base - 1] + 3 * step);
  }

  HWY_INLINE T* operator[](int j) const { return bases_[j / 3] + j % 3 * step_; }

 private:
  static constexpr int kBases = (Radix + 2) / 3;
  T* bases_[kBases];
  Index step_;
};

template <class T>
HWY_INLINE Complex<Vec<T>> twiddled(Complex<Vec<T>> x, const T* twiddles, int j) {
  if (j == 0) return x;
  const T* factor = twiddles + 2 * static_cast<Index>(j - 1);
  return times(x, {hn::Set(Tag<T>(), factor[0]), hn::Set(Tag<T>(), factor[1])});
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
