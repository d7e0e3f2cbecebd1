#include "cpu/kernels/guard/bounds.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/kernels/guard/levels.h"
#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/guard/bounds.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// A NaN does, unless nothing is needed: it may come from a tap of zero outside the window.
template <class T>
HWY_INLINE auto falls_short(Vec<T> bound, Vec<T> need) {
  return hn::AndNot(hn::Ge(bound, need), hn::Gt(need, hn::Zero(Tag<T>())));
}

// One vector of each of a few bands. Where there are fewer, the last is repeated.
template <class T>
struct Bounds {
  HWY_INLINE Bounds(const BoundArgs<T>& args, Index first, Index bands, Index col) {
    FALTUNG_UNROLL
    for (Index i = 0; i < kBandsAtOnce; ++i) {
      from[i] = opaque(args.stage + std::min(first + i, bands - 1) * args.pitch + col);
      sums[i] = hn::Zero(Tag<T>());
    }
  }

  HWY_INLINE void add(const Witness<T>* witnesses) {
    const Tag<T> d;
    FALTUNG_UNROLL
    for (Index tap = 0; tap < kWitnessesAtOnce; ++tap) {
      const Index offset = witnesses[tap].offset;
      const Vec<T> size = hn::Set(d, witnesses[tap].size);
      FALTUNG_UNROLL
      for (Index i = 0; i < kBandsAtOnce; ++i)
        sums[i] = hn::MulAdd(size, hn::Abs(hn::LoadU(d, from[i] + offset)), sums[i]);
    }
  }

  HWY_INLINE bool reach(const Vec<T> (&needs)[kBandsAtOnce]) const {
    const Tag<T> d;
    auto short_of = falls_short<T>(sums[0], needs[0]);
    FALTUNG_UNROLL
    for (Index i = 1; i < kBandsAtOnce; ++i)
      short_of = hn::Or(short_of, falls_short<T>(sums[i], needs[i]));
    return hn::AllFalse(d, short_of);
  }

  const T* from[kBandsAtOnce];
  Vec<T> sums[kBandsAtOnce];
};

template <class T>
HWY_INLINE auto live_lanes(const BoundArgs<T>& args, Index col) {
  return hn::FirstN(Tag<T>(), static_cast<std::size_t>(std::min(args.cols - col, kLanes<T>)));
}

template <class T>
bool all_reach(const BoundArgs<T>& given) {
  const BoundArgs<T> args = given;
  const Index bands = ceil_div(args.rows, args.band);
  for (Index first = 0; first < bands; first += kBandsAtOnce) {
    for (Index col = 0; col < args.cols; col += kLanes<T>) {
      const Vec<T> need = hn::IfThenElseZero(live_lanes(args, col), hn::Set(Tag<T>(), args.least));
      const Vec<T> needs[kBandsAtOnce] = {need, need, need, need};
      Bounds<T> bounds(args, first, bands, col);
      Index done = 0;
      do {
        if (done == args.count) return false;
        bounds.add(args.witnesses + done);
        done += kWitnessesAtOnce;
      } while (!bounds.reach(needs));
    }
  }
  return true;
}

template <class T>
Index clear_reached(const BoundArgs<T>& given, T* all_needs, Index pitch) {
  const Tag<T> d;
  const BoundArgs<T> args = given;
  const Index bands = ceil_div(args.rows, args.band);
  const Index trial = round_up(args.count / 4, kWitnessesAtOnce);
  const Vec<T> hopeless = hn::Set(d, args.least / 16);
  Index cleared = 0;
  for (Index first = 0; first < bands; first += kBandsAtOnce) {
    for (Index col = 0; col < args.cols; col += kLanes<T>) {
      const auto for_each_row = [&](Index i, const auto& visit) HWY_ATTR {
        const Index end = std::min(args.rows, (first + i + 1) * args.band);
        for (Index row = (first + i) * args.band; row < end; ++row) visit(all_needs + row * pitch + col);
      };
      Vec<T> needs[kBandsAtOnce];
      FALTUNG_UNROLL
      for (Index i = 0; i < kBandsAtOnce; ++i) {
        needs[i] = hn::Zero(d);
        for_each_row(i, [&](const T* at) HWY_ATTR { needs[i] = hn::Max(needs[i], hn::Load(d, at)); });
      }
      Bounds<T> bounds(args, first, bands, col);
      if (bounds.reach(needs)) continue;
      for (Index done = 0; done < args.count;) {
        bounds.add(args.witnesses + done);
        done += kWitnessesAtOnce;
        if (bounds.reach(needs)) break;
        if (done != trial) continue;
        auto hopeful = hn::Ge(bounds.sums[0], hopeless);
        FALTUNG_UNROLL
        for (Index i = 1; i < kBandsAtOnce; ++i) hopeful = hn::Or(hopeful, hn::Ge(bounds.sums[i], hopeless));
        if (hn::AllFalse(d, hn::And(hopeful, live_lanes(args, col)))) break;
      }
      FALTUNG_UNROLL
      for (Index i = 0; i < kBandsAtOnce; ++i) {
        const Vec<T> bound = bounds.sums[i];
        for_each_row(i, [&](T* at) HWY_ATTR {
          const Vec<T> need = hn::Load(d, at);
          const auto short_of = falls_short<T>(bound, need);
          cleared += static_cast<Index>(
              hn::CountTrue(d, hn::AndNot(short_of, hn::Gt(need, hn::Zero(d)))));
          hn::Store(hn::IfThenElseZero(short_of, need), d, at);
        });
      }
    }
  }
  return cleared;
}

template <class T>
void pool(const T* from, Index rows, Index pitch, T scale, T* to) {
  const Tag<T> d;
  for (Index col = 0; col < pitch; col += kLanes<T>) {
    Vec<T> sum = hn::Zero(d);
    for (Index row = 0; row < rows; ++row)
      sum = hn::MulAdd(hn::Abs(hn::Load(d, from + row * pitch + col)), hn::Set(d, scale), sum);
    hn::Store(sum, d, to + col);
  }
}

template <class Stored, class T>
void erode(Planes<const Stored> taps, Extents results, Index depth, Index step, Planes<T> to) {
  const Tag<T> d;
  const auto adjacent = [&](Index outer, Index inner, Index count) { return outer == inner * count; };
  if (depth == 1 && adjacent(taps.stride.row * step, taps.stride.col, results.cols) &&
      adjacent(to.stride.row, 1, results.cols)) {
    results = {results.channels, 1, results.rows * results.cols};
    if (adjacent(taps.stride.channel, taps.stride.col, results.cols) &&
        adjacent(to.stride.channel, 1, results.cols))
      results = {1, 1, results.channels * results.cols};
  }
  for (Index channel = 0; channel < results.channels; ++channel) {
    for (Index row = 0; row < results.rows; ++row) {
      const Stored* const from = taps.at(channel, row * step).data;
      T* const sizes = to.at(channel, row).data;
      if (taps.stride.col == 1 && results.cols >= kLanes<T>) {
        for (Index first = 0; first < results.cols; first += kLanes<T>) {
          const Index col = std::min(first, results.cols - kLanes<T>);
          Vec<T> least = hn::Abs(load_as(d, from + col));
          for (Index i = 1; i < depth; ++i)
            least = hn::Min(least, hn::Abs(load_as(d, from + i * taps.stride.row + col)));
          hn::StoreU(least, d, sizes + col);
        }
        continue;
      }
      for (Index col = 0; col < results.cols; ++col) {
        Stored least = std::abs(from[col * taps.stride.col]);
        for (Index i = 1; i < depth; ++i)
          least = std::min(least, std::abs(from[i * taps.stride.row + col * taps.stride.col]));
        sizes[col] = least;
      }
    }
  }
}

// A counting sort by half octaves below the largest.
template <class T>
void rank(const T* sizes, const std::int32_t* offsets, Index count, T scale, Witness<T>* list,
          Index capacity) {
  using Bits = BitsOf<T>;
  constexpr Bits kClasses = 16;
  Bits top = 0;
  for (Index i = 0; i < count; ++i) top = std::max(top, __builtin_bit_cast(Bits, sizes[i]));
  const auto class_of = [top](T size) {
    const Bits below = (top - __builtin_bit_cast(Bits, size)) >> (std::numeric_limits<T>::digits - 2);
    return std::min(below, kClasses - 1);
  };
  Index places[kClasses] = {};
  for (Index i = 0; i < count; ++i) ++places[class_of(sizes[i])];
  std::exclusive_scan(places, places + kClasses, places, Index{0});
  Index jump = count * 5 / 13 + 1;
  while (std::gcd(jump, count) > 1) ++jump;
  Witness<T> unlisted;
  for (Index done = 0, at = 0; done < count; ++done) {
    const Index place = places[class_of(sizes[at])]++;
    *(place < capacity ? list + place : &unlisted) = {offsets[at], sizes[at] * scale};
    at += at + jump < count ? jump : jump - count;
  }
  for (Index i = count; i < capacity; ++i) list[i] = {};
}

template <class Stored, class T>
void get_bound_kernels(BoundKernels<Stored, T>& kernels) {
  kernels = {all_reach<T>, clear_reached<T>, pool<T>, erode<Stored, T>, rank<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class Stored, class T>
BoundKernels<Stored, T> bound_kernels() {
  return FALTUNG_KERNELS(get_bound_kernels, BoundKernels<Stored, T>);
}

template BoundKernels<float, float> bound_kernels();
template BoundKernels<float, double> bound_kernels();
template BoundKernels<double, double> bound_kernels();

}  // namespace faltung::cpu
#endif
