#include "cpu/kernels/guard/bounds.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/simd/isa.h"
#include "runtime/relaxed.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/guard/bounds.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// A few vectors of each of a few bands. Where there are fewer bands, the last is repeated.
template <class T, int Vectors>
struct Bounds {
  HWY_INLINE Bounds(const BoundArgs<T>& args, Index first, Index bands, Index col) {
    FALTUNG_UNROLL
    for (Index i = 0; i < kBandsAtOnce; ++i) {
      from[i] = opaque(args.stage + std::min(first + i, bands - 1) * args.pitch + col);
      FALTUNG_UNROLL
      for (int v = 0; v < Vectors; ++v) sums[v][i] = hn::Zero(Tag<T>());
    }
  }

  HWY_INLINE void add(const Witness<T>* witnesses) {
    const Tag<T> d;
    FALTUNG_UNROLL
    for (Index tap = 0; tap < kWitnessesAtOnce; ++tap) {
      const Index offset = witnesses[tap].offset;
      const Vec<T> size = hn::Set(d, witnesses[tap].size);
      FALTUNG_UNROLL
      for (Index i = 0; i < kBandsAtOnce; ++i) {
        FALTUNG_UNROLL
        for (int v = 0; v < Vectors; ++v) {
          const Vec<T> input = hn::LoadU(d, from[i] + offset + v * kLanes<T>);
          sums[v][i] = in_register(hn::MulAdd(size, hn::Abs(input), sums[v][i]));
        }
      }
    }
  }

  // need(band, vector)
  template <class Need>
  HWY_INLINE bool reach(const Need& need) const {
    auto short_of = hn::Lt(sums[0][0], need(0, 0));
    FALTUNG_UNROLL
    for (Index at = 1; at < kBandsAtOnce * Vectors; ++at) {
      const Index i = at / Vectors;
      short_of = hn::Or(short_of, hn::Lt(sums[at % Vectors][i], need(i, at % Vectors)));
    }
    return hn::AllFalse(Tag<T>(), short_of);
  }

  const T* from[kBandsAtOnce];
  Vec<T> sums[Vectors][kBandsAtOnce];
};

template <class T>
HWY_INLINE auto live_lanes(const BoundArgs<T>& args, Index col) {
  return hn::FirstN(Tag<T>(), static_cast<std::size_t>(std::min(args.cols - col, kLanes<T>)));
}

// Filters take turns at each place, whose inputs then stay in the first-level cache. False if none
// is left to.
template <class T, int Vectors>
HWY_INLINE bool screen_place(const BoundArgs<T>& args, Index first, Index bands, Index col,
                             Doubt<T>* doubts, Index filters) {
  const Bounds<T, Vectors> fresh(args, first, bands, col);
  const auto lanes = live_lanes(args, col + (Vectors - 1) * kLanes<T>);
  bool wanted = false;
  for (Index filter = 0; filter < filters; ++filter) {
    const Relaxed left(doubts[filter].left);
    if (doubts[filter].least == 0 || left.load() > 0) continue;
    wanted = true;
    const Vec<T> least = hn::Set(Tag<T>(), doubts[filter].least);
    const Vec<T> last = hn::IfThenElseZero(lanes, least);
    Bounds<T, Vectors> bounds = fresh;
    const Witness<T>* next = args.witnesses + filter * args.count;
    for (const Witness<T>* const end = next + args.count;;) {
      bounds.add(next);
      if (bounds.reach([&](Index /*band*/, Index v)
                           HWY_ATTR { return v + 1 < Vectors ? least : last; }))
        break;
      next += kWitnessesAtOnce;
      if (next < end) continue;
      left.raise_to(1);
      break;
    }
  }
  return wanted;
}

// The end of each place's loop is hard to predict, so places are as large as the registers allow.
template <class T>
void screen(const BoundArgs<T>& given, Doubt<T>* doubts, Index filters) {
  const BoundArgs<T> args = given;
  const Index bands = ceil_div(args.rows, args.band);
  for (Index first = 0; first < bands; first += kBandsAtOnce) {
    Index col = 0;
    for (; col + kLanes<T> < args.cols; col += 2 * kLanes<T>) {
      if (!screen_place<T, 2>(args, first, bands, col, doubts, filters)) return;
    }
    if (col < args.cols && !screen_place<T, 1>(args, first, bands, col, doubts, filters)) return;
  }
}

template <class T>
Index clear_reached(const BoundArgs<T>& given, T least, T* all_needs, Index pitch) {
  const Tag<T> d;
  const BoundArgs<T> args = given;
  const Index bands = ceil_div(args.rows, args.band);
  const Index trial = round_up(args.count / 4, kWitnessesAtOnce);
  const Vec<T> hopeless = hn::Set(d, least / 16);
  Index cleared = 0;
  for (Index first = 0; first < bands; first += kBandsAtOnce) {
    for (Index col = 0; col < args.cols; col += kLanes<T>) {
      const auto for_each_row = [&](Index i, const auto& visit) HWY_ATTR {
        const Index end = std::min(args.rows, (first + i + 1) * args.band);
        for (Index row = (first + i) * args.band; row < end; ++row)
          visit(all_needs + row * pitch + col);
      };
      Vec<T> needs[kBandsAtOnce];
      FALTUNG_UNROLL
      for (Index i = 0; i < kBandsAtOnce; ++i) {
        needs[i] = hn::Zero(d);
        for_each_row(i,
                     [&](const T* at) HWY_ATTR { needs[i] = hn::Max(needs[i], hn::Load(d, at)); });
      }
      const auto need_of = [&](Index band, Index /*vector*/) HWY_ATTR { return needs[band]; };
      Bounds<T, 1> bounds(args, first, bands, col);
      if (bounds.reach(need_of)) continue;
      for (Index done = 0; done < args.count;) {
        bounds.add(args.witnesses + done);
        done += kWitnessesAtOnce;
        if (bounds.reach(need_of)) break;
        if (done != trial) continue;
        auto hopeful = hn::Ge(bounds.sums[0][0], hopeless);
        FALTUNG_UNROLL
        for (Index i = 1; i < kBandsAtOnce; ++i)
          hopeful = hn::Or(hopeful, hn::Ge(bounds.sums[0][i], hopeless));
        if (hn::AllFalse(d, hn::And(hopeful, live_lanes(args, col)))) break;
      }
      FALTUNG_UNROLL
      for (Index i = 0; i < kBandsAtOnce; ++i) {
        const Vec<T> bound = bounds.sums[0][i];
        for_each_row(i, [&](T* at) HWY_ATTR {
          const Vec<T> need = hn::Load(d, at);
          const auto short_of = hn::Lt(bound, need);
          cleared +=
              static_cast<Index>(hn::CountTrue(d, hn::AndNot(short_of, hn::Gt(need, hn::Zero(d)))));
          hn::Store(hn::IfThenElseZero(short_of, need), d, at);
        });
      }
    }
  }
  return cleared;
}

template <class T>
void pool(const T* from, Index rows, Index pitch, T floor, T scale, T* to) {
  const Tag<T> d;
  for (Index col = 0; col < pitch; col += kLanes<T>) {
    Vec<T> sum = hn::Zero(d);
    for (Index row = 0; row < rows; ++row) {
      const Vec<T> size = hn::Abs(hn::Load(d, from + row * pitch + col));
      sum = hn::MulAdd(hn::IfThenZeroElse(hn::Lt(size, hn::Set(d, floor)), size), hn::Set(d, scale),
                       sum);
    }
    hn::Store(sum, d, to + col);
  }
}

template <class Stored, class T>
void erode(Planes<const Stored> taps, Extents results, Index depth, Index step, Planes<T> to) {
  const Tag<T> d;
  const auto adjacent = [&](Index outer, Index inner, Index count) {
    return outer == inner * count;
  };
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

template <class T>
void rank(const RankArgs<T>& given) {
  constexpr int kClasses = 8;
  constexpr T kRatio = 0.58;
  const Tag<T> d;
  const RankArgs<T> args = given;
  const Index end = round_up(args.count, kRankedAtOnce);
  for (Index at = args.count; at < end; at += kLanes<T>)
    hn::StoreU(hn::Zero(d), d, args.sizes + at);
  Vec<T> largest[2] = {hn::Zero(d), hn::Zero(d)};
  for (Index at = 0; at < end; at += 2 * kLanes<T>) {
    largest[0] = hn::Max(largest[0], hn::Load(d, args.sizes + at));
    largest[1] = hn::Max(largest[1], hn::Load(d, args.sizes + at + kLanes<T>));
  }
  T high = hn::GetLane(hn::MaxOfLanes(d, hn::Max(largest[0], largest[1])));
  Index listed = 0;
  for (int left = kClasses; left > 0 && listed < args.capacity; --left) {
    const T low = left == 1 ? 0 : high * kRatio;
    Index found = 0;
    for (Index first = 0; first < end; first += kRankedAtOnce) {
      std::uint64_t bits = 0;
      FALTUNG_UNROLL
      for (Index at = 0; at < kRankedAtOnce; at += kLanes<T>) {
        const Vec<T> some = hn::Load(d, args.sizes + first + at);
        bits |=
            bits_of_mask(d, hn::And(hn::Gt(some, hn::Set(d, low)), hn::Le(some, hn::Set(d, high))))
            << at;
      }
      for (; bits != 0; bits &= bits - 1)
        args.places[found++] = static_cast<std::int32_t>(first + std::countr_zero(bits));
    }
    Index jump = 1;
    for (const unsigned prime : {7, 37, 211, 1543, 10007}) {
      if (found > Index{2} * prime && static_cast<unsigned>(found) % prime != 0) jump = prime;
    }
    for (Index at = 0, most = std::min(args.capacity, listed + found); listed < most; ++listed) {
      args.list[listed] = {args.offsets[args.places[at]], args.sizes[args.places[at]] * args.scale};
      at += at + jump < found ? jump : jump - found;
    }
    high = low;
  }
  std::fill(args.list + listed, args.list + args.capacity, Witness<T>{});
}

template <class Stored, class T>
void get_bound_kernels(BoundKernels<Stored, T>& kernels) {
  kernels = {screen<T>, clear_reached<T>, pool<T>, erode<Stored, T>, rank<T>};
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
