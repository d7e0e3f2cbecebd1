// Goes through two arrays of one shape, a run of evenly spaced elements at a time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <utility>

#include "core/tensor.h"
#include "faltung/view.h"

namespace faltung {

// One axis of both arrays. Steps count elements.
struct Steps {
  Index count = 1;
  Index from = 1;
  Index to = 1;
};

// Calls visit(offset in `from`, offset in `to`, steps) until it returns false, in the order of the
// memory of `to`. Axes that follow one another in both make one run.
template <class Visit>
bool walk(const Layout& from, const Layout& to, const Visit& visit) {
  constexpr Index kShortRun = 8;
  std::array<Steps, Dims::kMaxRank> axes{};  // Innermost first.
  int used = 0;
  for (int axis = to.shape.size() - 1; axis >= 0; --axis) {
    if (to.shape[axis] == 0) return true;
    if (to.shape[axis] == 1) continue;
    int place = used++;
    for (; place > 0 && std::abs(axes[place - 1].to) > std::abs(to.strides[axis]); --place)
      axes[place] = axes[place - 1];
    axes[place] = {to.shape[axis], from.strides[axis], to.strides[axis]};
  }
  int last = 0;
  for (int next = 1; next < used; ++next) {
    Steps& inner = axes[last];
    if (axes[next].from == inner.count * inner.from && axes[next].to == inner.count * inner.to) {
      inner.count *= axes[next].count;
    } else {
      axes[++last] = axes[next];
    }
  }
  if (last > 0 && axes[0].count < kShortRun && axes[1].count > axes[0].count)
    std::swap(axes[0], axes[1]);
  const auto descend = [&](const auto& self, int level, Index in_from, Index in_to) -> bool {
    if (level == 0) return visit(in_from, in_to, axes[0]);
    const Steps& axis = axes[level];
    for (Index i = 0; i < axis.count; ++i) {
      if (!self(self, level - 1, in_from + i * axis.from, in_to + i * axis.to)) return false;
    }
    return true;
  };
  return descend(descend, last, 0, 0);
}

inline Dims filled(Dims dims, Index value) {
  for (int axis = 0; axis < dims.size(); ++axis) dims[axis] = value;
  return dims;
}

// The address that lies so many elements further on.
template <class Void>
Void* advanced(Void* data, DType dtype, Index elements) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  return static_cast<Byte*>(data) + elements * static_cast<Index>(size_of(dtype));
}

// `count` elements of an axis, `step` apart.
template <class Void>
BasicView<Void> sliced(BasicView<Void> view, int axis, Index first, Index count, Index step = 1) {
  view.data = advanced(view.data, view.dtype, first * view.strides[axis]);
  view.shape[axis] = count;
  if (count > 1) view.strides[axis] *= step;  // A lone element's step could overflow.
  return view;
}

template <class Void>
BasicView<Void> reversed(const BasicView<Void>& view, int axis) {
  return sliced(view, axis, view.shape[axis] - 1, view.shape[axis], -1);
}

// For (item, channel, row, column), or with a depth before the last two.
template <class Void>
BasicView<Void> view_of(const Tensor<Void>& tensor, DType dtype, const Dims& shape,
                        Device device = {}) {
  Dims strides{tensor.item_stride, tensor.stride.channel};
  if (shape.size() == 5) strides.push_back(tensor.depth_stride);
  strides.push_back(tensor.stride.row);
  strides.push_back(tensor.stride.col);
  return {tensor.data, Layout(dtype, shape, strides, device)};
}

template <class Void>
Tensor<Void> tensor_of(const BasicView<Void>& view) {
  const Dims& strides = view.strides;
  const int last = strides.size() - 1;
  return {view.data,
          strides[0],
          {strides[1], strides[last - 1], strides[last]},
          last == 4 ? strides[2] : 0};
}

}  // namespace faltung
