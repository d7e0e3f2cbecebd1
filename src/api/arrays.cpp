#include "api/arrays.h"

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "core/arithmetic.h"

namespace faltung {
namespace {

// Elements between the first and last along one axis. More than any address space holds, yet
// little enough that sums of such spans, in bytes, cannot overflow.
constexpr Index kMaxSpan = Index{1} << 54;

struct Stretch {
  std::uintptr_t first;
  std::uintptr_t end;
};

Stretch stretch_of(const ConstView& view) {
  const auto size = static_cast<Index>(size_of(view.dtype));
  Index below = 0;
  Index above = size;
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    const Index span = (view.shape[axis] - 1) * view.strides[axis] * size;
    (span < 0 ? below : above) += std::abs(span);
  }
  const auto address = reinterpret_cast<std::uintptr_t>(view.data);
  return {address - static_cast<std::uintptr_t>(below),
          address + static_cast<std::uintptr_t>(above)};
}

// Each axis must step over everything that the axes with smaller strides span.
bool overlaps_itself(const Layout& layout) {
  for (int axis = 0; axis < layout.shape.size(); ++axis) {
    if (layout.shape[axis] == 1) continue;
    const Index stride = std::abs(layout.strides[axis]);
    Index span = 0;
    for (int other = 0; other < layout.shape.size(); ++other) {
      const Index step = std::abs(layout.strides[other]);
      if (other != axis && step <= stride) span += (layout.shape[other] - 1) * step;
    }
    if (span >= stride) return true;
  }
  return false;
}

void copy_from_axis(int axis, const ConstView& from, const std::byte* source, const View& to,
                    std::byte* target) {
  const auto size = static_cast<Index>(size_of(to.dtype));
  if (axis == to.shape.size()) {
    std::memcpy(target, source, size);
  } else if (axis + 1 == to.shape.size() && from.strides[axis] == 1 && to.strides[axis] == 1) {
    std::memcpy(target, source, size * to.shape[axis]);
  } else {
    for (Index i = 0; i < to.shape[axis]; ++i) {
      copy_from_axis(axis + 1, from, source + i * from.strides[axis] * size, to,
                     target + i * to.strides[axis] * size);
    }
  }
}

}  // namespace

void check_device(const Argument& argument, const Layout& layout, Device device) {
  if (layout.device != device) argument.refuse("must be on ", device, ", not on ", layout.device);
}

void check_layout(const Argument& argument, const Layout& layout) {
  if (layout.strides.size() != layout.shape.size()) {
    argument.refuse("has shape ", layout.shape, " but strides ", layout.strides);
  }
  try {
    element_count(layout.shape);
  } catch (const ValueError& error) {
    argument.refuse(error.what());
  }
  for (int axis = 0; axis < layout.shape.size(); ++axis) {
    const Index most = kMaxSpan / std::max<Index>(layout.shape[axis], 1);
    if (layout.strides[axis] > most || layout.strides[axis] < -most) {
      argument.refuse("has strides ", layout.strides, " that reach beyond any memory");
    }
  }
}

void check_matches(const Argument& argument, const Layout& layout, DType dtype, const Dims& shape) {
  if (layout.dtype != dtype) argument.refuse<TypeError>("must be ", dtype, ", not ", layout.dtype);
  if (layout.shape != shape) argument.refuse("must have shape ", shape, ", not ", layout.shape);
  check_layout(argument, layout);
}

void check_view(const Argument& argument, const ConstView& view, DType dtype, const Dims& shape) {
  check_matches(argument, view, dtype, shape);
  if (element_count(shape) == 0) return;
  if (view.data == nullptr) argument.refuse("has a null pointer");
  if (reinterpret_cast<std::uintptr_t>(view.data) % size_of(dtype) != 0) {
    argument.refuse("is not aligned to its ", size_of(dtype), "-byte elements");
  }
}

void check_output(const Argument& argument, const View& view, DType dtype, const Dims& shape) {
  check_view(argument, view, dtype, shape);
  if (element_count(shape) > 0 && overlaps_itself(view)) {
    argument.refuse("has elements that share memory: shape ", shape, ", strides ", view.strides);
  }
}

bool may_overlap(const ConstView& a, const ConstView& b) {
  if (element_count(a.shape) == 0 || element_count(b.shape) == 0) return false;
  const Stretch first = stretch_of(a);
  const Stretch second = stretch_of(b);
  return first.first < second.end && second.first < first.end;
}

void copy_elements(const ConstView& from, const View& to) {
  copy_from_axis(0, from, static_cast<const std::byte*>(from.data), to,
                 static_cast<std::byte*>(to.data));
}

}  // namespace faltung
