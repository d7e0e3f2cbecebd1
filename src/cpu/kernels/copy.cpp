#include "cpu/kernels/copy.h"

#include <algorithm>
#include <utility>

#include "cpu/simd/isa.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/copy.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace faltung::cpu::HWY_NAMESPACE {

// The loops below want the target's columns adjacent; renaming the axes can make them so.
template <class T>
HWY_INLINE void swap_channels_and_cols(Planes<T>& planes) {
  std::swap(planes.stride.channel, planes.stride.col);
}

template <class T>
HWY_INLINE bool runs_across_channels(const Planes<T>& planes, const Extents& size) {
  return planes.stride.channel == 1 && (planes.stride.col != 1 || size.cols == 1);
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
  if (std::abs(to.stride.channel) < std::abs(to.stride.row)) {
    std::swap(size.channels, size.rows);
    std::swap(from.stride.channel, from.stride.row);
    std::swap(to.stride.channel, to.stride.row);
  }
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
void copy_each(Planes<const Source> from, Planes<Target> to, Extents size) {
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

// The source has its channels adjacent, and the target its columns.
template <class D, class Source, class Target>
void copy_transposing([[maybe_unused]] D d, Planes<const Source> from, Planes<Target> to,
                      Extents size) {
#if HWY_TARGET != HWY_SCALAR
  constexpr Index kWidth = kLanesOf<D>;
  constexpr Index kStrip = kBlockLanes<hn::TFromD<D>>;
  if constexpr (kWidth > kStrip) {
    if (size.cols < kWidth) return copy_transposing(hn::Half<D>(), from, to, size);
  }
  if (size.cols >= kWidth && size.channels >= kStrip) {
    for (Index row = 0; row < size.rows; ++row) {
      for (Index col = 0; col < size.cols; col += kWidth) {
        const Index first_col = std::min(col, size.cols - kWidth);
        const Source* source = from.at(0, row, first_col).data;
        Target* target = to.at(0, row, first_col).data;
        for (Index channel = 0; channel < size.channels; channel += kStrip) {
          const Index first = std::min(channel, size.channels - kStrip);
          transpose_strip(d, source + first, from.stride.col, target + first * to.stride.channel,
                          to.stride.channel);
        }
      }
    }
    return;
  }
#endif
  copy_each(from, to, size);
}

template <class Source, class Target>
void copy(Planes<const Source> from, Planes<Target> to, Extents size) {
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
  kernels = {copy<Source, Target>, fill_zero<Target>};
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
