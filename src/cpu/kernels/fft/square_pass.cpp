#include "cpu/kernels/fft/square_pass.h"

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/square_pass.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/fft/legs-inl.h"
#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

struct Steps {
  bool forward = false;
  bool product = false;
  bool inverse = false;
};

// Inverse transforms hold values with their parts swapped, which makes twiddles and filters act as
// their conjugates.
template <class T, Steps Do>
HWY_FLATTEN void squares(const SquareArgs<T>& given) {
  using Value = Complex<Vec<T>>;
  constexpr int kSide = kLanes<T>;
  constexpr Index kComplex = 2 * kLanes<T>;
  const SquareArgs<T> args = given;  // Vector stores may alias anything that has an address.
  Value values[kSide];
  const auto transposed = [&]() HWY_ATTR {
    transpose_square<T>([&](int i) HWY_ATTR { return values[i].re; },
                        [&](int i, Vec<T> part) HWY_ATTR { values[i].re = part; });
    transpose_square<T>([&](int i) HWY_ATTR { return values[i].im; },
                        [&](int i, Vec<T> part) HWY_ATTR { values[i].im = part; });
  };
  const InArray<Vec<T>> held{values, 1};
  for (Index square = 0; square < args.count; ++square) {
    args.upcoming.advance(kSide);
    const T* const from = args.from + square * args.from_stride;
    T* const to = args.to + square * args.to_stride;
    const T* const filters = Do.product ? args.filters + square * kSide * kComplex : nullptr;
    const T* const along = args.row_twiddles + square * 2 * (kSide - 1);
    const auto multiplied = [&](int k, Value x) HWY_ATTR {
      return Do.product ? times(swapped(x), load_once(filters + k * kComplex)) : swapped(x);
    };
    if constexpr (Do.forward) {
      const T* const down = opaque(args.column_twiddles);
      dft<kSide, Vec<T>>(
          [&](int j) HWY_ATTR { return twiddled(load_once(from + j * kComplex), down, j); }, held);
      transposed();
      dft<kSide, Vec<T>>([&](int j) HWY_ATTR { return twiddled(values[j], along, j); },
                         [&](int k, Value x) HWY_ATTR {
                           if constexpr (Do.inverse) {
                             values[k] = multiplied(k, x);
                           } else {
                             const Vec<T> scale = hn::Set(Tag<T>(), args.scale);
                             store_complex(Value{x.re * scale, x.im * scale}, to + k * kComplex);
                           }
                         });
    }
    if constexpr (Do.inverse) {
      // Twiddles are loaded again, rather than spilled.
      const T* const again = opaque(along);
      dft<kSide, Vec<T>>(
          [&](int j) HWY_ATTR {
            return Do.forward ? values[j] : multiplied(j, load_once(from + j * kComplex));
          },
          [&](int k, Value x) HWY_ATTR { values[k] = twiddled(x, again, k); });
      transposed();
      const T* const down = opaque(args.column_twiddles);
      dft<kSide, Vec<T>>(held, [&](int k, Value x) HWY_ATTR {
        store_complex(swapped(twiddled(x, down, k)), to + k * kComplex);
      });
    }
  }
}

template <class T>
void get_square_kernels(SquareKernels<T>& kernels) {
  kernels = {
      .forward = squares<T, Steps{.forward = true}>,
      .inverse = squares<T, Steps{.inverse = true}>,
      .inverse_of_product = squares<T, Steps{.product = true, .inverse = true}>,
      .correlate = squares<T, Steps{.forward = true, .product = true, .inverse = true}>,
  };
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
SquareKernels<T> square_kernels() {
  return FALTUNG_KERNELS(get_square_kernels, SquareKernels<T>);
}

template SquareKernels<float> square_kernels();
template SquareKernels<double> square_kernels();

}  // namespace faltung::cpu
#endif
