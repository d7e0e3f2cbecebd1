#include "cpu/kernels/guard/patch_sums.h"

#include <algorithm>
#include <cmath>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/guard/patch_sums.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

struct Repeat {
  Index count;
  Index step;
};

template <class T, class Load>
HWY_INLINE Vec<T> sum_clipped(const T* from, Repeat outer, Repeat inner, T clip, const Load& load) {
  const Tag<T> d;
  const auto clipped = [&](const T* at)
                           HWY_ATTR { return hn::Min(hn::Abs(load(at)), hn::Set(d, clip)); };
  Vec<T> even = hn::Zero(d);
  Vec<T> odd = hn::Zero(d);
  for (Index line = 0; line < outer.count; ++line) {
    const T* const first = from + line * outer.step;
    Index done = 0;
    for (; done + 2 <= inner.count; done += 2) {
      even = even + clipped(first + done * inner.step);
      odd = odd + clipped(first + (done + 1) * inner.step);
    }
    if (done < inner.count) even = even + clipped(first + done * inner.step);
  }
  return even + odd;
}

// Over the channels and the rows. A vector of zeros follows the sums.
template <class T>
HWY_INLINE void sum_columns(Planes<const T> from, Extents size, T clip, T* sums) {
  const Tag<T> d;
  const Repeat channels{size.channels, from.stride.channel};
  const Repeat rows{size.rows, from.stride.row};
  const Repeat outer = size.channels > size.rows ? rows : channels;
  const Repeat inner = size.channels > size.rows ? channels : rows;
  const auto whole = [&](const T* at) HWY_ATTR { return hn::LoadU(d, at); };
  hn::StoreU(hn::Zero(d), d, sums + size.cols);
  if (from.stride.col == 1 && size.cols >= kLanes<T>) {
    for (Index first = 0; first < size.cols; first += kLanes<T>) {
      const Index col = std::min(first, size.cols - kLanes<T>);
      hn::StoreU(sum_clipped(from.data + col, outer, inner, clip, whole), d, sums + col);
    }
  } else if (from.stride.channel == 1 && size.channels % kLanes<T> == 0) {
    for (Index col = 0; col < size.cols; ++col) {
      sums[col] = hn::GetLane(
          hn::SumOfLanes(d, sum_clipped(from.at(0, 0, col).data, rows,
                                        {size.channels / kLanes<T>, kLanes<T>}, clip, whole)));
    }
  } else if (from.stride.col == 1 && !HWY_MEM_OPS_MIGHT_FAULT) {
    const auto live = hn::FirstN(d, static_cast<std::size_t>(size.cols));
    const auto some = [&](const T* at) HWY_ATTR { return hn::MaskedLoad(live, d, at); };
    hn::StoreU(sum_clipped(from.data, outer, inner, clip, some), d, sums);
  } else {
    std::fill_n(sums, size.cols, T{0});
    for (Index channel = 0; channel < size.channels; ++channel) {
      for (Index row = 0; row < size.rows; ++row) {
        const T* const line = from.at(channel, row).data;
        for (Index col = 0; col < size.cols; ++col)
          sums[col] += std::min(std::abs(line[col * from.stride.col]), clip);
      }
    }
  }
}

// Lowers `least` to the sums of `width` adjacent ones.
template <class T>
HWY_INLINE Vec<T> slide(const T* sums, Index count, Index width, Vec<T> least) {
  const Tag<T> d;
  if (count == width && width <= kLanes<T>) {
    const Vec<T> sum = hn::SumOfLanes(d, hn::Load(d, sums));
    return hn::IfThenElse(hn::Lt(sum, least), sum, least);
  }
  for (Index first = 0; first + width <= count; first += kLanes<T>) {
    Vec<T> even = hn::Zero(d);
    Vec<T> odd = width % 2 == 0 ? even : hn::LoadU(d, sums + first + width - 1);
    for (Index col = first; col + 2 <= first + width; col += 2) {
      even = even + hn::LoadU(d, sums + col);
      odd = odd + hn::LoadU(d, sums + col + 1);
    }
    const Index places = std::min(kLanes<T>, count - width + 1 - first);
    const auto live = hn::FirstN(d, static_cast<std::size_t>(places));
    least = hn::IfThenElse(hn::And(live, hn::Lt(even + odd, least)), even + odd, least);
  }
  return least;
}

// A load across fresh stores has to wait for them, so several rows are summed before any slides.
template <class T>
T least_sum(const PatchArgs<T>& given) {
  constexpr Index kStretch = 8 * kWidestPatch;
  constexpr Index kRows = 8;
  const Tag<T> d;
  PatchArgs<T> args = given;
  // A mirror image has the same patches.
  if (args.values.stride.col < 0) args.values = args.values.at(0, 0, args.cols - 1).every(1, -1);
  HWY_ALIGN T sums[kRows][kStretch + kLanes<T>];
  Vec<T> least = hn::Set(d, std::numeric_limits<T>::max());
  // Data that fails mostly does so at once.
  for (Index first = args.first, most = 2;; first += most * args.step, most = kRows) {
    Index rows = 1;
    while (rows < most && first + (rows - 1) * args.step < args.last) ++rows;
    for (Index col = 0; col + args.patch.cols <= args.cols; col += kStretch + 1 - args.patch.cols) {
      const Extents size{args.patch.channels, args.patch.rows, std::min(kStretch, args.cols - col)};
      for (Index i = 0; i < rows; ++i) {
        const Index row = std::min(first + i * args.step, args.rows - size.rows);
        sum_columns(args.values.at(0, row, col), size, args.clip, sums[i]);
      }
      for (Index i = 0; i < rows; ++i) least = slide<T>(sums[i], size.cols, args.patch.cols, least);
    }
    if (first + (rows - 1) * args.step >= args.last ||
        !hn::AllFalse(d, hn::Lt(least, hn::Set(d, args.wanted))))
      return hn::GetLane(hn::MinOfLanes(d, least));
  }
}

template <class T>
void get_patch_kernels(PatchKernels<T>& kernels) {
  kernels = {least_sum<T>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class T>
PatchKernels<T> patch_kernels() {
  return FALTUNG_KERNELS(get_patch_kernels, PatchKernels<T>);
}

template PatchKernels<float> patch_kernels();
template PatchKernels<double> patch_kernels();

}  // namespace faltung::cpu
#endif
