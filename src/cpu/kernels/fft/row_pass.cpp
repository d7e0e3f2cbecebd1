#include "cpu/kernels/fft/row_pass.h"

#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/fft/row_pass.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/fft/legs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// The inverse swaps the rows of real and imaginary parts, so its twiddles act as their conjugates.
template <class T, int Radix, bool Inverse>
struct RowButterfly {
  Legs<T, Radix> re;
  Legs<T, Radix> im;
  const T* twiddles;

  HWY_INLINE Complex<Vec<T>> operator()(int j) const {
    const Complex<Vec<T>> x = {in_register(hn::Load(Tag<T>(), re[j])),
                               in_register(hn::Load(Tag<T>(), im[j]))};
    return Inverse ? x : twiddled(x, twiddles, j);
  }
  HWY_INLINE void operator()(int k, Complex<Vec<T>> x) const {
    if (Inverse) x = twiddled(x, twiddles, k);
    hn::Store(x.re, Tag<T>(), re[k]);
    hn::Store(x.im, Tag<T>(), im[k]);
  }
};

template <class T, int Radix, bool Inverse>
void row_pass(const RowPassArgs<T>& given) {
  const RowPassArgs<T> args = given;  // Vector stores may alias anything that has an address.
  T* re = args.first + (Inverse ? args.imaginary : 0);
  T* im = args.first + (Inverse ? 0 : args.imaginary);
  for (Index left = args.vectors; left > 0; --left, re += kLanes<T>, im += kLanes<T>) {
    const RowButterfly<T, Radix, Inverse> butterfly{
        {re, args.leg_stride}, {im, args.leg_stride}, args.twiddles};
    dft<Radix, Vec<T>>(butterfly, butterfly);
  }
}

template <class T, std::size_t... Position>
RowPassTable<T> row_pass_radices(std::index_sequence<Position...> /*positions*/) {
  return {RowPassKernels<T>{row_pass<T, kRadices[Position], false>,
                            row_pass<T, kRadices[Position], true>}...};
}

template <class T>
void get_row_pass_kernels(RowPassTable<T>& table) {
  table = row_pass_radices<T>(std::make_index_sequence<kRadices.size()>());
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
RowPassTable<T> row_pass_kernels() {
  return FALTUNG_KERNELS(get_row_pass_kernels, RowPassTable<T>);
}

template RowPassTable<float> row_pass_kernels();
template RowPassTable<double> row_pass_kernels();

}  // namespace faltung::cpu
#endif
