// The tensor cores' matrix products, D = A B + C, of which each thread of a warp holds a few parts.
// A is 16 rows high, and B is 8 columns wide. The tests hold these layouts against CuTe's.
#pragma once

#include "cuda/kernels/device.cuh"

namespace faltung::cuda {

// A thread's row of A and D, with the eighth after it, and its column of B.
__device__ __forceinline__ int mma_line() { return lane_index() / 4; }
// Its place along the sum, and its pair of columns of D.
__device__ __forceinline__ int mma_place() { return lane_index() % 4; }

// Sums over 8. A's parts are [place, place + 4][line, line + 8], B's are [place, place + 4], and
// D's are [line, line + 8][pair]. Only the upper 19 bits of a factor count.
__device__ __forceinline__ void multiply_tf32(float (&d)[4], const unsigned (&a)[4],
                                              const unsigned (&b)[2]) {
#ifdef __CUDACC__
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#else
  emulator::mma(emulator::Factors::tf32, d, a, b);
#endif
}

// Sums over 16, with two adjacent factors in each word: those at 2 * place, and at 8 more.
template <bool Brain>
__device__ __forceinline__ void multiply_halves(float (&d)[4], const unsigned (&a)[4],
                                                const unsigned (&b)[2]) {
#ifdef __CUDACC__
#define FALTUNG_MMA(type)                                    \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "                  \
      "{%8,%9}, {%0,%1,%2,%3};"                              \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])       \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))
  if constexpr (Brain) {
    FALTUNG_MMA("bf16");
  } else {
    FALTUNG_MMA("f16");
  }
#undef FALTUNG_MMA
#else
  emulator::mma(Brain ? emulator::Factors::bf16 : emulator::Factors::f16, d, a, b);
#endif
}

// A float as two factors of multiply_tf32(), which lose at most its last bit.
struct SplitFloat {
  __device__ __forceinline__ explicit SplitFloat(float value) {
    high = (__float_as_uint(value) + 0x1000) & 0xFFFFE000;
    low = __float_as_uint(value - __uint_as_float(high));
  }

  unsigned high;
  unsigned low;
};

}  // namespace faltung::cuda
