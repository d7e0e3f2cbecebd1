// What every kernel needs. Kernels use dynamic shared memory only, and no state of their own.
#pragma once

#include <cuda_runtime.h>

#include <type_traits>

#include "codelets/roots.h"
#include "core/arithmetic.h"

#define FALTUNG_CODELET __device__ __forceinline__
#ifdef __CUDACC__
#define FALTUNG_UNROLL _Pragma("unroll")
#define FALTUNG_UNROLL_SOME _Pragma("unroll 4")
#define FALTUNG_NO_UNROLL _Pragma("unroll 1")
#else
#define FALTUNG_UNROLL
#define FALTUNG_UNROLL_SOME
#define FALTUNG_NO_UNROLL
#endif

namespace faltung::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = ~0U;

template <class T>
__device__ __forceinline__ T* shared_memory() {
#ifdef __CUDACC__
  extern __shared__ float4 block_memory[];
  return reinterpret_cast<T*>(block_memory);
#else
  return static_cast<T*>(emulator::shared_memory());
#endif
}

__device__ __forceinline__ int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ __forceinline__ int lane_index() { return thread_index() % kWarp; }
__device__ __forceinline__ int warp_index() { return thread_index() / kWarp; }

// The compiler then works out what follows from it anew, and keeps none of that in registers.
__device__ __forceinline__ int fresh_thread_index() {
#ifdef __CUDACC__
  int index = 0;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index;
#else
  return thread_index();
#endif
}

// Stops the compiler from keeping in registers what can be read again from memory.
__device__ __forceinline__ void forget_memory() { asm volatile("" ::: "memory"); }

template <class V>
FALTUNG_CODELET V constant(double value) {
  return static_cast<V>(value);
}
FALTUNG_CODELET float mul_add(float a, float b, float c) { return fmaf(a, b, c); }
FALTUNG_CODELET double mul_add(double a, double b, double c) { return fma(a, b, c); }
FALTUNG_CODELET float neg_mul_add(float a, float b, float c) { return fmaf(-a, b, c); }
FALTUNG_CODELET double neg_mul_add(double a, double b, double c) { return fma(-a, b, c); }
FALTUNG_CODELET float magnitude(float value) { return fabsf(value); }
FALTUNG_CODELET double magnitude(double value) { return fabs(value); }
FALTUNG_CODELET float nearest_whole(float value) { return rintf(value); }
FALTUNG_CODELET double nearest_whole(double value) { return rint(value); }

// What is not finite counts as whole.
template <class T>
FALTUNG_CODELET bool has_fraction(T value) {
  return magnitude(value - nearest_whole(value)) > 0;
}

// Every lane gets the same bits.
template <class T>
__device__ __forceinline__ T warp_sum(T own) {
  FALTUNG_UNROLL
  for (int gap = kWarp / 2; gap > 0; gap /= 2) own += __shfl_xor_sync(kAllLanes, own, gap);
  return own;
}

__device__ __forceinline__ bool any_lane(bool own) {
  return __ballot_sync(kAllLanes, own ? 1 : 0) != 0;
}

template <class T>
using PairOf = std::conditional_t<std::is_same_v<T, float>, float2, double2>;

// The most that a thread moves at once is 16 bytes.
template <class T>
inline constexpr int kVector = 16 / sizeof(T);

__device__ __forceinline__ void load_vector(float* to, const float* from) {
  const float4 all = *reinterpret_cast<const float4*>(from);
  to[0] = all.x;
  to[1] = all.y;
  to[2] = all.z;
  to[3] = all.w;
}
__device__ __forceinline__ void load_vector(double* to, const double* from) {
  const double2 all = *reinterpret_cast<const double2*>(from);
  to[0] = all.x;
  to[1] = all.y;
}
__device__ __forceinline__ void store_vector(float* to, const float* from) {
  *reinterpret_cast<float4*>(to) = make_float4(from[0], from[1], from[2], from[3]);
}
__device__ __forceinline__ void store_vector(double* to, const double* from) {
  *reinterpret_cast<double2*>(to) = make_double2(from[0], from[1]);
}

}  // namespace faltung::cuda
