#include "cpu/kernels/sums/rolling_sum.h"

#include <algorithm>
#include <cstdint>

#include "cpu/simd/isa.h"
#include "runtime/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/sums/rolling_sum.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class T, int Vectors>
class RollingBlock {
 public:
  // The last vector starts at `last`.
  HWY_INLINE explicit RollingBlock(Index last) : last_(last) {
    FALTUNG_UNROLL
    for (int i = 0; i < kSums; ++i) sums_[i] = hn::Zero(Tag<T>());
  }

  HWY_INLINE void add_channel(Planes<const T> input, Planes<const T> weights, Extents taps) {
    const Index pitch = input.stride.row;
    const T* row = input.data;
    add_row<0, 1>(row, weights, taps.cols);
    add_row<0, 2>(row += pitch, weights, taps.cols);
    for (Index left = taps.rows - 2; left > 0; --left) {
      add_row<0, 3>(row += pitch, weights, taps.cols);
      weights.data += weights.stride.row;
    }
    add_row<1, 3>(row += pitch, weights, taps.cols);
    add_row<2, 3>(row + pitch, weights.at(0, 1), taps.cols);
  }

  HWY_INLINE void resume(const T* carried) {
    FALTUNG_UNROLL
    for (int i = 0; i < kSums; ++i) sums_[i] += hn::Load(Tag<T>(), carried + i * kLanes<T>);
  }

  HWY_INLINE void carry(T* carried) const {
    FALTUNG_UNROLL
    for (int i = 0; i < kSums; ++i) hn::Store(sums_[i], Tag<T>(), carried + i * kLanes<T>);
  }

  HWY_INLINE void store(T* to, Index pitch, T bias) const {
    const Tag<T> d;
    FALTUNG_UNROLL
    for (int i = 0; i < kSums; ++i) {
      if (i > 0 && i % Vectors == 0) to = opaque(to + pitch);
      hn::StoreU(with_plain_nans(d, sums_[i] + hn::Set(d, bias)), d, to + start(i % Vectors));
    }
  }

 private:
  static_assert(kRollingRows == 3);
  static constexpr int kSums = kRollingRows * Vectors;

  HWY_INLINE Index start(int vector) const {
    return vector + 1 < Vectors ? vector * kLanes<T> : last_;
  }

  // To the rows of sums from `First` to `End`. The lowest of those takes the first row of weights.
  template <int First, int End>
  HWY_INLINE void add_row(const T* input, Planes<const T> weights, Index count) {
    const Tag<T> d;
    const T* const end = input + count;
    Index tap = 0;
    do {
      const T* const column = opaque(weights.data + tap);
      Vec<T> factors[End];
      FALTUNG_UNROLL
      for (int y = First; y < End; ++y)
        factors[y] = hn::Set(d, column[(End - 1 - y) * weights.stride.row]);
      FALTUNG_UNROLL
      for (int vector = 0; vector < Vectors; ++vector) {
        const Vec<T> value = in_register(hn::LoadU(d, input + start(vector)));
        FALTUNG_UNROLL
        for (int y = First; y < End; ++y) {
          Vec<T>& sum = sums_[y * Vectors + vector];
          sum = hn::MulAdd(factors[y], value, sum);
        }
      }
      tap += weights.stride.col;
    } while (++input != end);
  }

  Vec<T> sums_[kSums];
  Index last_;
};

// A step of rows, from so far below a block's first.
template <class T, int Vectors>
HWY_INLINE void prefetch_rows(const T* block, Index row, Index pitch) {
  constexpr Index kBytes = sizeof(T);
  auto address = reinterpret_cast<std::uintptr_t>(block) + row * pitch * kBytes;
  FALTUNG_UNROLL
  for (int y = 0; y < kRollingRows; ++y) {
    FALTUNG_UNROLL
    for (Index at = 0; at < Vectors * kLanes<T> * kBytes; at += kCacheLine)
      prefetch<2>(address + at);
    address = opaque(address + pitch * kBytes);
  }
}

// So many blocks side by side, whose last vectors start at `last` in them.
template <class T, int Vectors>
HWY_NOINLINE void roll_blocks(const RollingArgs<T>& given, Index row, Index first, Index blocks,
                              Index last, T* carried) {
  const RollingArgs<T> args = given;  // Vector stores may alias anything that has an address.
  constexpr Index kWidth = Vectors * kLanes<T>;
  for (Index x = first; x < first + blocks * kWidth; x += kWidth) {
    RollingBlock<T, Vectors> block(last);
    for (Index channel = 0; channel < args.taps.channels; ++channel) {
      const T* const corner = args.input.at(channel, row).data + x;
      if (args.prefetches)
        prefetch_rows<T, Vectors>(corner, args.taps.rows + kRollingRows - 1, args.input.stride.row);
      block.add_channel({corner, args.input.stride}, args.weights.at(channel), args.taps);
    }
    if (args.resumes) block.resume(carried + kRollingRows * x);
    if (args.to.data == nullptr) {
      block.carry(carried + kRollingRows * x);
    } else {
      T* const corner = args.to.data + row * args.to.pitch + x;
      if (args.prefetches) prefetch_rows<T, Vectors>(corner, kRollingRows, args.to.pitch);
      block.store(corner, args.to.pitch, args.bias);
    }
  }
}

template <class T>
void roll(const RollingArgs<T>& args) {
  static constexpr decltype(&roll_blocks<T, 1>) kBlocks[kRollingVectors] = {
      roll_blocks<T, 1>, roll_blocks<T, 2>, roll_blocks<T, 3>, roll_blocks<T, 4>};
  constexpr Index kWidth = kRollingVectors * kLanes<T>;
  const Index whole = args.cols / kWidth;
  const Index rest = args.cols % kWidth;
  for (Index first = 0; first < args.rows; first += kRollingRows) {
    const Index row = std::min(first, args.rows - kRollingRows);
    T* const carried = args.carried + first * round_up(args.cols, kLanes<T>);
    if (whole > 0) kBlocks[kRollingVectors - 1](args, row, 0, whole, kWidth - kLanes<T>, carried);
    if (rest > 0)
      kBlocks[(rest - 1) / kLanes<T>](args, row, whole * kWidth, 1, rest - kLanes<T>, carried);
  }
}

template <class T>
void get_rolling_kernel(RollingSum<T>& kernel) {
  kernel = roll<T>;
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
RollingSum<T> rolling_kernel() {
  return FALTUNG_KERNELS(get_rolling_kernel, RollingSum<T>);
}

template RollingSum<float> rolling_kernel();
template RollingSum<double> rolling_kernel();

}  // namespace faltung::cpu
#endif
