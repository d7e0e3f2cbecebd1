#include "cpu/kernels/fft/sliding_product.h"

#include <algorithm>

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/sliding_product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Each load of an input serves a few taps, which stay in registers beside the sums.
constexpr int kSlidingOutputs = kRegisters / 4;
constexpr int kSlidingTaps = kRegisters < 32 ? 3 : 4;

// The spectra are too many for the hardware's prefetching. This takes turns among them.
template <class T>
struct Rota {
  HWY_INLINE void advance() {
    for (Index left = each; left > 0 && next != end; --left, ++next) {
      const auto address = reinterpret_cast<std::uintptr_t>(*next) + offset;
      prefetch<2>(address);
      if constexpr (2 * sizeof(Vec<T>) > kCacheLine) prefetch<2>(address + kCacheLine);
    }
  }

  const T* const* next;
  const T* const* end;
  std::uintptr_t offset;
  Index each;
};

template <class T, int Outputs, int Taps>
HWY_INLINE void add_taps(const T* const* filters, const T* const* inputs, Index step, Index at,
                         Complex<Vec<T>>* sums) {
  Complex<Vec<T>> taps[Taps];
  FALTUNG_UNROLL
  for (int t = 0; t < Taps; ++t) taps[t] = load_once(filters[t * step] + at);
  FALTUNG_UNROLL
  for (int i = 0; i < Outputs + Taps - 1; ++i) {
    const Complex<Vec<T>> x = load_once(inputs[i * step] + at);
    FALTUNG_UNROLL
    for (int t = 0; t < Taps; ++t) {
      if (i < t || i - t >= Outputs) continue;
      const Complex<Vec<T>> f = taps[t];
      Complex<Vec<T>>& sum = sums[i - t];
      sum = {in_register(mul_add(x.im, f.im, mul_add(x.re, f.re, sum.re))),
             in_register(neg_mul_add(x.re, f.im, mul_add(x.im, f.re, sum.im)))};
    }
  }
}

template <class T, int Outputs>
HWY_INLINE void slide(const SlidingArgs<T>& args, Index first, Index at, Rota<T>& rota) {
  const Index step = args.step;
  const Index start = first * step;
  const Index low = std::max<Index>(0, args.live.first - start - (Outputs - 1) * step);
  const Index high = std::min(args.taps, args.live.end() - start);
  const T* const* const inputs = args.spectra + args.taps + start;
  Complex<Vec<T>> totals[Outputs];
  Complex<Vec<T>> sums[Outputs];
  for (Index run = low;; run += kSlidingRun) {
    const Index end = std::min(high, run + kSlidingRun);
    FALTUNG_UNROLL
    for (int o = 0; o < Outputs; ++o) sums[o] = {hn::Zero(Tag<T>()), hn::Zero(Tag<T>())};
    for (Index phase = run; phase < std::min(end, run + step); ++phase) {
      Index tap = phase;
      for (; tap + (kSlidingTaps - 1) * step < end; tap += kSlidingTaps * step) {
        rota.advance();
        add_taps<T, Outputs, kSlidingTaps>(args.spectra + tap, inputs + tap, step, at, sums);
      }
      for (; tap < end; tap += step) {
        rota.advance();
        add_taps<T, Outputs, 1>(args.spectra + tap, inputs + tap, step, at, sums);
      }
    }
    if (run > low) {
      FALTUNG_UNROLL
      for (int o = 0; o < Outputs; ++o) sums[o] = plus(sums[o], opaque(&totals[0])[o]);
    }
    if (end >= high) break;
    FALTUNG_UNROLL
    for (int o = 0; o < Outputs; ++o) opaque(&totals[0])[o] = sums[o];
  }
  FALTUNG_UNROLL
  for (int o = 0; o < Outputs; ++o) store_complex(sums[o], args.sums[first + o] + at);
}

template <class T, int Outputs>
HWY_INLINE void slide_rest(const SlidingArgs<T>& args, Index first, Index at, Rota<T>& rota) {
  for (; first + Outputs <= args.outputs; first += Outputs)
    slide<T, Outputs>(args, first, at, rota);
  if constexpr (Outputs > 1) slide_rest<T, Outputs / 2>(args, first, at, rota);
}

template <class T>
void sliding_product(const SlidingArgs<T>& given) {
  constexpr Index kComplex = 2 * kLanes<T>;
  constexpr Index kLead = std::max<Index>(2 * kComplex * sizeof(T), 2 * kCacheLine);
  const SlidingArgs<T> args = given;  // Vector stores may alias anything that has an address.
  const Index spectra = 2 * args.taps + (args.outputs - 1) * args.step;
  const Index each = ceil_div(
      spectra, ceil_div(args.outputs, kSlidingOutputs) * ceil_div(args.taps, kSlidingTaps));
  for (Index point = args.points.first; point < args.points.end(); ++point) {
    const Index at = point * kComplex;
    Rota<T> rota{args.spectra, args.spectra + spectra, at * sizeof(T) + kLead, each};
    slide_rest<T, kSlidingOutputs>(args, 0, at, rota);
  }
}

template <class T>
void get_sliding_kernels(SlidingKernels<T>& kernels) {
  kernels = {kSlidingOutputs, sliding_product<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
SlidingKernels<T> sliding_kernels() {
  return FALTUNG_KERNELS(get_sliding_kernels, SlidingKernels<T>);
}

template SlidingKernels<float> sliding_kernels();
template SlidingKernels<double> sliding_kernels();

}  // namespace faltung::cpu
#endif
