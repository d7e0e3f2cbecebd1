// Checks and memory questions that every operation asks of its arrays.
#pragma once

#include <string_view>

#include "faltung/error.h"
#include "faltung/view.h"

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

// That each is one of its type's enumerators.
template <class... Enums>
void check_names(std::string_view operation, Enums... values) {
  try {
    (to_string(values), ...);
  } catch (const ValueError& error) {
    throw ValueError(message(operation, ": ", error.what()));
  }
}

void check_device(const Argument& argument, const Layout& layout, Device device);

// A sane shape, and a stride for each axis.
void check_layout(const Argument& argument, const Layout& layout);

// The same, with the expected type and shape.
void check_matches(const Argument& argument, const Layout& layout, DType dtype, const Dims& shape);

// The same, with a usable address.
void check_view(const Argument& argument, const ConstView& view, DType dtype, const Dims& shape);

// The same, and no two elements share an address.
void check_output(const Argument& argument, const View& view, DType dtype, const Dims& shape);

// Whether the stretches of memory that hold two arrays meet.
bool may_overlap(const ConstView& a, const ConstView& b);

// What a dense copy would take, saturating far above any memory.
std::size_t dense_bytes(const Layout& layout);

// Dense strides that keep the order of the axes in memory.
Dims dense_strides_like(const Layout& layout);

// For arrays of one type and shape, on the CPU.
void copy_elements(const ConstView& from, const View& to);
bool same_bytes(const ConstView& a, const ConstView& b);

}  // namespace faltung
