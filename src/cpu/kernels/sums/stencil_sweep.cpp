#include "cpu/kernels/sums/stencil_sweep.h"

#include <algorithm>
#include <array>
#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/sums/stencil_sweep.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <bool Patterned, class T>
HWY_INLINE Vec<T> weight_at(const T* weight) {
  return Patterned ? hn::LoadU(Tag<T>(), weight) : hn::Set(Tag<T>(), *weight);
}

template <class T, int Height, int Count, bool Patterned>
HWY_INLINE void sweep_vector(const SweepArgs<T>& args, Index row, Index x, Index phase,
                             Index skipped) {
  const Tag<T> d;
  Vec<T> sums[Count];
  FALTUNG_UNROLL
  for (int y = 0; y < Count; ++y) sums[y] = hn::Zero(d);

  const Index pitch = opaque(args.input.pitch);
  const Index weight_pitch = Patterned ? args.pattern_pitch : 1;
  const T* const corner = args.input.data + row * pitch + x;
  const T* weights = args.weights + phase;
  const std::int32_t* offset = args.offsets;
  const std::int32_t* const end = offset + args.columns;
  do {
    Vec<T> factors[Height];
    FALTUNG_UNROLL
    for (int i = 0; i < Height; ++i) factors[i] = weight_at<Patterned>(weights + i * weight_pitch);
    const T* input = corner + *offset;
    FALTUNG_UNROLL
    for (int y = 0; y < Count + Height - 1; ++y) {
      if (y % 3 == 0) input = opaque(y == 0 ? input : input + 3 * pitch);
      const Vec<T> value = in_register(hn::LoadU(d, input + y % 3 * pitch));
      FALTUNG_UNROLL
      for (int i = 0; i < Height; ++i) {
        if (y >= i && y - i < Count) sums[y - i] = hn::MulAdd(factors[i], value, sums[y - i]);
      }
    }
    weights += Height * weight_pitch;
  } while (++offset != end);

  if (args.from.data != nullptr) {
    const T* from = args.from.data + row * args.from.pitch + x;
    FALTUNG_UNROLL
    for (int y = 0; y < Count; ++y) {
      if (y > 0) from = opaque(from + args.from.pitch);
      sums[y] += hn::LoadU(d, from);
    }
  }
  if (args.bias != nullptr) {
    const Vec<T> bias = weight_at<Patterned>(args.bias + phase);
    FALTUNG_UNROLL
    for (int y = 0; y < Count; ++y) sums[y] += bias;
  }
  if (args.plain_nans) {
    FALTUNG_UNROLL
    for (int y = 0; y < Count; ++y) sums[y] = with_plain_nans(d, sums[y]);
  }
  T* to = args.to.data + row * args.to.pitch + x + skipped;
  FALTUNG_UNROLL
  for (int y = 0; y < Count; ++y) {
    if (y > 0) to = opaque(to + args.to.pitch);
    hn::StoreU(sums[y], d, to);
  }
}

// Covers the rows from `first` to `end` in steps of `Count`.
template <class T, int Height, int Count, bool Patterned>
void sweep_rows(const SweepArgs<T>& given, Index first, Index end) {
  const SweepArgs<T> args = given;  // Vector stores may alias anything that has an address.
  constexpr Index kBatch = 8 < kLanes<float> ? 2 : 4;  // Vectors between rounds of prefetching.
  const Index last = args.width - kLanes<T>;
  const Index last_phase = Patterned ? last % args.period : 0;
  // Where pixels are whole vectors, a few channels at a time go along the row, which keeps their
  // weights and the columns that they share in the first-level cache.
  const bool by_channels = Patterned && args.period % kLanes<T> == 0;
  const Index stretch = by_channels ? args.period : args.width;
  const Index together = by_channels ? kCacheLine / Index{sizeof(T)} : args.width;
  const Index phase_step = Patterned ? kLanes<T> % args.period : 0;
  Index untold = 0;
  for (Index row = first; row < end; row += Count) {
    for (Index start = 0; start < stretch; start += together) {
      const Index count = std::min(together, stretch - start);
      for (Index pixel = start, skipped = 0; pixel < args.width;
           pixel += stretch, skipped += args.to_gap) {
        for (Index x = pixel, phase = start; x < pixel + count; x += kLanes<T>) {
          sweep_vector<T, Height, Count, Patterned>(args, std::min(row, end - Count),
                                                    std::min(x, last),
                                                    x < last ? phase : last_phase, skipped);
          phase += phase_step;
          if (Patterned && phase >= args.period) phase -= args.period;
          if (++untold == kBatch) args.upcoming.advance(std::exchange(untold, 0) * Count);
        }
      }
    }
  }
  args.upcoming.advance(untold * Count);
}

template <class T, int Height, bool Patterned>
void sweep_of_height(const SweepArgs<T>& args) {
  constexpr Index kHalf = kSweepRows / 2;
  const Index rows = args.rows;
  Index done = rows % kSweepRows > kHalf && rows > kSweepRows ? rows : rows - rows % kSweepRows;
  if (done > 0) sweep_rows<T, Height, kSweepRows, Patterned>(args, 0, done);
  if (rows - done > 1 && rows >= kHalf) {
    sweep_rows<T, Height, kHalf, Patterned>(args, std::exchange(done, rows), rows);
  }
  if (done < rows) sweep_rows<T, Height, 1, Patterned>(args, done, rows);
}

// [height - 1][patterned]
template <class T, std::size_t... Place>
constexpr auto sweeps(std::index_sequence<Place...> /*places*/) {
  return std::array{sweep_of_height<T, Place / 2 + 1, Place % 2 == 1>...};
}

template <class T>
void sweep(const SweepArgs<T>& args) {
  static constexpr auto kSweeps = sweeps<T>(std::make_index_sequence<2 * kMaxSweepHeight>());
  kSweeps[2 * (args.height - 1) + (args.period > 0 ? 1 : 0)](args);
}

template <class T>
void get_sweep_kernel(Sweep<T>& kernel) {
  kernel = sweep<T>;
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
Sweep<T> sweep_kernel() {
  return FALTUNG_KERNELS(get_sweep_kernel, Sweep<T>);
}

template Sweep<float> sweep_kernel();
template Sweep<double> sweep_kernel();

}  // namespace faltung::cpu
#endif
