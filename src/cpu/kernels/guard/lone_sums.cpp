#include "cpu/kernels/guard/lone_sums.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/kernels/guard/levels.h"
#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/guard/lone_sums.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

template <class T>
inline constexpr Index kSpotCols = spot_cols(kLanes<T>);

template <class D, class Visit>
HWY_INLINE void for_each_lane(D d, hn::Mask<D> mask, const Visit& visit) {
  for (std::uint64_t bits = bits_of_mask(d, mask); bits != 0; bits &= bits - 1)
    visit(Index{std::countr_zero(bits)});
}

// The outputs whose windows hold an input.
HWY_INLINE Range reached(Index input, Index taps, Index stride, Range outputs) {
  const Index before = std::max<Index>(0, input - taps + 1);
  const Index first = std::max(outputs.first, stride == 1 ? before : ceil_div(before, stride));
  return {first, std::min(outputs.end(), (stride == 1 ? input : input / stride) + 1) - first};
}

template <class T>
HWY_INLINE void scatter_one(const ScatterArgs<T>& args, Index channel, Index row, Index col,
                            T value) {
  const Tag<T> d;
  const Extents& size = args.filter.size;
  const Range rows = reached(row, size.rows, args.row_stride, args.rows);
  const Range cols = reached(col, size.cols, args.col_stride, {0, args.cols});
  // Whole vectors reach into the zeros beside the taps, which an infinity would turn into NaNs.
  const bool by_vectors = args.col_stride == 1 && std::isfinite(value);
  const Index start = cols.first / kLanes<T> * kLanes<T>;
  for (Index out = rows.first; out < rows.end(); ++out) {
    const T* const taps = args.filter.taps.at(channel, row - out * args.row_stride).data;
    const Index shift = size.cols - 1 - col;
    T* const sums = args.sums.at(0, out).data;
    if (by_vectors) {
      for (Index at = start; at < cols.end(); at += kLanes<T>) {
        hn::Store(hn::MulAdd(hn::Set(d, value), hn::LoadU(d, taps + (shift + at)),
                             hn::Load(d, sums + at)),
                  d, sums + at);
      }
    } else {
      for (Index at = cols.first; at < cols.end(); ++at)
        sums[at] += value * taps[shift + at * args.col_stride];
    }
  }
}

template <class T>
void scatter(const ScatterArgs<T>& given) {
  const Tag<T> d;
  const ScatterArgs<T> args = given;
  const Extents& size = args.filter.size;
  const Index end = (args.rows.end() - 1) * args.row_stride + size.rows;
  const Index width = (args.cols - 1) * args.col_stride + size.cols;
  for (Index channel = 0; channel < size.channels; ++channel) {
    for (Index row = args.rows.first * args.row_stride; row < end; ++row) {
      const T* const values = args.inputs.at(channel, row).data;
      for (Index col = 0; col < width; col += kLanes<T>) {
        const Vec<T> sizes = hn::Abs(hn::Load(d, values + col));
        const auto chosen =
            hn::And(hn::Ge(sizes, hn::Set(d, args.low)), hn::Le(sizes, hn::Set(d, args.high)));
        if (hn::AllFalse(d, chosen)) continue;
        for_each_lane(d, chosen, [&](Index lane) HWY_ATTR {
          scatter_one(args, channel, row, col + lane, values[col + lane]);
        });
      }
    }
  }
}

// Calls visit(bounds) with the largest term of each of a vector of runs.
template <class T, class Visit>
HWY_INLINE void for_each_bounds(const SpotArgs<T>& args, const Visit& visit) {
  const Tag<T> d;
  const TurnedFilter<T>& filter = args.filter;
  const T* own = filter.peaks;
  for (Index channel = 0; channel < filter.size.channels; ++channel) {
    for (Index run = 0; run * filter.run_cols < filter.size.cols; ++run, own += filter.peak_pitch) {
      const T* const met = args.peaks.at(channel, run).data;
      for (Index row = 0; row < filter.peak_pitch; row += kLanes<T>)
        visit(hn::Load(d, own + row) * hn::LoadU(d, met + row));
    }
  }
}

template <class T>
HWY_INLINE T largest_term(const SpotArgs<T>& args) {
  const Tag<T> d;
  Vec<T> top = hn::Zero(d);
  for_each_bounds(args, [&](Vec<T> bounds) HWY_ATTR { top = hn::Max(top, bounds); });
  return hn::GetLane(hn::MaxOfLanes(d, top));
}

template <class T>
Index count_runs(const SpotArgs<T>& args) {
  const Tag<T> d;
  // The faintest sum of a spot is often far below its largest term.
  const Vec<T> least =
      hn::Set(d, static_cast<T>(std::min(largest_term(args), std::numeric_limits<T>::max()) *
                                args.tolerance * 0x1p-24));
  Index count = 0;
  for_each_bounds(args, [&](Vec<T> bounds) HWY_ATTR {
    count += static_cast<Index>(hn::CountTrue(d, hn::Gt(bounds, least)));
  });
  return count;
}

template <class T>
class RunningSpot {
 public:
  static constexpr Index kVectors = kSpotCols<T> / kLanes<T>;

  HWY_INLINE RunningSpot() { clear(); }

  // `taps` is the first row's first, and the others lie backwards from it.
  HWY_INLINE void add(const T* values, const T* taps, Index back, Index count) {
    const Tag<T> d;
#pragma GCC unroll 2
    for (Index j = 0; j < count; ++j) {
      Vec<T> some[kVectors];
      FALTUNG_UNROLL
      for (Index v = 0; v < kVectors; ++v)
        some[v] = in_register(hn::LoadU(d, values + j + v * kLanes<T>));
      FALTUNG_UNROLL
      for (Index i = 0; i < kSpotRows; ++i) {
        const Vec<T> tap = hn::Set(d, taps[-i * back - j]);
        FALTUNG_UNROLL
        for (Index v = 0; v < kVectors; ++v)
          sums_[i * kVectors + v] = hn::MulAdd(tap, some[v], sums_[i * kVectors + v]);
      }
    }
  }

  HWY_INLINE void move_to(double* totals) {
    const Tag<double> wide;
    HWY_ALIGN T some[kSpotRows * kSpotCols<T>];
    FALTUNG_UNROLL
    for (Index i = 0; i < kSpotRows * kVectors; ++i)
      hn::Store(sums_[i], Tag<T>(), some + i * kLanes<T>);
    for (Index i = 0; i < kSpotRows * kSpotCols<T>; i += kLanes<double>)
      hn::StoreU(hn::LoadU(wide, totals + i) + load_as(wide, some + i), wide, totals + i);
    clear();
  }

 private:
  HWY_INLINE void clear() {
    FALTUNG_UNROLL
    for (Index i = 0; i < kSpotRows * kVectors; ++i) sums_[i] = hn::Zero(Tag<T>());
  }

  Vec<T> sums_[kSpotRows * kVectors];
};

// Of the largest terms of some runs.
struct Remainder {
  double largest;
  double total;
};

// Adds the runs whose largest terms lie in (low, high], and tells of those below.
template <class T>
Remainder sum_runs(const SpotArgs<T>& given, T low, T high) {
  constexpr Index kMostTerms = 256;  // Before a running sum is moved.
  const Tag<T> d;
  const SpotArgs<T> args = given;
  const TurnedFilter<T>& filter = args.filter;
  const Index back = args.row_stride * filter.taps.stride.row;
  RunningSpot<T> spot;
  Vec<T> below = hn::Zero(d);
  Vec<T> total = hn::Zero(d);
  Index terms = 0;
  const T* own = filter.peaks;
  for (Index channel = 0; channel < filter.size.channels; ++channel) {
    for (Index run = 0; run * filter.run_cols < filter.size.cols; ++run, own += filter.peak_pitch) {
      const Index col = run * filter.run_cols;
      const Index count = std::min(filter.run_cols, filter.size.cols - col);
      for (Index first = 0; first < filter.peak_pitch; first += kLanes<T>) {
        const Vec<T> bounds =
            hn::Load(d, own + first) * hn::LoadU(d, args.peaks.at(channel, run, first).data);
        const auto above = hn::Gt(bounds, hn::Set(d, low));
        below = hn::Max(below, hn::IfThenZeroElse(above, bounds));
        total = total + hn::IfThenZeroElse(above, bounds);
        for (std::uint64_t bits = bits_of_mask(d, hn::And(above, hn::Le(bounds, hn::Set(d, high))));
             bits != 0; bits &= bits - 1, terms += count) {
          const Index row = first + std::countr_zero(bits);
          spot.add(args.inputs.at(channel, row).data + col,
                   filter.taps.at(channel, row).data + filter.size.cols - 1 - col, back, count);
        }
        if (terms < kMostTerms) continue;
        spot.move_to(args.sums);
        terms = 0;
      }
    }
  }
  spot.move_to(args.sums);
  return {hn::GetLane(hn::MaxOfLanes(d, below)), hn::GetLane(hn::SumOfLanes(d, total))};
}

template <class T>
void sum_spot(const SpotArgs<T>& args) {
  std::fill_n(args.sums, kSpotRows * kSpotCols<T>, 0.0);
  T high = std::numeric_limits<T>::infinity();
  double low = std::min(largest_term(args), std::numeric_limits<T>::max()) * 0x1p-32;
  for (;;) {
    const Remainder left = sum_runs(args, static_cast<T>(low), high);
    double least = std::numeric_limits<T>::max();
    for (Index i = 0; i < kSpotRows * kSpotCols<T>; ++i) {
      const double size = std::abs(args.sums[i]);
      least = args.wanted[i] && size < least ? size : least;
    }
    const double allowed = least * args.tolerance / static_cast<double>(args.filter.run_cols);
    if (left.total <= allowed) return;
    // The remainder mostly shrinks as its largest term does.
    high = static_cast<T>(low);
    low = left.largest * std::max(0x1p-32, allowed / left.total / 2);
  }
}

template <class T>
void find_peaks(const T* inputs, Index pitch, Index rows, Index cols, T* to) {
  const Tag<T> d;
  for (Index row = 0; row < rows; ++row, inputs += pitch) {
    Vec<T> peak = hn::Zero(d);
    for (Index col = 0; col < cols; col += kLanes<T>)
      peak = hn::Max(peak, hn::Abs(hn::Load(d, inputs + col)));
    to[row] = hn::GetLane(hn::MaxOfLanes(d, peak));
  }
}

template <class T>
Index list_open(const T* results, Index rows, Index pitch, std::int32_t* spots) {
  const Tag<T> d;
  const hn::RebindToSigned<Tag<T>> words;
  constexpr Index kVectors = kSpotCols<T> / kLanes<T>;
  Index count = 0;
  for (Index row = 0; row < rows; row += kSpotRows) {
    for (Index col = 0; col < pitch; col += kSpotCols<T>) {
      const auto open_in = [&](Index i) HWY_ATTR {
        const T* const at = results + std::min(row + i / kVectors, rows - 1) * pitch + col +
                            i % kVectors * kLanes<T>;
        return hn::Eq(hn::BitCast(words, hn::Load(d, at)), hn::Set(words, kOpen<T>));
      };
      auto open = open_in(0);
      FALTUNG_UNROLL
      for (Index i = 1; i < kSpotRows * kVectors; ++i) open = hn::Or(open, open_in(i));
      spots[count] = static_cast<std::int32_t>(row * pitch + col);
      count += hn::AllFalse(words, open) ? 0 : 1;
    }
  }
  return count;
}

template <class T>
void get_lone_kernels(LoneKernels<T>& kernels) {
  kernels = {scatter<T>, sum_spot<T>, count_runs<T>, find_peaks<T>, list_open<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
LoneKernels<T> lone_kernels() {
  return FALTUNG_KERNELS(get_lone_kernels, LoneKernels<T>);
}

template LoneKernels<float> lone_kernels();
template LoneKernels<double> lone_kernels();

}  // namespace faltung::cpu
#endif
