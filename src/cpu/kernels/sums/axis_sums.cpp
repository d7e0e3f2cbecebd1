#include "cpu/kernels/sums/axis_sums.h"

#include <algorithm>
#include <array>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/sums/axis_sums.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// Elsewhere DemoteTo() turns an infinity into the largest number.
inline constexpr bool kCanNarrow = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128;

// Each gives the addresses of a run's values, when it is asked for them in order.
template <class T>
struct ListedRows {
  const T* const* rows;
  Index x;

  HWY_INLINE ListedRows from(Index start) const { return {rows + start, x}; }
  HWY_INLINE const T* next(int y) const { return rows[y] + x; }
};

template <class T>
struct EvenRows {
  const T* data;
  Index pitch;

  HWY_INLINE EvenRows from(Index start) const { return {data + start, pitch}; }
  HWY_INLINE const T* next(int y) {
    if (y % 3 == 0) data = opaque(y == 0 ? data : data + 3 * pitch);
    return data + y % 3 * pitch;
  }
};

template <class T>
struct AdjacentVectors {
  const T* data;

  HWY_INLINE AdjacentVectors from(Index start) const { return {opaque(data + start)}; }
  HWY_INLINE const T* next(int y) const { return data + y * kLanes<T>; }
};

template <int Length, int Longest, class T, class Source>
HWY_INLINE void add_runs(const TapRuns<T>& taps, const Index* start, const T* weights,
                         const Source& source, Vec<T> (&sums)[kAxisBatch]) {
  const Tag<T> d;
  for (const Index* const end = start + taps.counts[Length - 1]; start != end; ++start) {
    Vec<T> factors[Length];
    FALTUNG_UNROLL
    for (int i = 0; i < Length; ++i) factors[i] = hn::Set(d, weights[i]);
    weights += Length;
    Source run = source.from(*start);
    FALTUNG_UNROLL
    for (int y = 0; y < kAxisBatch + Length - 1; ++y) {
      const Vec<T> loaded = hn::LoadU(d, run.next(y));
      const Vec<T> value = Length > 1 ? in_register(loaded) : loaded;
      FALTUNG_UNROLL
      for (int i = 0; i < Length; ++i) {
        if (y >= i && y - i < kAxisBatch) sums[y - i] = hn::MulAdd(factors[i], value, sums[y - i]);
      }
    }
  }
  if constexpr (Length < Longest) add_runs<Length + 1, Longest>(taps, start, weights, source, sums);
}

template <class T>
HWY_INLINE void store_sums(Vec<T> (&sums)[kAxisBatch], const SumEnd<T>& end, bool is_plain, T* to,
                           Index pitch) {
  const Tag<T> d;
  if (!is_plain) {
    const Vec<T> scale = hn::Set(d, end.scale);
    const Vec<T> bias = hn::Set(d, end.bias);
    if (end.divides) {
      FALTUNG_UNROLL
      for (int y = 0; y < kAxisBatch; ++y) sums[y] = sums[y] / scale + bias;
    } else {
      FALTUNG_UNROLL
      for (int y = 0; y < kAxisBatch; ++y) sums[y] = hn::MulAdd(sums[y], scale, bias);
    }
  }
  if constexpr (std::is_same_v<T, double> && kCanNarrow) {
    if (end.narrows) {
      FALTUNG_UNROLL
      for (int y = 0; y < kAxisBatch; ++y)
        sums[y] = hn::PromoteTo(d, hn::DemoteTo(hn::Rebind<float, Tag<T>>(), sums[y]));
    }
  }
  FALTUNG_UNROLL
  for (int y = 0; y < kAxisBatch; ++y) {
    if (y > 0) to = opaque(to + pitch);
    hn::StoreU(sums[y], d, to);
  }
}

template <class T>
HWY_INLINE bool changes_nothing(const SumEnd<T>& end) {
  return end.scale == 1 && end.bias == 0;
}

// `Only` is the length of every run, or 0 for any.
template <int Only, class T, class Source>
HWY_INLINE void sum_batch(const TapRuns<T>& taps, const Source& source, bool is_plain, T* to,
                          Index pitch) {
  Vec<T> sums[kAxisBatch];
  FALTUNG_UNROLL
  for (int y = 0; y < kAxisBatch; ++y) sums[y] = hn::Zero(Tag<T>());
  add_runs<Only == 0 ? 1 : Only, Only == 0 ? kMostRunTaps : Only>(taps, taps.starts, taps.weights,
                                                                  source, sums);
  store_sums(sums, taps.end, is_plain, to, pitch);
}

// Counts batches, and has the next lines fetched after every few.
class Pacer {
 public:
  explicit Pacer(Lookahead upcoming) : upcoming_(upcoming) {}

  HWY_INLINE void count_batch() {
    if (++untold_ == kBatches) finish();
  }
  HWY_INLINE void finish() {
    upcoming_.advance(untold_ * kAxisBatch);
    untold_ = 0;
  }

 private:
  static constexpr Index kBatches = 8 < kLanes<float> ? 2 : 4;

  Lookahead upcoming_;
  Index untold_ = 0;
};

template <class T, int Only>
void sum_down(const TapRuns<T>& given, const T* const* rows, Rows<T> to, Index width,
              Lookahead upcoming) {
  const TapRuns<T> taps = given;  // Vector stores may alias anything that has an address.
  const bool is_plain = changes_nothing(taps.end);
  Pacer pacer(upcoming);
  for (Index x = 0; x < width; x += kLanes<T>) {
    sum_batch<Only>(taps, ListedRows<T>{rows, x}, is_plain, to.data + x, to.pitch);
    pacer.count_batch();
  }
  pacer.finish();
}

template <class T, int Only>
void sum_along(const TapRuns<T>& given, const T* from, Index pitch, T* to, Index width,
               Lookahead upcoming) {
  const TapRuns<T> taps = given;
  const bool is_plain = changes_nothing(taps.end);
  Pacer pacer(upcoming);
  // Lone taps mostly have this pitch, and as many addresses to form as products.
  if (Only == 1 && pitch == kLanes<T>) {
    for (Index x = 0; x < width; x += kAxisBatch * kLanes<T>) {
      sum_batch<1>(taps, AdjacentVectors<T>{from + x}, is_plain, to + x, kLanes<T>);
      pacer.count_batch();
    }
    return pacer.finish();
  }
  for (Index first = 0; first < width; first += kAxisBatch * pitch) {
    for (Index x = first; x < first + pitch; x += kLanes<T>) {
      sum_batch<Only>(taps, EvenRows<T>{from + x, pitch}, is_plain, to + x, pitch);
      pacer.count_batch();
    }
  }
  pacer.finish();
}

// A short kernel would spend a quarter of its time in looking for runs that it does not have.
template <class T>
std::size_t only_length(const TapRuns<T>& taps) {
  const auto is_used = [](Index count) { return count > 0; };
  if (std::ranges::count_if(taps.counts, is_used) != 1) return 0;
  return std::ranges::find_if(taps.counts, is_used) - taps.counts.begin() + 1;
}

template <class T, int... Only>
struct ByLength {
  static void down(const TapRuns<T>& taps, const T* const* rows, Rows<T> to, Index width,
                   Lookahead upcoming) {
    static constexpr std::array kSums{sum_down<T, Only>...};
    kSums[only_length(taps)](taps, rows, to, width, upcoming);
  }

  static void along(const TapRuns<T>& taps, const T* from, Index pitch, T* to, Index width,
                    Lookahead upcoming) {
    static constexpr std::array kSums{sum_along<T, Only>...};
    kSums[only_length(taps)](taps, from, pitch, to, width, upcoming);
  }
};

template <class T>
void sum_box_down(const BoxRows<T>& given, Rows<T> to, Index width, Lookahead upcoming) {
  const Tag<T> d;
  const BoxRows<T> box = given;
  const bool is_plain = changes_nothing(box.end);
  const Vec<T> weight = hn::Set(d, box.weight);
  Pacer pacer(upcoming);
  for (Index x = 0; x < width; x += kLanes<T>) {
    const Vec<T> newer = hn::LoadU(d, box.newer + x);
    Vec<T> shared = hn::LoadU(d, box.older + x) + newer;
    for (Index y = 0; y < box.shared; ++y)
      shared = hn::MulAdd(weight, hn::LoadU(d, box.second.data + y * box.second.pitch + x), shared);
    Vec<T> sums[kAxisBatch];
    Vec<T> suffix = hn::Zero(d);
    EvenRows<T> first{box.first.data + (kAxisBatch - 1) * box.first.pitch + x, -box.first.pitch};
    FALTUNG_UNROLL
    for (int y = 0; y < kAxisBatch; ++y) {
      suffix = hn::MulAdd(weight, hn::LoadU(d, first.next(y)), suffix);
      sums[kAxisBatch - 1 - y] = suffix + shared;
    }
    Vec<T> prefix = hn::Zero(d);
    EvenRows<T> last{box.last.data + x, box.last.pitch};
    FALTUNG_UNROLL
    for (int y = 0; y < kAxisBatch; ++y) {
      prefix = hn::MulAdd(weight, hn::LoadU(d, last.next(y)), prefix);
      sums[y] += prefix;
    }
    hn::StoreU(prefix, d, box.older + x);
    hn::StoreU(newer + prefix, d, box.newer + x);
    store_sums(sums, box.end, is_plain, to.data + x, to.pitch);
    pacer.count_batch();
  }
  pacer.finish();
}

// Each window is a suffix of one block of `teeth` values and a prefix of the next. A block's
// suffixes and prefixes are summed in one loop, as each waits for its own last addition.
template <class T>
void sum_comb(const T* from, Index pitch, Index teeth, T factor, T* to, Index width) {
  const Tag<T> d;
  const Vec<T> weight = hn::Set(d, factor);
  const Index block = teeth * pitch;
  const auto add = [&](Vec<T> sum, Index at)
                       HWY_ATTR { return hn::MulAdd(weight, hn::LoadU(d, from + at), sum); };
  for (Index x = 0; x < pitch; x += kLanes<T>) {
    for (Index first = x; first - x < width + block; first += block) {
      const bool has_suffixes = first - x < width;
      Vec<T> suffix = hn::Zero(d);
      Vec<T> prefix = hn::Zero(d);
      // Of the block before, the windows that are wanted and reach into this one.
      const Index reach = first == x ? 0 : std::min(block, width + block - (first - x)) - pitch;
      Index done = 0;
      for (; done < reach; done += pitch) {
        T* const window = to + first - block + pitch + done;
        prefix = add(prefix, first + done);
        hn::StoreU(hn::LoadU(d, window) + prefix, d, window);
        if (!has_suffixes) continue;
        suffix = add(suffix, first + block - pitch - done);
        hn::StoreU(suffix, d, to + first + block - pitch - done);
      }
      for (; has_suffixes && done < block; done += pitch) {
        suffix = add(suffix, first + block - pitch - done);
        hn::StoreU(suffix, d, to + first + block - pitch - done);
      }
    }
  }
}

template <class T>
void add_row(const T* from, T* to, Index width) {
  const Tag<T> d;
  for (Index x = 0; x < width; x += kLanes<T>)
    hn::StoreU(hn::LoadU(d, from + x) + hn::LoadU(d, to + x), d, to + x);
}

template <class T>
void get_axis_kernels(AxisKernels<T>& kernels) {
  using Sums = ByLength<T, 0, 1, 2, 3, 4, 5, 6, 7>;
  static_assert(kMostRunTaps == 7);
  kernels = {Sums::down, Sums::along, sum_box_down<T>, sum_comb<T>, add_row<T>, kCanNarrow};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
AxisKernels<T> axis_kernels() {
  return FALTUNG_KERNELS(get_axis_kernels, AxisKernels<T>);
}

template AxisKernels<float> axis_kernels();
template AxisKernels<double> axis_kernels();

}  // namespace faltung::cpu
#endif
