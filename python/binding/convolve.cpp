#include "convolve.h"

#include <faltung/convolve.h>
#include <faltung/deconvolve.h>
#include <faltung/geometry.h>
#include <faltung/match.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "buffer.h"
#include "unlocked.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace faltung {
namespace {

using Numbers = std::vector<std::int64_t>;

Input input_from(const std::string& name, nb::handle array) {
  Input input;
  if (!input.open(array))
    throw TypeError("convolve: " + name + " is not an array that faltung takes");
  return input;
}

// `target` is the array to fill, or else the type of one that allocate(shape, target) makes.
nb::object run(const Input& input, nb::handle kernel, nb::handle target, nb::handle allocate,
               const ConvolveOptions& options, bool in_turn) {
  const bool factored = nb::isinstance<nb::tuple>(kernel);
  std::vector<Input> held;
  std::vector<ConstView> views;
  Dims shape;
  for (const nb::handle each : factored ? nb::borrow<nb::tuple>(kernel) : nb::make_tuple(kernel)) {
    views.push_back(held.emplace_back(input_from("kernel", each)).view());
    for (const std::int64_t extent : views.back().shape) shape.push_back(extent);
  }
  if (factored && options.axes.size() != 0 && options.axes.size() != shape.size())
    throw ValueError("convolve: axes must name one axis for each factor");
  nb::object result = nb::borrow(target);
  if (PyObject_CheckBuffer(target.ptr()) == 0) {
    nb::list extents;
    const Dims& own = input.view().shape;
    for (const std::int64_t extent : in_turn ? own : convolve_shape(own, shape, options))
      extents.append(extent);
    result = allocate(extents, target);
  }
  Output out;
  if (!out.open(result)) throw TypeError("convolve: out is not an array that faltung takes");
  const Unlocked unlocked;
  if (in_turn) {
    convolve_in_turn(input.view(), views, out.view(), options);
  } else {
    factored ? convolve(input.view(), views, out.view(), options)
             : convolve(input.view(), views[0], out.view(), options);
  }
  return result;
}

// The terms of all outputs that meet the input and not its padding.
std::int64_t inner_terms(const Axis& axis) {
  const auto outputs_before = [&](std::int64_t position, std::int64_t tap) {
    const std::int64_t distance = std::max<std::int64_t>(0, position - axis.position(0, tap));
    return std::min(axis.output(), (distance + axis.stride - 1) / axis.stride);
  };
  std::int64_t terms = 0;
  for (std::int64_t tap = 0; tap < axis.kernel; ++tap)
    terms += outputs_before(axis.input, tap) - outputs_before(0, tap);
  return terms;
}

void bind_filters(nb::module_& module) {
  module.def("match_template", [](const Input& image, const Input& pattern, const Output& out,
                                  int score, bool normalised, bool has_channels) {
    const Unlocked unlocked;
    match_template(image.view(), pattern.view(), out.view(),
                   {static_cast<Score>(score), normalised, has_channels});
  });

  module.def("richardson_lucy", [](const Input& image, const Input& psf, const Output& out,
                                   int iterations, double least_blurred) {
    const Unlocked unlocked;
    deconvolve(image.view(), psf.view(), out.view(),
               {.iterations = iterations,
                .border = Border::zeros,
                .start = 0.5,
                .offset = 1e-12,
                .least_blurred = least_blurred,
                .centres_before = true});
  });
}

}  // namespace

void bind_convolve(nb::module_& module) {
  bind_filters(module);
  module.def(
      "convolve",
      [](const Input& input, nb::handle kernel, nb::handle target, nb::handle allocate,
         const Numbers& axes, std::string_view mode, std::string_view border,
         std::optional<double> fill, bool flip, std::string_view precision, int threads,
         std::optional<std::size_t> max_workspace, const Numbers& centre, double bias,
         bool skip_zero_taps, bool truncate, bool commutes, std::string_view algorithm,
         std::string_view missing, nb::handle mask, bool in_turn) {
        const Input hidden = mask.is_none() ? Input() : input_from("mask", mask);
        ConvolveOptions options;
        try {
          options = {Dims(axes),
                     parse_mode(mode),
                     parse_border(border),
                     fill,
                     flip,
                     parse_precision(precision),
                     threads,
                     max_workspace.value_or(ConvolveOptions().max_workspace),
                     Dims(centre),
                     bias,
                     skip_zero_taps,
                     truncate ? Rounding::truncate : Rounding::nearest,
                     commutes,
                     parse_algorithm(algorithm),
                     parse_missing(missing),
                     mask.is_none() ? std::nullopt : std::optional(hidden.view())};
        } catch (const ValueError& error) {
          throw ValueError(std::string("convolve: ") + error.what());
        }
        return run(input, kernel, target, allocate, options, in_turn);
      },
      "input"_a, "kernel"_a, "target"_a, "allocate"_a, "axes"_a = nb::tuple(), "mode"_a = "same",
      "border"_a = "zeros", "fill"_a = nb::none(), "flip"_a = true, "precision"_a = "auto",
      "threads"_a = 0, "max_workspace"_a = nb::none(), "centre"_a = nb::tuple(), "bias"_a = 0.0,
      "skip_zero_taps"_a = true, "truncate"_a = false, "commutes"_a = false, "algorithm"_a = "auto",
      "missing"_a = "spread", "mask"_a = nb::none(), "in_turn"_a = false);

  module.def("convolve_shape", [](const Numbers& input, const Numbers& kernel, const Numbers& axes,
                                  std::string_view mode) {
    const Dims shape =
        convolve_shape(Dims(input), Dims(kernel), {.axes = Dims(axes), .mode = parse_mode(mode)});
    return Numbers(shape.begin(), shape.end());
  });

  module.def("in_exact_range", [](const Input& input, const Input& kernel, double fill) {
    return in_exact_range(input.view(), kernel.view(), fill);
  });

  nb::class_<Axis>(module, "Axis")
      .def("__init__",
           [](Axis* self, std::int64_t input, std::int64_t kernel, const Conv2dOptions& options,
              int which) {
             new (self) Axis(image_axis(input, kernel, options, options.rank - which));
           })
      .def_ro("stride", &Axis::stride)
      .def_ro("pad_before", &Axis::pad_before)
      .def_ro("pad_after", &Axis::pad_after)
      .def_prop_ro("outputs", &Axis::output)
      .def_prop_ro("inner_terms", inner_terms)
      .def("span", &Axis::span)
      .def("position", &Axis::position);
}

}  // namespace faltung
