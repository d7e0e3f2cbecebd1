// faltung._core: converts arguments and calls the library. The package's Python code has already
// made every array aligned, native-endian and of a type that the library takes.
#include <faltung/faltung.h>
#include <faltung/geometry.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "buffer.h"
#include "convolve.h"
#include "openmp_team.h"
#include "shortcut.h"
#include "unlocked.h"

namespace nb = nanobind;
using namespace nb::literals;

namespace faltung {
namespace {

using Numbers = std::vector<std::int64_t>;
using Weights = std::array<double, 3>;

DType dtype_named(std::string_view name) {
  for (int index = 0; index <= static_cast<int>(DType::bfloat16); ++index) {
    if (to_string(static_cast<DType>(index)) == name) return static_cast<DType>(index);
  }
  throw TypeError("an array cannot be of " + std::string(name));
}

void* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::optional<ConstView> view_of(const std::optional<Input>& array) {
  return array ? std::optional(array->view()) : std::nullopt;
}

std::vector<std::int64_t> list_of(const Dims& dims) { return {dims.begin(), dims.end()}; }

// The shape, and whether the array is channels-last.
auto shape_and_packing(const Layout& layout) {
  return std::pair(list_of(layout.shape), layout.strides != contiguous_strides(layout.shape));
}

// Every `step`-th, from `first` on.
PerAxis per_axis(const Numbers& numbers, std::size_t first = 0, std::size_t step = 1) {
  const auto at = [&](std::size_t axis) { return numbers.at(first + axis * step); };
  if (numbers.size() == step) return at(0);
  return numbers.size() == 2 * step ? PerAxis(at(0), at(1)) : PerAxis(at(0), at(1), at(2));
}

// Numbers are before and after each axis.
Padding padding_from(const std::variant<Numbers, std::string_view>& padding) {
  if (const Numbers* sides = std::get_if<Numbers>(&padding))
    return Padding::around(per_axis(*sides, 0, 2), per_axis(*sides, 1, 2));
  return parse_padding(std::get<std::string_view>(padding));
}

std::string name_of(int rank) { return "conv" + std::to_string(rank) + "d"; }

GrayWeights weights_from(const std::variant<Weights, std::string_view>& weights) {
  if (const Weights* given = std::get_if<Weights>(&weights))
    return {(*given)[0], (*given)[1], (*given)[2]};
  return parse_gray_weights(std::get<std::string_view>(weights));
}

void translate_errors(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ValueError& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
  } catch (const TypeError& error) {
    PyErr_SetString(PyExc_TypeError, error.what());
  } catch (const MemoryError& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const Interrupted&) {
    if (PyErr_Occurred() == nullptr) PyErr_SetNone(PyExc_KeyboardInterrupt);
  }
}

// Whether an input of another type is better read in place than converted. A stage holds whole
// windows, gaps and all, and counts as workspace. Only plans without one can be tuned.
bool stages_well(const Conv2dOptions& options) {
  constexpr std::size_t kLeastWorkspace = std::size_t{64} << 20;
  constexpr std::int64_t kMostGap = 8;
  const auto most = [](const PerAxis& each) {
    return std::max({each.depth, each.height, each.width});
  };
  return !options.tune && options.max_workspace >= kLeastWorkspace &&
         std::max(most(options.stride), most(options.dilation)) <= kMostGap;
}

void bind_conv(nb::module_& module) {
  nb::class_<Conv2dOptions>(module, "Conv2dOptions")
      .def(
          "__init__",
          [](Conv2dOptions* self, const Numbers& stride,
             const std::variant<Numbers, std::string_view>& padding, const Numbers& dilation,
             std::int64_t groups, std::string_view border, std::string_view algorithm,
             std::string_view precision, bool tune, int threads,
             std::optional<std::size_t> max_workspace, bool fitted, bool transposed) {
            const auto rank = static_cast<int>(stride.size());
            try {
              new (self) Conv2dOptions{per_axis(stride),
                                       padding_from(padding),
                                       per_axis(dilation),
                                       groups,
                                       parse_border(border),
                                       parse_algorithm(algorithm),
                                       parse_precision(precision),
                                       threads,
                                       max_workspace.value_or(Conv2dOptions().max_workspace),
                                       tune,
                                       transposed};
            } catch (const ValueError& error) {
              throw ValueError(name_of(rank) + ": " + error.what());
            }
            self->rank = rank;
            if (fitted) self->padding.rule = Padding::Rule::fitted;
          },
          "stride"_a, "padding"_a, "dilation"_a, "groups"_a, "border"_a, "algorithm"_a,
          "precision"_a, "tune"_a, "threads"_a, "max_workspace"_a.none(), "fitted"_a = false,
          "transposed"_a = false)
      .def("leave_rank_to_shapes", [](Conv2dOptions& self) { self.rank = 0; })
      .def_prop_ro("rank", [](const Conv2dOptions& self) { return std::max(1, self.rank); })
      .def_prop_ro("name",
                   [](const Conv2dOptions& self) { return name_of(std::max(1, self.rank)); })
      .def_ro("tune", &Conv2dOptions::tune)
      .def_prop_ro("stages_well", stages_well);

  module.def("rank_of", [](const Numbers& weight) { return rank_of(Dims(weight), {}); });
  module.def("check_bias",
             [](const Numbers& bias, const Numbers& weight, const Conv2dOptions& options) {
               check_bias(Dims(bias), Dims(weight), options);
             });

  module.def(
      "conv_output",
      [](const Input& input, const Input& weight, const Conv2dOptions& options) {
        return shape_and_packing(conv2d_output(input.view(), weight.view(), options));
      },
      "input"_a, "weight"_a, "options"_a);

  module.def(
      "conv",
      [](const Input& input, const Input& weight, const std::optional<Input>& bias,
         const Output& out, const Conv2dOptions& options) {
        const Unlocked unlocked;
        conv(input.view(), weight.view(), view_of(bias), out.view(), options);
      },
      "input"_a, "weight"_a, "bias"_a.none(), "out"_a, "options"_a);

  module.def(
      "conv_on_openmp",
      [](const Input& input, const Input& weight, const std::optional<Input>& bias,
         const Output& out, const Conv2dOptions& options, std::uintptr_t gomp_parallel) {
        OpenMpTeam team(reinterpret_cast<OpenMpTeam::GompParallel>(pointer_to(gomp_parallel)),
                        options.threads);
        const Unlocked unlocked;
        conv(input.view(), weight.view(), view_of(bias), out.view(), options,
             {.pool = gomp_parallel != 0 ? &team : nullptr});
      },
      "input"_a, "weight"_a, "bias"_a.none(), "out"_a, "options"_a, "gomp_parallel"_a);

  module.def(
      "explain",
      [](const Input& input, const Input& weight, const std::optional<Input>& out,
         const Conv2dOptions& options) {
        const Unlocked unlocked;
        return out ? explain(input.view(), weight.view(), out->view(), options)
                   : explain(input.view(), weight.view(), options);
      },
      "input"_a, "weight"_a, "out"_a.none(), "options"_a);
}

void bind_reuse(nb::module_& module) {
  nb::class_<Filter>(module, "Filter")
      .def(
          "__init__",
          [](Filter* self, const Input& weight, const std::optional<Input>& bias,
             const Conv2dOptions& options) {
            new (self) Filter(weight.view(), view_of(bias), options);
          },
          "weight"_a, "bias"_a.none(), "options"_a)
      .def(
          "output",
          [](const Filter& self, const Input& input) {
            return shape_and_packing(self.output(input.view()));
          },
          "input"_a)
      .def(
          "run",
          [](const Filter& self, const Input& input, const Output& out) {
            const Unlocked unlocked;
            self(input.view(), out.view());
          },
          "input"_a, "out"_a);

  nb::class_<ResultCache>(module, "ResultCache")
      .def(nb::init<std::size_t>(), "max_bytes"_a)
      .def_prop_ro("hits", &ResultCache::hits)
      .def_prop_ro("misses", &ResultCache::misses)
      .def_prop_ro("bytes", &ResultCache::bytes)
      .def("clear", &ResultCache::clear)
      .def(
          "conv",
          [](ResultCache& self, const Input& input, const Input& weight,
             const std::optional<Input>& bias, const Output& out, const Conv2dOptions& options) {
            const Unlocked unlocked;
            self.conv(input.view(), weight.view(), view_of(bias), out.view(), options);
          },
          "input"_a, "weight"_a, "bias"_a.none(), "out"_a, "options"_a);
}

void bind_tuning(nb::module_& module) {
  module.def(
      "tuning_file",
      [] { return nb::steal<nb::str>(PyUnicode_DecodeFSDefault(tuning_file().c_str())); },
      "The path of the file in which calls with `tune=True` remember their fastest plans.");
  set_warning_handler([](const std::string& message) {
    const nb::gil_scoped_acquire locked;
    // A filter may have made warnings errors.
    if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "faltung: %s", message.c_str()) != 0)
      throw nb::python_error();
  });
}

void bind_explanation(nb::module_& module) {
  using Choice = Explanation::Choice;
  nb::class_<Choice>(module, "Candidate", "One way of computing a convolution.")
      .def_prop_ro("algorithm", [](const Choice& self) { return to_string(self.algorithm); })
      .def_ro("detail", &Choice::detail)
      .def_ro("cycles", &Choice::cycles)
      .def_ro("flops", &Choice::flops)
      .def_prop_ro("seconds",
                   [](const Choice& self) {
                     return self.seconds > 0 ? std::optional(self.seconds) : std::nullopt;
                   })
      .def_ro("workspace_bytes", &Choice::workspace_bytes)
      .def("__repr__", [](const Choice& self) {
        return "<Candidate " + std::string(to_string(self.algorithm)) + ": " + self.detail + ">";
      });
  nb::class_<Explanation>(module, "Explanation", "How a convolution would be computed.")
      .def_prop_ro("algorithm", [](const Explanation& self) { return to_string(self.algorithm); })
      .def_ro("workspace_bytes", &Explanation::workspace_bytes)
      .def_ro("threads", &Explanation::threads)
      .def_ro("tuned", &Explanation::tuned)
      .def_ro("candidates", &Explanation::candidates)
      .def("__repr__", [](const Explanation& self) { return to_string(self); });
}

void bind_gray(nb::module_& module) {
  module.def(
      "gray_shape",
      [](const Input& image, int channel_axis) {
        return list_of(gray_output(image.view(), {.channel_axis = channel_axis}).shape);
      },
      "image"_a, "channel_axis"_a);

  nb::class_<GrayOptions>(module, "GrayOptions")
      .def(
          "__init__",
          [](GrayOptions* self, std::variant<Weights, std::string_view> weights,
             std::string_view order, int threads, int channel_axis) {
            new (self) GrayOptions{weights_from(weights), parse_channel_order(order), channel_axis,
                                   threads};
          },
          "weights"_a, "order"_a, "threads"_a, "channel_axis"_a);

  module.def(
      "rgb_to_gray",
      [](const Input& image, const Output& out, const GrayOptions& options) {
        const Unlocked unlocked;
        rgb_to_gray(image.view(), out.view(), options);
      },
      "image"_a, "out"_a, "options"_a);
}

// For device arrays, which Python describes itself: going through DLPack would involve streams.
void bind_views(nb::module_& module) {
  const auto shape_and_strides = [](const Layout& layout) {
    return std::pair(list_of(layout.shape), list_of(layout.strides));
  };

  nb::class_<View>(module, "View")
      .def(
          "__init__",
          [](View* self, std::uintptr_t address, std::string_view dtype, const Numbers& shape,
             const Numbers& strides, std::optional<int> device) {
            new (self) View(pointer_to(address), {dtype_named(dtype), Dims(shape), Dims(strides),
                                                  device ? Device::cuda(*device) : Device()});
          },
          "address"_a, "dtype"_a, "shape"_a, "strides"_a, "cuda_device"_a.none());

  nb::class_<Plan>(module, "Plan")
      .def(
          "__init__",
          [](Plan* self, const View& input, const View& weight, const View* out,
             const Conv2dOptions& options) {
            const Unlocked unlocked;  // It may be tuning.
            new (self) Plan(out != nullptr ? Plan(input, weight, *out, options)
                                           : Plan(input, weight, options));
          },
          "input"_a, "weight"_a, "out"_a.none(), "options"_a)
      .def_prop_ro("workspace_bytes", &Plan::workspace_bytes)
      .def("explain", &Plan::explain)
      .def(
          "run",
          [](const Plan& self, const View& input, const View& weight, const View* bias,
             const View& out, const View& workspace, std::uintptr_t stream) {
            const std::span bytes(static_cast<std::byte*>(workspace.data),
                                  static_cast<std::size_t>(element_count(workspace.shape)));
            const Unlocked unlocked;
            self.run(input, weight,
                     bias != nullptr ? std::optional<ConstView>(*bias) : std::nullopt, out,
                     {.workspace = bytes, .stream = pointer_to(stream)});
          },
          "input"_a, "weight"_a, "bias"_a.none(), "out"_a, "workspace"_a, "stream"_a);

  module.def("view_output",
             [=](const View& input, const View& weight, const Conv2dOptions& options) {
               return shape_and_strides(conv2d_output(input, weight, options));
             });
  module.def("view_gray_output", [=](const View& image, const GrayOptions& options) {
    return shape_and_strides(gray_output(image, options));
  });
  module.def("view_to_gray", [](const View& image, const View& out, const GrayOptions& options,
                                std::uintptr_t stream) {
    const Unlocked unlocked;
    rgb_to_gray(image, out, options, {.stream = pointer_to(stream)});
  });
}

void bind_machine(nb::module_& module) {
  module.attr("MAX_RANK") = Dims::kMaxRank;
  module.attr("MAX_THREADS") = kMaxThreads;
  module.attr("__version__") = version();
  module.def("set_threads", set_threads, "count"_a);
  module.def("info", [] {
    const Info about = info();
    nb::dict facts;
    facts["version"] = about.version;
    facts["simd"] = about.simd;
    facts["threads"] = about.threads;
    facts["cuda"] = about.cuda;
    facts["cuda_built"] = about.cuda_built;
    return facts;
  });
  module.def(
      "measure_limits",
      [](int threads) {
        const Unlocked unlocked;
        const MachineLimits limits = measure_limits(threads);
        return std::pair(limits.flops, limits.bytes_per_second);
      },
      "threads"_a);
}

}  // namespace
}  // namespace faltung

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  // Daemon threads may still hold objects when the interpreter exits.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(faltung::translate_errors);
  faltung::bind_explanation(module);
  faltung::bind_conv(module);
  faltung::bind_convolve(module);
  faltung::bind_shortcut(module);
  faltung::bind_reuse(module);
  faltung::bind_tuning(module);
  faltung::bind_gray(module);
  faltung::bind_views(module);
  faltung::bind_machine(module);
}
