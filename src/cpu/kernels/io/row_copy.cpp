#include "cpu/kernels/io/row_copy.h"

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/io/row_copy.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/extremes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class T>
void rows_in(const RowsIn<T>& given) {
  const Tag<T> d;
  constexpr Index kWidth = kLanes<T>;
  const RowsIn<T> args = given;  // Vector stores may alias anything that has an address.
  const auto clear = [&](T* to, Index first, Index end) HWY_ATTR {
    for (; first < end; first += kWidth) hn::Store(hn::Zero(d), d, opaque(to + first));
  };
  RunningExtremes<T> seen(*args.seen);
  const Index last = args.count - kWidth;
  for (Index row = 0; row < args.rows; ++row) {
    const T* const from = args.from[row * args.from_step];
    T* const start = args.to + row * args.to_pitch;
    if (from == nullptr) {
      clear(start, 0, args.width);
      continue;
    }
    clear(start, 0, args.lead);
    clear(start, args.lead + args.count / kWidth * kWidth, args.width);
    T* const to = start + args.lead;
    const auto copy_two = [&](Index first, Index second) HWY_ATTR {
      const Vec<T> a = in_register(hn::LoadU(d, from + first));
      const Vec<T> b = in_register(hn::LoadU(d, from + second));
      seen.add(a, b);
      hn::StoreU(a, d, to + first);
      hn::StoreU(b, d, to + second);
    };
    Index col = 0;
    for (; col + kWidth < last; col += 2 * kWidth) copy_two(col, col + kWidth);
    copy_two(std::min(col, last), last);
  }
  seen.save(*args.seen);
}

template <class T>
struct Finisher {
  template <class D>
  HWY_INLINE hn::Vec<D> operator()(D d, const T* from) const {
    return hn::MulAdd(hn::LoadU(d, from), hn::Set(d, scale), hn::Set(d, bias));
  }

  // Less than a line, without touching its neighbours.
  template <class D>
  HWY_INLINE void few(D d, const T* from, T* to, Index count) const {
    constexpr Index kWidth = kLanesOf<D>;
    for (; count >= kWidth; count -= kWidth, from += kWidth, to += kWidth)
      hn::StoreU((*this)(d, from), d, to);
    if constexpr (kWidth > 1) few(hn::Half<D>(), from, to, count);
  }

  T scale;
  T bias;
};

template <class T>
void rows_out(const RowsOut<T>& given) {
  const Tag<T> d;
  constexpr Index kWidth = kLanes<T>;
  constexpr Index kLine = kCacheLine / Index{sizeof(T)};
  const RowsOut<T> args = given;
  const Finisher<T> finished{args.scale, args.bias};
  const Index last = args.count - kWidth;
  for (Index row = 0; row < args.rows; ++row) {
    const T* const from = args.from + row * args.from_pitch;
    T* const to = args.to + row * args.to_pitch;
    if (!args.uncached || args.count < kLine) {
#pragma GCC unroll 2
      for (Index col = 0; col < last; col += kWidth)
        hn::StoreU(finished(d, from + col), d, to + col);
      hn::StoreU(finished(d, from + last), d, to + last);
      continue;
    }
    auto col = static_cast<Index>(-reinterpret_cast<std::uintptr_t>(to) % kCacheLine / sizeof(T));
    if (col > 0) finished.few(d, from, to, col);
    for (; col + kLine <= args.count; col += kLine) {
      FALTUNG_UNROLL
      for (Index i = 0; i < kLine; i += kWidth)
        hn::Stream(finished(d, from + col + i), d, to + col + i);
    }
    if (col < args.count) finished.few(d, from + col, to + col, args.count - col);
  }
}

template <class T>
void get_row_copy_kernels(RowCopyKernels<T>& kernels) {
  kernels = {rows_in<T>, rows_out<T>, [] { hwy::FlushStream(); }};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
RowCopyKernels<T> row_copy_kernels() {
  return FALTUNG_KERNELS(get_row_copy_kernels, RowCopyKernels<T>);
}

template RowCopyKernels<float> row_copy_kernels();
template RowCopyKernels<double> row_copy_kernels();

}  // namespace faltung::cpu
#endif
