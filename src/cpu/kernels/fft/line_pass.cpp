#include "cpu/kernels/fft/line_pass.h"

#include <algorithm>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/line_pass.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/complex-inl.h"
#include "cpu/simd/extremes-inl.h"
#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class T>
void fold(const T* from, T* to, Index points, Extremes<T>& seen) {
  const Tag<T> d;
  RunningExtremes<T> running(seen);
  for (Index point = 0; point < points; ++point) {
    const Complex<Vec<T>> value{in_register(hn::LoadU(d, from + point * kLanes<T>)),
                                in_register(hn::LoadU(d, from + (points + point) * kLanes<T>))};
    running.add(value.re, value.im);
    store_complex(value, to + 2 * point * kLanes<T>);
  }
  running.save(seen);
}

template <class T>
T unfold(const T* from, T* to, Index points, Index count, T bias) {
  const Tag<T> d;
  const Vec<T> shift = hn::Set(d, bias);
  const auto put = [&](const T* sums, Index at) HWY_ATTR {
    const Vec<T> some = hn::Load(d, sums);
    if (at + kLanes<T> <= count) {
      hn::StoreU(some + shift, d, to + at);
    } else {
      for (Index lane = 0; at + lane < count; ++lane) to[at + lane] = sums[lane] + bias;
    }
    return hn::Abs(some);
  };
  Vec<T> largest = hn::Zero(d);
  for (Index point = 0; point < points; ++point, from += 2 * kLanes<T>) {
    largest = hn::Max(largest, hn::Max(put(from, point * kLanes<T>),
                                       put(from + kLanes<T>, (points + point) * kLanes<T>)));
  }
  return hn::GetLane(hn::MaxOfLanes(d, largest));
}

// Inverse transforms hold values with their parts swapped, which makes twiddles act as their
// conjugates.
template <class T, bool Forward>
HWY_FLATTEN void line_squares(const LineSquares<T>& given) {
  using Value = Complex<Vec<T>>;
  constexpr int kSide = kLanes<T>;
  constexpr Index kComplex = 2 * kLanes<T>;
  const Tag<T> d;
  const LineSquares<T> args = given;  // Vector stores may alias anything that has an address.
  Value values[kSide];
  for (Index square = 0; square < args.count; ++square) {
    const T* const from = args.from + square * kSide * kComplex;
    T* const to = args.to + square * kSide * kComplex;
    const auto turned = [&](Value x, int j) HWY_ATTR {
      if (j == 0) return x;
      const T* const twiddle = args.twiddles + (square * (kSide - 1) + j - 1) * kComplex;
      return times(
          x, Value{in_register(hn::LoadU(d, twiddle)), in_register(hn::LoadU(d, twiddle + kSide))});
    };
    if constexpr (Forward) {
      transpose_square<T>([&](int i) HWY_ATTR { return hn::Load(d, from + i * kComplex); },
                          [&](int i, Vec<T> part) HWY_ATTR { values[i].re = part; });
      transpose_square<T>([&](int i) HWY_ATTR { return hn::Load(d, from + i * kComplex + kSide); },
                          [&](int i, Vec<T> part) HWY_ATTR { values[i].im = part; });
      const Vec<T> scale = hn::Set(d, args.scale);
      dft<kSide, Vec<T>>([&](int j) HWY_ATTR { return turned(values[j], j); },
                         [&](int k, Value x) HWY_ATTR {
                           store_complex(Value{x.re * scale, x.im * scale}, to + k * kComplex);
                         });
    } else {
      dft<kSide, Vec<T>>([&](int j) HWY_ATTR { return swapped(load_once(from + j * kComplex)); },
                         [&](int k, Value x) HWY_ATTR { values[k] = swapped(turned(x, k)); });
      transpose_square<T>([&](int i) HWY_ATTR { return values[i].re; },
                          [&](int i, Vec<T> part)
                              HWY_ATTR { hn::Store(part, d, to + i * kComplex); });
      transpose_square<T>([&](int i) HWY_ATTR { return values[i].im; },
                          [&](int i, Vec<T> part)
                              HWY_ATTR { hn::Store(part, d, to + i * kComplex + kSide); });
    }
  }
}

template <class T>
void get_line_kernels(LineKernels<T>& kernels) {
  kernels = {fold<T>, unfold<T>, line_squares<T, true>, line_squares<T, false>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
LineKernels<T> line_kernels() {
  return FALTUNG_KERNELS(get_line_kernels, LineKernels<T>);
}

template LineKernels<float> line_kernels();
template LineKernels<double> line_kernels();

}  // namespace faltung::cpu
#endif
