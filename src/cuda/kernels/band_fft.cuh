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

// For cost models: five levels of 16 butterflies.
inline constexpr int kForwardInstructions = 5 * 16 * 6;
inline constexpr int kInverseInstructions = 5 * 16 * 8;

__device__ __forceinline__ Point point_of(float2 pair) { return {pair.x, pair.y}; }
__device__ __forceinline__ float2 pair_of(Point point) { return make_float2(point.re, point.im); }

// The moduli form a binary tree. Node 1 is x^32 - c, and node n, x^2m - w^2, splits into node 2n,
// x^m - w, and node 2n + 1, x^m + w.
struct alignas(16) BandTwiddles {
  float2 w[kBand];  // By node.

  // c is exp(-2 pi i turns). A whole warp calls this, and synchronises before it uses the result.
  __device__ __forceinline__ void fill(double turns) {
    const int node = lane_index();
    for (int bit = 3; bit >= 0; --bit) {
      if (node >> (bit + 1) != 0) turns = (turns + (node >> bit & 1)) / 2;
    }
    double sine = 0;
    double cosine = 0;
    sincospi(-turns, &sine, &cosine);
    w[node] = make_float2(static_cast<float>(cosine), static_cast<float>(sine));
  }
  __device__ __forceinline__ void fill_for_rows() { fill(0.75); }
  __device__ __forceinline__ void fill_for_band(int band, int bands) {
    fill(static_cast<double>(band) / bands);
  }
};

// Goes down the tree from `node`, until `Length` points have been split into parts of `Part`.
template <int Length, int Part = 1>
__device__ __forceinline__ void descend(Point* x, int node, const BandTwiddles& twiddles) {
  if constexpr (Length > Part) {
    const Point w = point_of(twiddles.w[node]);
    FALTUNG_UNROLL
    for (int i = 0; i < Length / 2; ++i) split(x[i], x[i + Length / 2], w);
    descend<Length / 2, Part>(x, 2 * node, twiddles);
    descend<Length / 2, Part>(x + Length / 2, 2 * node + 1, twiddles);
  }
}

template <int Length>
__device__ __forceinline__ void ascend(Point* x, int node, const BandTwiddles& twiddles) {
  if constexpr (Length > 1) {
    ascend<Length / 2>(x, 2 * node, twiddles);
    ascend<Length / 2>(x + Length / 2, 2 * node + 1, twiddles);
    const Point w = point_of(twiddles.w[node]);
    FALTUNG_UNROLL
    for (int i = 0; i < Length / 2; ++i) join(x[i], x[i + Length / 2], w);
  }
}

__device__ __forceinline__ void forward_band(Point (&x)[kBand], const BandTwiddles& twiddles) {
  descend<kBand>(x, 1, twiddles);
}

// Gives 32 times the inverse.
__device__ __forceinline__ void inverse_band(Point (&x)[kBand], const BandTwiddles& twiddles) {
  ascend<kBand>(x, 1, twiddles);
}

__device__ __forceinline__ void load_band(Point (&x)[kBand], const float2* from, Index step) {
  FALTUNG_UNROLL
  for (int i = 0; i < kBand; ++i) x[i] = point_of(from[i * step]);
}

__device__ __forceinline__ void store_band(const Point (&x)[kBand], float2* to, Index step) {
  FALTUNG_UNROLL
  for (int i = 0; i < kBand; ++i) to[i * step] = pair_of(x[i]);
}

}  // namespace faltung::cuda
