#include "cpu/kernels/io/copy.h"

#include <algorithm>
#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/io/copy.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// The loops below want the target's columns adjacent; renaming the axes can make them so.
template <class T>
HWY_INLINE void swap_channels_and_cols(Planes<T>& planes) {
  std::swap(planes.stride.channel, planes.stride.col);
}

template <class Source, class Target>
HWY_INLINE void swap_channels_and_rows(Planes<Source>& from, Planes<Target>& to, Extents& size) {
  std::swap(size.channels, size.rows);
  std::swap(from.stride.channel, from.stride.row);
  std::swap(to.stride.channel, to.stride.row);
}

template <class T>
HWY_INLINE bool runs_across_channels(const Planes<T>& planes, const Extents& size) {
  return planes.stride.channel == 1 && (planes.stride.col != 1 || size.cols == 1);
}

// Each row is one vector. The longest stride, which is the user's, goes in the outer loop.
template <class D, class Source, class Target>
HWY_NOINLINE void copy_vectors(D d, Planes<const Source> from, Planes<Target> to, Extents size) {
  const auto reach = [](const Strides& a, const Strides& b, Index Strides::*axis) {
    return std::max(std::abs(a.*axis), std::abs(b.*axis));
  };
  if (size.channels > 1 && reach(from.stride, to.stride, &Strides::channel) <
                               reach(from.stride, to.stride, &Strides::row)) {
    swap_channels_and_rows(from, to, size);
  }
  for (Index channel = 0; channel < size.channels; ++channel) {
    const Source* source = from.at(channel).data;
    Target* target = to.at(channel).data;
#pragma GCC unroll 4
    for (Index row = size.rows; row > 0; --row) {
      store_as(load_as(d, source), d, target);
      source += from.stride.row;
      target += to.stride.row;
    }
  }
}

// In all of these, a ragged end is covered by a last step that overlaps the one before, and an
// extent below the vector width by narrower vectors.
template <class D, class Source, class Target>
void copy_along_cols(D d, Planes<const Source> from, Planes<Target> to, Extents size) {
  constexpr Index kWidth = kLanesOf<D>;
  if constexpr (kWidth > 1) {
    if (size.cols < kWidth) return copy_along_cols(hn::Half<D>(), from, to, size);
  }
  const Index last = size.cols - kWidth;
  // The target's smaller stride goes in the inner loop.
  if (std::abs(to.stride.channel) < std::abs(to.stride.row)) swap_channels_and_rows(from, to, size);
  if (last == 0) return copy_vectors(d, from, to, size);
  for (Index channel = 0; channel < size.channels; ++channel) {
    for (Index row = 0; row < size.rows; ++row) {
      const Source* source = from.at(channel, row).data;
      Target* target = to.at(channel, row).data;
      for (Index col = 0; col < last; col += kWidth) {
        store_as(load_as(d, source + col), d, target + col);
      }
      store_as(load_as(d, source + last), d, target + last);
    }
  }
}

template <class Source, class Target>
HWY_NOINLINE void copy_each(Planes<const Source> from, Planes<Target> to, Extents size) {
  for (Index row = 0; row < size.rows; ++row) {
    for (Index channel = 0; channel < size.channels; ++channel) {
      const Source* source = from.at(channel, row).data;
      Target* target = to.at(channel, row).data;
      for (Index col = 0; col < size.cols; ++col) {
        target[col * to.stride.col] = static_cast<Target>(source[col * from.stride.col]);
      }
    }
  }
}

#if HWY_TARGET == HWY_AVX3

// Reads `cols` vectors of `channels` values, and writes them transposed.
template <bool AllChannels, bool AllCols, class T>
HWY_INLINE void copy_square(const T* from, Index from_stride, T* to, Index to_stride,
                            Index channels, Index cols) {
  const Tag<T> d;
  const auto read = hn::FirstN(d, channels);
  const auto written = hn::FirstN(d, cols);
  transpose_square<T>(
      [&](int col) HWY_ATTR {
        if (!AllCols && col >= cols) return hn::Zero(d);
        const T* at = std::exchange(from, opaque(from + from_stride));
        return AllChannels ? hn::LoadU(d, at) : hn::MaskedLoad(read, d, at);
      },
      [&](int channel, Vec<T> value) HWY_ATTR {
        if (!AllChannels && channel >= channels) return;
        T* at = std::exchange(to, opaque(to + to_stride));
        AllCols ? hn::StoreU(value, d, at) : hn::BlendedStore(value, written, d, at);
      });
}

// As copy_transposing(), where both extents are more than half a vector.
template <bool AllChannels, bool AllCols, class T>
HWY_NOINLINE void copy_squares(Planes<const T> from, Planes<T> to, Extents size) {
  const Index channels = std::min(size.channels, kLanes<T>);
  const Index cols = std::min(size.cols, kLanes<T>);
  for (Index row = 0; row < size.rows; ++row) {
    for (Index across = 0; across < size.cols; across += kLanes<T>) {
      const Index col = std::min(across, size.cols - cols);
      for (Index down = 0; down < size.channels; down += kLanes<T>) {
        const Index channel = std::min(down, size.channels - channels);
        copy_square<AllChannels, AllCols>(from.at(0, row, col).data + channel, from.stride.col,
                                          to.at(channel, row).data + col, to.stride.channel,
                                          channels, cols);
      }
    }
  }
}

#endif

// The source has its channels adjacent, and the target its columns.
template <class D, class Source, class Target>
HWY_NOINLINE void copy_transposing([[maybe_unused]] D d, Planes<const Source> from,
                                   Planes<Target> to, Extents size) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (std::is_same_v<Source, Target> && std::is_same_v<D, Tag<Source>>) {
    const bool all_channels = size.channels >= kLanesOf<D>;
    const bool all_cols = size.cols >= kLanesOf<D>;
    if (all_channels && all_cols) return copy_squares<true, true>(from, to, size);
    if (2 * std::min(size.channels, size.cols) > kLanesOf<D>) {
      if (all_channels) return copy_squares<true, false>(from, to, size);
      return all_cols ? copy_squares<false, true>(from, to, size)
                      : copy_squares<false, false>(from, to, size);
    }
  }
#endif
#if HWY_TARGET != HWY_SCALAR
  constexpr Index kWidth = kLanesOf<D>;
  constexpr Index kStrip = kBlockLanes<hn::TFromD<D>>;
  if constexpr (kWidth > kStrip) {
    if (size.cols < kWidth) return copy_transposing(hn::Half<D>(), from, to, size);
  }
  if (size.cols >= kWidth && size.channels >= kStrip) {
    // Along each axis: how far the steps reach, how long one is, and what an element adds to the
    // two addresses. The axis with more steps goes inside.
    struct Walk {
      Index last;
      Index step;
      Index from;
      Index to;
    };
    Walk outer{size.cols - kWidth, kWidth, from.stride.col, 1};
    Walk inner{size.channels - kStrip, kStrip, 1, to.stride.channel};
    if (outer.last / kWidth > inner.last / kStrip) std::swap(outer, inner);
    const Index steps = ceil_div(inner.last, inner.step);
    for (Index row = 0; row < size.rows; ++row) {
      for (Index at = 0; at < outer.last + outer.step; at += outer.step) {
        const Source* const source = from.at(0, row).data + std::min(at, outer.last) * outer.from;
        Target* const target = to.at(0, row).data + std::min(at, outer.last) * outer.to;
        for (Index i = 0; i < steps; ++i) {
          transpose_strip(d, opaque(source + i * inner.step * inner.from), from.stride.col,
                          opaque(target + i * inner.step * inner.to), to.stride.channel);
        }
        transpose_strip(d, opaque(source + inner.last * inner.from), from.stride.col,
                        opaque(target + inner.last * inner.to), to.stride.channel);
      }
    }
    return;
  }
#endif
  copy_each(from, to, size);
}

#if HWY_TARGET != HWY_SCALAR

// The source has every other column, and at least a vector of them.
template <class T>
void copy_every_other(Planes<const T> from, Planes<T> to, Extents size) {
  const Tag<T> d;
  const Index last = size.cols - kLanes<T>;
  if (std::abs(from.stride.channel) < std::abs(from.stride.row))
    swap_channels_and_rows(from, to, size);
  for (Index channel = 0; channel < size.channels; ++channel) {
    for (Index row = 0; row < size.rows; ++row) {
      const T* source = from.at(channel, row).data;
      T* target = to.at(channel, row).data;
      for (Index col = 0; col < last; col += kLanes<T>) {
        const T* pair = source + 2 * col;
        hn::StoreU(hn::ConcatEven(d, hn::LoadU(d, pair + kLanes<T>), hn::LoadU(d, pair)), d,
                   target + col);
      }
      // The element after the last may not exist, so the second half starts one earlier.
      const T* pair = source + 2 * last;
      const Vec<T> second = hn::DupOdd(hn::LoadU(d, pair + kLanes<T> - 1));
      hn::StoreU(hn::ConcatEven(d, second, hn::LoadU(d, pair)), d, target + last);
    }
  }
}

// Between three planes and pixels of three channels, in whichever direction is `Split`.
template <bool Split, class T>
void copy_triples(Planes<const T> from, Planes<T> to, Extents size) {
  const Tag<T> d;
  for (Index row = 0; row < size.rows; ++row) {
    for (Index step = 0; step < size.cols; step += kLanes<T>) {
      const Index col = std::min(step, size.cols - kLanes<T>);
      Vec<T> values[3];
      if constexpr (Split) {
        load_triples(d, from.at(0, row, col).data, values[0], values[1], values[2]);
        FALTUNG_UNROLL
        for (int i = 0; i < 3; ++i) hn::StoreU(values[i], d, to.at(i, row, col).data);
      } else {
        FALTUNG_UNROLL
        for (int i = 0; i < 3; ++i) values[i] = hn::LoadU(d, from.at(i, row, col).data);
        hn::StoreInterleaved3(values[0], values[1], values[2], d, to.at(0, row, col).data);
      }
    }
  }
}

// The strided layouts that are common enough for shuffles of their own. False for any other.
template <class T>
bool copy_shuffling(Planes<const T> from, Planes<T> to, Extents size) {
  const auto triples = [&](const Strides& pixels, const Strides& planes) {
    return size.channels == 3 && pixels.channel == 1 && pixels.col == 3 && planes.col == 1;
  };
  if (size.cols < kLanes<T>) return false;
  if (triples(from.stride, to.stride)) {
    copy_triples<true>(from, to, size);
  } else if (triples(to.stride, from.stride)) {
    copy_triples<false>(from, to, size);
  } else if (from.stride.col == 2 && to.stride.col == 1) {
    copy_every_other(from, to, size);
  } else {
    return false;
  }
  return true;
}

#endif

template <class Source, class Target>
void copy_strictly(Planes<const Source> from, Planes<Target> to, Extents size) {
  if (size.channels <= 0 || size.rows <= 0 || size.cols <= 0) return;
  if (runs_across_channels(to, size)) {
    swap_channels_and_cols(from);
    swap_channels_and_cols(to);
    std::swap(size.channels, size.cols);
  }
  // Rows, and then channels, that follow one another on both sides make one long row.
  const auto follow = [&](Index Strides::*axis) {
    return from.stride.*axis == size.cols * from.stride.col &&
           to.stride.*axis == size.cols * to.stride.col;
  };
  if (follow(&Strides::row)) size.cols *= std::exchange(size.rows, 1);
  if (follow(&Strides::channel)) size.cols *= std::exchange(size.channels, 1);
  const Tag<std::common_type_t<Source, Target>> d;
  if (to.stride.col == 1 && from.stride.col == 1) return copy_along_cols(d, from, to, size);
  if (to.stride.col == 1 && from.stride.channel == 1) return copy_transposing(d, from, to, size);
  copy_each(from, to, size);
}

template <class Source, class Target>
void copy(Planes<const Source> from, Planes<Target> to, Extents size) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<Source, Target>) {
    if (copy_shuffling(from, to, size)) return;
  }
#endif
  copy_strictly(from, to, size);
}

template <class D, class T>
void zero_along_cols(D d, Planes<T> to, Extents size) {
  constexpr Index kWidth = kLanesOf<D>;
  if constexpr (kWidth > 1) {
    if (size.cols < kWidth || to.stride.col != 1) return zero_along_cols(hn::Half<D>(), to, size);
  }
  for (Index row = 0; row < size.rows; ++row) {
    for (Index channel = 0; channel < size.channels; ++channel) {
      for (Index col = 0; col < size.cols; col += kWidth) {
        hn::StoreU(hn::Zero(d), d, to.at(channel, row, std::min(col, size.cols - kWidth)).data);
      }
    }
  }
}

template <class T>
void fill_zero(Planes<T> to, Extents size) {
  if (size.channels <= 0 || size.rows <= 0 || size.cols <= 0) return;
  if (runs_across_channels(to, size)) {
    swap_channels_and_cols(to);
    std::swap(size.channels, size.cols);
  }
  zero_along_cols(Tag<T>(), to, size);
}

template <class Source, class Target>
void get_copy_kernels(CopyKernels<Source, Target>& kernels) {
  kernels = {copy<Source, Target>, copy_strictly<Source, Target>, fill_zero<Target>};
}

}  // namespace faltung::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace faltung::cpu {

template <class Source, class Target>
CopyKernels<Source, Target> copy_kernels() {
  return FALTUNG_KERNELS(get_copy_kernels, CopyKernels<Source, Target>);
}

template CopyKernels<float, float> copy_kernels();
template CopyKernels<float, double> copy_kernels();
template CopyKernels<double, float> copy_kernels();
template CopyKernels<double, double> copy_kernels();

}  // namespace faltung::cpu
#endif
