#include "api/arrays.h"

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "core/walk.h"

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

// The innermost axis first.
Dims axes_in_memory_order(const Layout& layout) {
  std::array<Index, Dims::kMaxRank> axes{};
  const std::span used(axes.data(), static_cast<std::size_t>(layout.shape.size()));
  std::iota(used.rbegin(), used.rend(), 0);
  const auto step = [&](Index axis) { return std::abs(layout.strides[static_cast<int>(axis)]); };
  for (auto next = used.begin(); next != used.end(); ++next) {
    const auto place =
        std::find_if(used.begin(), next, [&](Index axis) { return step(axis) > step(*next); });
    std::rotate(place, next, next + 1);
  }
  return Dims(used);
}

// Calls visit(address in a, address in b, bytes) for the runs of elements that are adjacent in both
// arrays, until it returns false.
template <class Void, class Visit>
bool all_runs(const ConstView& a, const BasicView<Void>& b, const Visit& visit) {
  const std::size_t size = size_of(a.dtype);
  return walk(a, b, [&](Index in_a, Index in_b, Steps steps) {
    const Index together = steps.from == 1 && steps.to == 1 ? steps.count : 1;
    for (Index i = 0; i < steps.count; i += together) {
      if (!visit(advanced(a.data, a.dtype, in_a + i * steps.from),
                 advanced(b.data, b.dtype, in_b + i * steps.to), together * size))
        return false;
    }
    return true;
  });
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
    const Index extent = std::max<Index>(layout.shape[axis], 1);
    Index span = 0;  // Dividing instead would take a tenth of a small call.
    if (__builtin_mul_overflow(layout.strides[axis], extent, &span) || span > kMaxSpan ||
        span < -kMaxSpan) {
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

std::size_t dense_bytes(const Layout& layout) {
  return static_cast<std::size_t>(std::min(element_count(layout.shape), kMaxSpan)) *
         size_of(layout.dtype);
}

Dims dense_strides_like(const Layout& layout) {
  Dims strides = layout.shape;
  Index stride = 1;
  for (const Index axis : axes_in_memory_order(layout)) {
    strides[static_cast<int>(axis)] = stride;
    stride *= layout.shape[static_cast<int>(axis)];
  }
  return strides;
}

void copy_elements(const ConstView& from, const View& to) {
  all_runs(from, to, [](const void* source, void* target, std::size_t bytes) {
    std::memcpy(target, source, bytes);
    return true;
  });
}

bool same_bytes(const ConstView& a, const ConstView& b) {
  return all_runs(a, b, [](const void* one, const void* other, std::size_t bytes) {
    return std::memcmp(one, other, bytes) == 0;
  });
}

}  // namespace faltung
