#include "shortcut.h"

#include <faltung/conv2d.h>
#include <faltung/convolve.h>
#include <nanobind/stl/string_view.h>

#include <cmath>
#include <limits>
#include <optional>

#include "buffer.h"
#include "unlocked.h"

namespace nb = nanobind;

namespace faltung {
namespace {

// The package recycles the memory of larger results.
bool is_small(const Layout& layout) {
  return element_count(layout.shape) * size_of(layout.dtype) < std::size_t{1} << 20;
}

bool read(nb::handle value, std::int64_t& to) {
  return PyLong_CheckExact(value.ptr()) && nb::try_cast(value, to) && to >= 0;
}

bool read(nb::handle value, PerAxis& to) {
  const bool two = PyTuple_CheckExact(value.ptr()) && PyTuple_Size(value.ptr()) == 2;
  return read(two ? PyTuple_GetItem(value.ptr(), 0) : value, to.height) &&
         read(two ? PyTuple_GetItem(value.ptr(), 1) : value, to.width);
}

template <class Value>
bool read(nb::handle value, Value& to, Value (*parse)(std::string_view)) {
  std::string_view name;
  if (!PyUnicode_CheckExact(value.ptr()) || !nb::try_cast(value, name)) return false;
  try {
    to = parse(name);
    return true;
  } catch (const ValueError&) {
    return false;  // The long way says why.
  }
}

bool read(nb::handle value, Padding& to) {
  if (read(value, to, parse_padding)) return true;
  const bool done = read(value, to.before);
  to.after = to.before;
  return done;
}

std::optional<Conv2dOptions> options_from(const nb::tuple& given) {
  Conv2dOptions options{.rank = 2};
  const bool plain = read(given[0], options.stride) && read(given[1], options.padding) &&
                     read(given[2], options.dilation) && read(given[3], options.groups) &&
                     read(given[4], options.border, parse_border) &&
                     read(given[5], options.algorithm, parse_algorithm) &&
                     read(given[6], options.precision, parse_precision);
  return plain ? std::optional(options) : std::nullopt;
}

nb::object allocate(nb::handle make, const Layout& layout, nb::handle dtype) {
  const auto shape = nb::steal(PyTuple_New(layout.shape.size()));
  if (!shape.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < layout.shape.size(); ++axis)
    PyTuple_SetItem(shape.ptr(), axis, nb::int_(layout.shape[axis]).release().ptr());
  return make(shape, dtype);
}

// `input` is exactly a numpy.ndarray, of `dtype`. `empty` is numpy.empty, and `recycle` is called
// as that is. None means "take the long way".
nb::object conv2d_shortcut(nb::handle input, nb::handle weight, nb::handle bias,
                           const nb::tuple& settings, nb::handle dtype, nb::handle empty,
                           nb::handle recycle) {
  if (!weight.type().is(input.type()) || !(bias.is_none() || bias.type().is(input.type())))
    return nb::none();
  const std::optional<Conv2dOptions> options = options_from(settings);
  Input image;
  Input kernel;
  Input offsets;
  if (!options || !image.open(input) || !kernel.open(weight) ||
      !(bias.is_none() || offsets.open(bias)))
    return nb::none();
  const DType type = image.view().dtype;
  if ((type != DType::float32 && type != DType::float64) || kernel.view().dtype != type)
    return nb::none();
  if (!bias.is_none() && (offsets.view().dtype != type || offsets.view().shape.size() == 0))
    return nb::none();
  const Layout layout = conv2d_output(image.view(), kernel.view(), *options);
  if (layout.strides != contiguous_strides(layout.shape)) return nb::none();
  nb::object result = allocate(is_small(layout) ? empty : recycle, layout, dtype);
  Output out;
  if (!out.open(result)) return nb::none();
  const Unlocked unlocked;
  conv(image.view(), kernel.view(), bias.is_none() ? std::nullopt : std::optional(offsets.view()),
       out.view(), *options);
  return result;
}

// Whether a few taps are finite, and zero or above float64's epsilon, up to which SciPy skips them.
bool has_plain_taps(const ConstView& kernel) {
  constexpr std::int64_t kMostTaps = 64;
  const bool single = kernel.dtype == DType::float32;
  const std::int64_t count = element_count(kernel.shape);
  if ((!single && kernel.dtype != DType::float64) || count == 0 || count > kMostTaps) return false;
  for (std::int64_t tap = 0; tap < count; ++tap) {
    std::int64_t at = 0;
    std::int64_t rest = tap;
    for (int axis = 0; axis < kernel.shape.size(); ++axis) {
      at += rest % kernel.shape[axis] * kernel.strides[axis];
      rest /= kernel.shape[axis];
    }
    const double size = std::abs(single ? static_cast<const float*>(kernel.data)[at]
                                        : static_cast<const double*>(kernel.data)[at]);
    if (size != 0 && !(size > std::numeric_limits<double>::epsilon() && size < HUGE_VAL))
      return false;
  }
  return true;
}

// Filters the first two axes, into a new array of the same type. Both arrays are exactly
// numpy.ndarray, and the rest is as above.
nb::object filter_shortcut(nb::handle input, nb::handle kernel, std::string_view border, bool flip,
                           bool high_precision, nb::handle dtype, nb::handle empty) {
  Input image;
  Input taps;
  if (!taps.open(kernel) || taps.view().shape.size() != 2 || !has_plain_taps(taps.view()) ||
      !image.open(input))
    return nb::none();
  const ConstView& view = image.view();
  const bool is_real = view.dtype == DType::float32 || view.dtype == DType::float64;
  if (element_count(view.shape) == 0 || !is_small(view) ||
      !(is_real || in_exact_range(view, taps.view())))
    return nb::none();
  nb::object result = allocate(empty, view, dtype);
  Output out;
  if (!out.open(result)) return nb::none();
  const Unlocked unlocked;
  convolve(view, taps.view(), out.view(),
           {.axes = {0, 1},
            .border = parse_border(border),
            .flip = flip,
            .precision = high_precision ? Precision::high : Precision::automatic});
  return result;
}

}  // namespace

void bind_shortcut(nb::module_& module) {
  module.def("conv2d_shortcut", conv2d_shortcut, nb::arg(), nb::arg().none(), nb::arg().none(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("filter_shortcut", filter_shortcut);
  module.def("has_plain_taps", [](nb::handle kernel) {
    Input taps;
    return taps.open(kernel) && has_plain_taps(taps.view());
  });
}

}  // namespace faltung
