// The 32-point complex FFT that a thread does in its registers. Every GPU transform is made of it.
//
// A line is a polynomial, and its spectrum is its value at the roots of x^32 - c, in a scrambled
// order. With c = i, it is the transform of a real row of 64 values whose halves are the real and
// imaginary parts. With c a root of unity, it is one band of the spectrum of a longer column.
#pragma once

#include "cuda/kernels/device.cuh"

namespace faltung::cuda {

#include "codelets/butterflies.inc"

using Point = Complex<float>;

inline constexpr int kBand = 32;

template <class T>
using Band = Complex<T>[kBand];

// For cost models: five levels of 16 butterflies.
inline constexpr int kForwardInstructions = 5 * 16 * 6;
inline constexpr int kInverseInstructions = 5 * 16 * 8;

__device__ __forceinline__ Point point_of(float2 pair) { return {pair.x, pair.y}; }
__device__ __forceinline__ Complex<double> point_of(double2 pair) { return {pair.x, pair.y}; }
__device__ __forceinline__ float2 pair_of(Point point) { return make_float2(point.re, point.im); }
__device__ __forceinline__ double2 pair_of(Complex<double> point) {
  return make_double2(point.re, point.im);
}

// The moduli form a binary tree. Node 1 is x^32 - c, and node n, x^2m - w^2, splits into node 2n,
// x^m - w, and node 2n + 1, x^m + w.
// The table has them for rows, and then for each band of columns of 1 to 8 bands.
template <class T>
struct TwiddleTable {
  static constexpr int kMostBands = 8;

  static constexpr int place_of(int band, int bands) { return 1 + bands * (bands - 1) / 2 + band; }

  constexpr TwiddleTable() {
    fill(0, 3, 4);
    for (int bands = 1; bands <= kMostBands; ++bands) {
      for (int band = 0; band < bands; ++band) fill(place_of(band, bands), band, bands);
    }
  }

  // c is exp(-2 pi i part / whole).
  constexpr void fill(int place, int part, int whole, int node = 1) {
    const codelets::Root root = codelets::root_of_unity(part, 2 * whole);
    w[place][node] = {static_cast<T>(root.re), static_cast<T>(root.im)};
    if (2 * node >= kBand) return;
    fill(place, part, 2 * whole, 2 * node);
    fill(place, part + whole, 2 * whole, 2 * node + 1);
  }

  alignas(16) Complex<T> w[1 + kMostBands * (kMostBands + 1) / 2][kBand] = {};
};

static __device__ constexpr TwiddleTable<float> kFloatTwiddles;
static __device__ constexpr TwiddleTable<double> kDoubleTwiddles;

template <class T>
struct alignas(16) BandTwiddles {
  PairOf<T> w[kBand];  // By node.

  // A whole warp calls these, and synchronises before it uses the result.
  __device__ __forceinline__ void fill_for_rows() { fill(0); }
  __device__ __forceinline__ void fill_for_band(int band, int bands) {
    fill(TwiddleTable<T>::place_of(band, bands));
  }

 private:
  __device__ __forceinline__ void fill(int place) {
    if constexpr (std::is_same_v<T, float>) {
      w[lane_index()] = pair_of(kFloatTwiddles.w[place][lane_index()]);
    } else {
      w[lane_index()] = pair_of(kDoubleTwiddles.w[place][lane_index()]);
    }
  }
};

// Goes down the tree from `node`, until `Length` points have been split into parts of `Part`.
template <int Length, int Part = 1, class T>
__device__ __forceinline__ void descend(Complex<T>* x, int node, const BandTwiddles<T>& twiddles) {
  if constexpr (Length > Part) {
    const Complex<T> w = point_of(twiddles.w[node]);
    FALTUNG_UNROLL
    for (int i = 0; i < Length / 2; ++i) split(x[i], x[i + Length / 2], w);
    descend<Length / 2, Part>(x, 2 * node, twiddles);
    descend<Length / 2, Part>(x + Length / 2, 2 * node + 1, twiddles);
  }
}

template <int Length, class T>
__device__ __forceinline__ void ascend(Complex<T>* x, int node, const BandTwiddles<T>& twiddles) {
  if constexpr (Length > 1) {
    ascend<Length / 2>(x, 2 * node, twiddles);
    ascend<Length / 2>(x + Length / 2, 2 * node + 1, twiddles);
    const Complex<T> w = point_of(twiddles.w[node]);
    FALTUNG_UNROLL
    for (int i = 0; i < Length / 2; ++i) join(x[i], x[i + Length / 2], w);
  }
}

template <class T>
__device__ __forceinline__ void forward_band(Band<T>& x, const BandTwiddles<T>& twiddles) {
  descend<kBand>(x, 1, twiddles);
}

// Gives 32 times the inverse.
template <class T>
__device__ __forceinline__ void inverse_band(Band<T>& x, const BandTwiddles<T>& twiddles) {
  ascend<kBand>(x, 1, twiddles);
}

template <class T>
__device__ __forceinline__ void load_band(Band<T>& x, const PairOf<T>* from, Index step) {
  FALTUNG_UNROLL
  for (int i = 0; i < kBand; ++i) x[i] = point_of(from[i * step]);
}

template <class T>
__device__ __forceinline__ void store_band(const Band<T>& x, PairOf<T>* to, Index step) {
  FALTUNG_UNROLL
  for (int i = 0; i < kBand; ++i) to[i * step] = pair_of(x[i]);
}

}  // namespace faltung::cuda
