#include "cpu/kernels/fft/spectrum.h"

#include <algorithm>

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/spectrum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class T, int Points>
HWY_INLINE void multiply_points(const PointwiseArgs<T>& args, Index at, bool accumulate) {
  constexpr Index kComplex = 2 * kLanes<T>;
  const T* inputs = args.inputs + at;
  const T* filters = args.filters + at;
  Complex<Vec<T>> sums[Points];
  FALTUNG_UNROLL
  for (int i = 0; i < Points; ++i) {
    sums[i] = swapped(
        times(swapped(load_complex(inputs + i * kComplex)), load_complex(filters + i * kComplex)));
  }
  for (Index channel = 1; channel < args.channels; ++channel) {
    inputs += args.channel_pitch;
    filters += args.channel_pitch;
    FALTUNG_UNROLL
    for (int i = 0; i < Points; ++i) {
      const Complex<Vec<T>> x = load_complex(inputs + i * kComplex);
      const Complex<Vec<T>> f = load_complex(filters + i * kComplex);
      sums[i] = {mul_add(x.im, f.im, mul_add(x.re, f.re, sums[i].re)),
                 neg_mul_add(x.re, f.im, mul_add(x.im, f.re, sums[i].im))};
    }
  }
  FALTUNG_UNROLL
  for (int i = 0; i < Points; ++i) {
    T* to = args.to + at + i * kComplex;
    store_complex(accumulate ? plus(sums[i], load_complex(to)) : sums[i], to);
  }
}

template <class T>
void pointwise(const PointwiseArgs<T>& given) {
  constexpr Index kComplex = 2 * kLanes<T>;
  for (Index first = 0; first < given.channels; first += kPointwiseChannels) {
    PointwiseArgs<T> args = given;  // Vector stores may alias anything that has an address.
    args.inputs += first * args.channel_pitch;
    args.filters += first * args.channel_pitch;
    args.channels = std::min(kPointwiseChannels, args.channels - first);
    for (Index line = 0; line < args.lines; ++line) {
      Index at = line * args.line_pitch;
      const Index end = at + args.points * kComplex;
      for (; at + 4 * kComplex <= end; at += 4 * kComplex)
        multiply_points<T, 4>(args, at, first > 0);
      for (; at < end; at += kComplex) multiply_points<T, 1>(args, at, first > 0);
    }
  }
}

template <class T, bool Cached>
void scatter(const T* from, T* to, Index to_stride, Index runs, Index run_length) {
  const Tag<T> d;
  // A write that bypasses the cache is slow unless it fills its line.
  constexpr bool kStream = !Cached && 2 * sizeof(Vec<T>) >= kCacheLine;
  const Index run = run_length * 2 * kLanes<T>;
  for (; runs > 0; --runs, from += run, to += to_stride) {
    for (Index at = 0; at < run; at += 2 * kLanes<T>) {
      const Complex<Vec<T>> value = load_complex(from + at);
      if constexpr (kStream) {
        hn::Stream(value.re, d, to + at);
        hn::Stream(value.im, d, to + at + kLanes<T>);
      } else {
        store_complex(value, to + at);
      }
    }
  }
}

inline void fence() { hwy::FlushStream(); }

template <class T>
void scale_and_shift(T* vectors, Index count, T scale, const T* shift) {
  const Tag<T> d;
  const Vec<T> factor = hn::Set(d, scale);
  const Vec<T> term = hn::LoadU(d, shift);
  for (Index i = 0; i < count * kLanes<T>; i += kLanes<T>) {
    hn::Store(hn::MulAdd(hn::Load(d, vectors + i), factor, term), d, vectors + i);
  }
}

template <class T>
void get_spectrum_kernels(SpectrumKernels<T>& kernels) {
  kernels = {kLanes<T>,         pointwise<T>, scatter<T, true>,
             scatter<T, false>, fence,        scale_and_shift<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
SpectrumKernels<T> spectrum_kernels() {
  return FALTUNG_KERNELS(get_spectrum_kernels, SpectrumKernels<T>);
}

template SpectrumKernels<float> spectrum_kernels();
template SpectrumKernels<double> spectrum_kernels();

}  // namespace faltung::cpu
#endif
