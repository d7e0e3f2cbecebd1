#include "cpu/kernels/winograd_tile.h"

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/winograd_tile.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/complex-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

#include "codelets/winograd.inc"

template <class T>
struct Square {
  T* data;
  Index row_pitch;
  Index col_pitch;
};

// Applies a transform to the columns of a square of vectors, and then to the rows.
template <class T, int From, int To>
HWY_INLINE void transform_square(void (&transform)(const Vec<T> (&)[From], Vec<T> (&)[To]),
                                 Square<const T> from, Square<T> to, const T* shift) {
  const Tag<T> d;
  Vec<T> between[To][From];
  FALTUNG_UNROLL
  for (int col = 0; col < From; ++col) {
    Vec<T> column[From];
    Vec<T> result[To];
    const T* source = opaque(from.data + col * from.col_pitch);
    FALTUNG_UNROLL
    for (int row = 0; row < From; ++row) column[row] = hn::Load(d, source + row * from.row_pitch);
    transform(column, result);
    FALTUNG_UNROLL
    for (int row = 0; row < To; ++row) between[row][col] = result[row];
  }
  FALTUNG_UNROLL
  for (int row = 0; row < To; ++row) {
    Vec<T> result[To];
    transform(between[row], result);
    T* target = opaque(to.data + row * to.row_pitch);
    FALTUNG_UNROLL
    for (int col = 0; col < To; ++col) {
      hn::Store(shift == nullptr ? result[col] : result[col] + hn::LoadU(d, shift), d,
                target + col * to.col_pitch);
    }
  }
}

template <class T>
HWY_INLINE Square<T> square_of(Planes<T> pixels) {
  return {pixels.data, pixels.stride.row, pixels.stride.col};
}

template <class T>
HWY_INLINE Square<T> square_of(Points<T> points, Index tile, Index channel) {
  return {points.data + tile * points.tile_pitch + channel, 6 * points.point_pitch,
          points.point_pitch};
}

template <class T>
void transform_inputs(Planes<const T> from, Points<T> to, Extents size) {
  for (Index row = 0; row < size.rows; ++row) {
    for (Index col = 0; col < size.cols; ++col) {
      for (Index channel = 0; channel < size.channels * kLanes<T>; channel += kLanes<T>) {
        transform_square<T>(winograd::transform_input<Vec<T>>,
                            square_of(from.at(channel, 4 * row, 4 * col)),
                            square_of(to, row * size.cols + col, channel), nullptr);
      }
    }
  }
}

template <class T>
void transform_filters(Planes<const T> from, Points<T> to, Extents size) {
  for (Index row = 0; row < size.rows; ++row) {
    for (Index channel = 0; channel < size.channels * kLanes<T>; channel += kLanes<T>) {
      transform_square<T>(winograd::transform_filter<Vec<T>>, square_of(from.at(channel, 3 * row)),
                          square_of(to, row, channel), nullptr);
    }
  }
}

template <class T>
void transform_outputs(Points<const T> from, const T* bias, Planes<T> to, Extents size) {
  for (Index row = 0; row < size.rows; ++row) {
    for (Index col = 0; col < size.cols; ++col) {
      for (Index channel = 0; channel < size.channels * kLanes<T>; channel += kLanes<T>) {
        transform_square<T>(winograd::transform_output<Vec<T>>,
                            square_of(from, row * size.cols + col, channel),
                            square_of(to.at(channel, 4 * row, 4 * col)), bias + channel);
      }
    }
  }
}

template <class T>
void get_winograd_kernels(WinogradKernels<T>& kernels) {
  kernels = {transform_inputs<T>, transform_filters<T>, transform_outputs<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
WinogradKernels<T> winograd_kernels() {
  return FALTUNG_KERNELS(get_winograd_kernels, WinogradKernels<T>);
}

template WinogradKernels<float> winograd_kernels();
template WinogradKernels<double> winograd_kernels();

}  // namespace faltung::cpu
#endif
