// An Extremes in registers. Compiled once for each instruction set.
#if defined(FALTUNG_CPU_SIMD_EXTREMES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FALTUNG_CPU_SIMD_EXTREMES_INL_H
#undef FALTUNG_CPU_SIMD_EXTREMES_INL_H
#else
#define FALTUNG_CPU_SIMD_EXTREMES_INL_H
#endif

#include <cstring>

#include "cpu/simd/extremes.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class T>
class RunningExtremes {
 public:
#if HWY_TARGET == HWY_SCALAR
  explicit RunningExtremes(const Extremes<T>& from) : own_(from) {}
  void save(Extremes<T>& to) const { to = own_; }

  void add(Vec<T> a, Vec<T> b) {
    for (const T value : {a.raw, b.raw}) {
      std::uint32_t words[sizeof(T) / 4];
      std::memcpy(words, &value, sizeof value);
      for (std::size_t i = 0; i < std::size(words); ++i) {
        own_.positive[i] = std::max(own_.positive[i], static_cast<std::int32_t>(words[i]));
        own_.any[i] = std::max(own_.any[i], words[i]);
      }
    }
  }

 private:
  Extremes<T> own_;
#else
  HWY_INLINE explicit RunningExtremes(const Extremes<T>& from)
      : positive_(hn::LoadU(Signed(), from.positive.data())),
        any_(hn::LoadU(Unsigned(), from.any.data())) {}

  HWY_INLINE void save(Extremes<T>& to) const {
    hn::StoreU(positive_, Signed(), to.positive.data());
    hn::StoreU(any_, Unsigned(), to.any.data());
  }

  HWY_INLINE void add(Vec<T> a, Vec<T> b) {
    positive_ = hn::Max(positive_, hn::Max(hn::BitCast(Signed(), a), hn::BitCast(Signed(), b)));
    any_ = hn::Max(any_, hn::Max(hn::BitCast(Unsigned(), a), hn::BitCast(Unsigned(), b)));
  }

 private:
  using Signed = Tag<std::int32_t>;
  using Unsigned = Tag<std::uint32_t>;

  hn::Vec<Signed> positive_;
  hn::Vec<Unsigned> any_;
#endif
};

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
