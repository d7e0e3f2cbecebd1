// Checks and memory questions that every operation asks of its arrays.
#pragma once

#include <string_view>

#include "faltung/error.h"
#include "faltung/view.h"
#include "runtime/arena.h"
#include "runtime/message.h"

namespace faltung {

// Names an argument in errors, as in "conv2d: weight".
struct Argument {
  std::string_view operation;
  std::string_view name;

  template <class Exception = ValueError, class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    throw Exception(message(operation, ": ", name, " ", parts...));
  }
};

// A sane shape, a stride for each axis, and a device that this build can use.
void check_layout(const Argument& argument, const Layout& layout);

// The same, with the expected type and shape.
void check_matches(const Argument& argument, const Layout& layout, DType dtype, const Dims& shape);

// The same, with a usable address.
void check_view(const Argument& argument, const ConstView& view, DType dtype, const Dims& shape);

// The same, and no two elements share an address.
void check_output(const Argument& argument, const View& view, DType dtype, const Dims& shape);

// Whether the stretches of memory that hold two arrays meet.
bool may_overlap(const ConstView& a, const ConstView& b);

// Of one type and shape.
void copy_elements(const ConstView& from, const View& to);

// Calls fill(view) on `output`, or, if that overlaps an input, on a stand-in that is then copied.
template <class Fill>
void fill_output(const View& output, bool overlaps, const Fill& fill) {
  if (!overlaps) return fill(output);
  const Pages memory(static_cast<std::size_t>(element_count(output.shape)) * size_of(output.dtype));
  const View stand_in(memory.data(), Layout(output.dtype, output.shape));
  fill(stand_in);
  copy_elements(stand_in, output);
}

}  // namespace faltung
