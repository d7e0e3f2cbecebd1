// In-register transposition. Compiled once for each instruction set.
#if defined(FALTUNG_CPU_SIMD_TRANSPOSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FALTUNG_CPU_SIMD_TRANSPOSE_INL_H
#undef FALTUNG_CPU_SIMD_TRANSPOSE_INL_H
#else
#define FALTUNG_CPU_SIMD_TRANSPOSE_INL_H
#endif

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Lanes in 128 bits, the widest unit within which shuffles are cheap on every target.
template <class T>
inline constexpr Index kBlockLanes = 16 / sizeof(T);

#if HWY_TARGET != HWY_SCALAR

// Fills each 128-bit block of a vector from its own address. Crossing blocks this way is the load
// unit's work, which leaves the shuffle unit only the steps within blocks.
template <class D, class Source>
HWY_INLINE hn::Vec<D> load_blocks(D d, const Source* from, Index block_stride) {
  constexpr Index kBlocks = kLanesOf<D> / kBlockLanes<hn::TFromD<D>>;
  if constexpr (kBlocks == 1) {
    return load_as(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + kBlocks / 2 * block_stride, block_stride),
                       load_blocks(half, from, block_stride));
  }
}

// Reads kLanesOf<D> rows of kBlockLanes values, and writes each column as one vector.
template <class D, class Source, class Target>
HWY_INLINE void transpose_strip(D d, const Source* from, Index from_stride, Target* to,
                                Index to_stride) {
  constexpr Index kWidth = kBlockLanes<hn::TFromD<D>>;
  const auto row0 = load_blocks(d, from, kWidth * from_stride);
  const auto row1 = load_blocks(d, from + from_stride, kWidth * from_stride);
  if constexpr (kWidth == 2) {
    store_as(hn::InterleaveLower(d, row0, row1), d, to);
    store_as(hn::InterleaveUpper(d, row0, row1), d, to + to_stride);
  } else {
    const auto row2 = load_blocks(d, from + 2 * from_stride, kWidth * from_stride);
    const auto row3 = load_blocks(d, from + 3 * from_stride, kWidth * from_stride);
    const auto left02 = hn::InterleaveLower(d, row0, row2);
    const auto left13 = hn::InterleaveLower(d, row1, row3);
    const auto right02 = hn::InterleaveUpper(d, row0, row2);
    const auto right13 = hn::InterleaveUpper(d, row1, row3);
    store_as(hn::InterleaveLower(d, left02, left13), d, to);
    store_as(hn::InterleaveUpper(d, left02, left13), d, to + to_stride);
    store_as(hn::InterleaveLower(d, right02, right13), d, to + 2 * to_stride);
    store_as(hn::InterleaveUpper(d, right02, right13), d, to + 3 * to_stride);
  }
}

#endif

#if HWY_TARGET == HWY_AVX3

// Of two vectors' 128-bit blocks, `a` gets the even ones and `b` the odd ones.
template <class V>
HWY_INLINE void unzip_blocks(V& a, V& b) {
  const Tag<float> d;
  const __m512 first = hn::BitCast(d, a).raw;
  const __m512 second = hn::BitCast(d, b).raw;
  // The masked forms, since GCC 12 warns of the others' undefined operand.
  a = hn::BitCast(hn::DFromV<V>(), Vec<float>{_mm512_maskz_shuffle_f32x4(-1, first, second, 0x88)});
  b = hn::BitCast(hn::DFromV<V>(), Vec<float>{_mm512_maskz_shuffle_f32x4(-1, first, second, 0xDD)});
}

#elif HWY_TARGET == HWY_AVX2

template <class V>
HWY_INLINE void unzip_blocks(V& a, V& b) {
  const hn::DFromV<V> d;
  const V even = hn::ConcatLowerLower(d, b, a);
  b = hn::ConcatUpperUpper(d, b, a);
  a = even;
}

#endif

// Calls load(i) for each row of a square, and then store(i, vector) for each column.
template <class T, class Load, class Store>
HWY_INLINE void transpose_square(const Load& load, const Store& store) {
#if HWY_TARGET == HWY_SCALAR
  store(0, load(0));
#else
  const Tag<T> d;
  constexpr int kWidth = kBlockLanes<T>;
  constexpr int kBlocks = kLanes<T> / kWidth;
  Vec<T> parts[kWidth][kBlocks];  // [column in a block][rows / kWidth]
  FALTUNG_UNROLL
  for (int i = 0; i < kBlocks; ++i) {
    const Vec<T> row0 = in_register(load(kWidth * i));
    const Vec<T> row1 = in_register(load(kWidth * i + 1));
    if constexpr (kWidth == 2) {
      parts[0][i] = hn::InterleaveLower(d, row0, row1);
      parts[1][i] = hn::InterleaveUpper(d, row0, row1);
    } else {
      const Vec<T> row2 = in_register(load(kWidth * i + 2));
      const Vec<T> row3 = in_register(load(kWidth * i + 3));
      const Vec<T> left02 = hn::InterleaveLower(d, row0, row2);
      const Vec<T> left13 = hn::InterleaveLower(d, row1, row3);
      const Vec<T> right02 = hn::InterleaveUpper(d, row0, row2);
      const Vec<T> right13 = hn::InterleaveUpper(d, row1, row3);
      parts[0][i] = hn::InterleaveLower(d, left02, left13);
      parts[1][i] = hn::InterleaveUpper(d, left02, left13);
      parts[2][i] = hn::InterleaveLower(d, right02, right13);
      parts[3][i] = hn::InterleaveUpper(d, right02, right13);
    }
  }
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  FALTUNG_UNROLL
  for (auto& blocks : parts) {
    unzip_blocks(blocks[0], blocks[1]);
    if constexpr (kBlocks == 4) {
      unzip_blocks(blocks[2], blocks[3]);
      unzip_blocks(blocks[0], blocks[2]);
      unzip_blocks(blocks[1], blocks[3]);
    }
  }
#endif
  FALTUNG_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) store(i, parts[i % kWidth][i / kWidth]);
#endif
}

// Highway's LoadInterleaved3, which for float on AVX2 takes twice these shuffles.
template <class D, class V>
HWY_INLINE void load_triples(D d, const hn::TFromD<D>* from, V& first, V& second, V& third) {
#if HWY_TARGET == HWY_AVX2
  if constexpr (std::is_same_v<V, Vec<float>>) {
    const __m256 a = load_blocks(d, from, 12).raw;                          // x0 y0 z0 x1
    const __m256 b = load_blocks(d, from + 4, 12).raw;                      // y1 z1 x2 y2
    const __m256 c = load_blocks(d, from + 8, 12).raw;                      // z2 x3 y3 z3
    const __m256 late = _mm256_shuffle_ps(b, c, _MM_SHUFFLE(2, 1, 3, 2));   // x2 y2 x3 y3
    const __m256 early = _mm256_shuffle_ps(a, b, _MM_SHUFFLE(1, 0, 2, 1));  // y0 z0 y1 z1
    first = V{_mm256_shuffle_ps(a, late, _MM_SHUFFLE(2, 0, 3, 0))};
    second = V{_mm256_shuffle_ps(early, late, _MM_SHUFFLE(3, 1, 2, 0))};
    third = V{_mm256_shuffle_ps(early, c, _MM_SHUFFLE(3, 0, 3, 1))};
    return;
  }
#endif
  hn::LoadInterleaved3(d, from, first, second, third);
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
