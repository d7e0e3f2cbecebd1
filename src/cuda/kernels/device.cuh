// What every kernel needs. Kernels use dynamic shared memory only, and no state of their own.
#pragma once

#include <cuda_runtime.h>

#include "codelets/roots.h"
#include "core/arithmetic.h"

#define FALTUNG_CODELET __device__ __forceinline__
#ifdef __CUDACC__
#define FALTUNG_UNROLL _Pragma("unroll")
#define FALTUNG_NO_UNROLL _Pragma("unroll 1")
#else
#define FALTUNG_UNROLL
#define FALTUNG_NO_UNROLL
#endif

namespace faltung::cuda {

inline constexpr int kWarp = 32;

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

// Stops the compiler from keeping in registers what can be read again from memory.
__device__ __forceinline__ void forget_memory() { asm volatile("" ::: "memory"); }

template <class V>
FALTUNG_CODELET V constant(double value) {
  return static_cast<V>(value);
}
FALTUNG_CODELET float mul_add(float a, float b, float c) { return fmaf(a, b, c); }
FALTUNG_CODELET double mul_add(double a, double b, double c) { return fma(a, b, c); }
FALTUNG_CODELET float neg_mul_add(float a, float b, float c) { return fmaf(-a, b, c); }

}  // namespace faltung::cuda
