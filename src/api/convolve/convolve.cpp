#include "faltung/convolve.h"

#include <cmath>
#include <numeric>
#include <vector>

#include "api/convolve/arrangement.h"
#include "api/convolve/slides.h"
#include "api/convolve/sum_type.h"
#include "api/route.h"
#include "compose/compositions.h"
#include "compose/io.h"
#include "core/dispatch.h"

namespace faltung {
namespace {

// Up to here the factors are multiplied out, and the planner may take them apart in one pass.
constexpr Index kMostMultipliedTaps = 1024;

void check_array(std::string_view name, const ConstView& view) {
  check_view({kConvolve, name}, view, view.dtype, view.shape);
  check_device({kConvolve, name}, view, {});
}

Packing packing_of(const Tensor<const void>& tensor, const Dims& shape) {
  return packing_of(view_of(tensor, DType::uint8, shape), shape.size() - 2);
}

std::vector<double> values_of(const ConstView& array) {
  std::vector<double> values(element_count(array.shape));
  compose::Reader(array.dtype, DType::float64)(array, View(values.data(), array.shape), Team(1));
  return values;
}

// Of the sum of a factor's magnitudes.
int exponent_of(const ConstView& factor) {
  const double total = measure_sizes(factor).total;
  return total > 0 && std::isfinite(total) ? std::ilogb(total) : 0;
}

// One call, with all arrays at one rank and the kernel in the order of a true convolution.
class Convolution {
 public:
  Convolution(const ConstView& input, const Dims& kernel, const View& output,
              const ConvolveOptions& options, const Resources& resources)
      : options_(options),
        resources_(resources),
        slides_(input.shape, kernel, options),
        threads_(resolve_threads(kConvolve, options.threads)),
        input_(input),
        output_(output) {
    check_output({kConvolve, "out"}, output, output.dtype, slides_.outputs);
    check_device({kConvolve, "out"}, output, {});
    check_names(kConvolve, options.border, options.algorithm, options.precision);
  }

  void with_kernel(const ConstView& given) {
    ConstView kernel = slides_.placed(given, options_.flip);
    const KernelFacts facts = options_.commutes ? choose_roles(kernel) : facts_of(kernel);
    for (int axis = 0; axis < kernel.shape.size(); ++axis) {
      if (slides_.sliding[axis] == 1) kernel = reversed(kernel, axis);
    }
    const Problem problem = arithmetic_for(input_, facts, output_.dtype, options_);
    const Layout layout(problem.dtype, kernel.shape);
    const Site::Scratch memory(site_, compose::bytes_of(layout));
    const View weight(static_cast<void*>(memory.data()), layout);
    compose::Reader(kernel.dtype, problem.dtype)(kernel, weight, Team(1));
    run(problem, weight, [](const Arrangement& /*arrangement*/) {});
  }

  // Each has more than one tap.
  void with_factors(std::span<const ConstView> factors, const Dims& shape) {
    TapSizes sizes{1, true};
    int exponent = 0;
    for (const ConstView& factor : factors) {
      const TapSizes own = measure_sizes(factor);
      sizes = {sizes.total * std::ldexp(own.total, -exponent_of(factor)), sizes.whole && own.whole};
      exponent += exponent_of(factor);
    }
    sizes.total = std::ldexp(sizes.total, exponent);
    Problem problem =
        arithmetic_for(input_, {DType::float64, sizes, element_count(shape), shape.size()},
                       output_.dtype, options_);
    problem.form = Form::factored;
    const Layout layout(problem.dtype, {std::accumulate(shape.begin(), shape.end(), Index{0})});
    const Site::Scratch memory(site_, compose::bytes_of(layout));
    const View taps(static_cast<void*>(memory.data()), layout);
    run(problem, slides_.placed({taps.data, Layout(problem.dtype, shape, filled(shape, 0))}, true),
        [&](const Arrangement& arrangement) {
          Index done = 0;
          for (const Index axis : arrangement.origins()) {
            const ConstView& factor = factors[slides_.source[static_cast<int>(axis)]];
            // The first pass takes the whole kernel's size, or sums could leave the type's range
            // between passes. Whole factors only ever make them larger, and must stay whole.
            const int shift = sizes.whole ? 0 : (done == 0 ? exponent : 0) - exponent_of(factor);
            std::vector<double> values = values_of(options_.flip ? reversed(factor, 0) : factor);
            for (double& value : values) value = std::ldexp(value, shift);
            compose::Reader(DType::float64, problem.dtype)(
                {values.data(), factor.shape}, sliced(taps, 0, done, factor.shape[0]), Team(1));
            done += factor.shape[0];
          }
        });
  }

 private:
  KernelFacts facts_of(const ConstView& kernel) const {
    Index taps = 1;
    for (int axis = 0; axis < kernel.shape.size(); ++axis)
      taps *= slides_.sliding[axis] == 1 ? kernel.shape[axis] : 1;
    const bool matters = is_integer(input_.dtype) || size_of(kernel.dtype) > size_of(input_.dtype);
    return {kernel.dtype, matters ? measure_sizes(kernel) : TapSizes{}, taps};
  }

  // A kernel costs more than an input, and its NaNs would meet a border that is not there.
  KernelFacts choose_roles(ConstView& kernel) {
    for (int axis = 0; axis < kernel.shape.size(); ++axis) {
      if (slides_.named[axis] == 1 && input_.shape[axis] == 1)
        kernel = sliced(kernel, axis, slides_.start[axis], slides_.outputs[axis]);
    }
    if (element_count(kernel.shape) > element_count(input_.shape)) std::swap(input_, kernel);
    if (!all_below(kernel, HUGE_VAL) && all_below(input_, HUGE_VAL)) std::swap(input_, kernel);
    return facts_of(kernel);
  }

  template <class FillWeight>
  void run(Problem problem, const ConstView& weight, const FillWeight& fill_weight) {
    Dims before = slides_.start;
    for (int axis = 0; axis < before.size(); ++axis)
      before[axis] = weight.shape[axis] - 1 - slides_.start[axis];
    site_.fill_output(output_, may_overlap(output_, input_), [&](const View& output) {
      const Arrangement arrangement(input_, weight, output, slides_.sliding, before);
      arrangement.describe(problem);
      fill_weight(arrangement);
      for (Index repeat = 0; repeat < arrangement.repeats(); ++repeat)
        run_one(problem, arrangement.operands(input_, weight, output, repeat));
    });
  }

  void run_one(Problem problem, Operands operands) const {
    problem.input_packing = packing_of(operands.input, problem.input_shape());
    problem.output_packing = packing_of(operands.output.as<const void>(), problem.output_shape());
    if (problem.form == Form::factored) operands.weight.stride = {0, 0, 1};
    const auto narrow_bias = static_cast<float>(options_.bias);
    if (problem.staging.whole) {
      operands.offset = options_.bias;
    } else if (options_.bias != 0) {
      operands.bias =
          problem.dtype == DType::float32 ? static_cast<const void*>(&narrow_bias) : &options_.bias;
    }
    const ConstView weight = view_of(operands.weight, problem.dtype, problem.weight_shape());
    const Call call({kConvolve, weight.shape.size() - 2}, problem, threads_,
                    options_.fill.value_or(0), options_.skip_zero_taps);
    operands.fill = call.fill;
    Routes(call, measure_taps(weight, call)).run(call, operands, site_, resources_);
  }

  const ConvolveOptions& options_;
  const Resources& resources_;
  const StandardFloatMode mode_;
  const Site site_{Device(), nullptr};
  Slides slides_;
  int threads_;
  ConstView input_;
  View output_;
};

bool neither_is_finite(const ConstView& one, const ConstView& other) {
  const bool in_order = element_count(one.shape) < element_count(other.shape);
  return !all_below(in_order ? one : other, HUGE_VAL) &&
         !all_below(in_order ? other : one, HUGE_VAL);
}

// Whichever signal were the kernel, its NaNs would meet a border. So each in turn has signs in the
// place of such values. An output is finite if it is so both times, and is then right.
void convolve_in_turns(const ConstView& input, const ConstView& kernel, const View& output,
                       const ConvolveOptions& options, const Resources& resources) {
  const auto sums_with_signs = [&](bool is_input) {
    const ConstView& signed_one = is_input ? input : kernel;
    std::vector<double> values = values_of(signed_one);
    for (double& value : values) value = std::isfinite(value) ? value : std::copysign(1.0, value);
    const ConstView finite(values.data(), signed_one.shape);
    std::vector<double> sums(element_count(output.shape));
    Convolution(is_input ? finite : input, kernel.shape, {sums.data(), output.shape}, options,
                resources)
        .with_kernel(is_input ? kernel : finite);
    return sums;
  };
  std::vector<double> sums = sums_with_signs(true);
  const std::vector<double> others = sums_with_signs(false);
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += std::isfinite(others[i]) ? 0 : others[i];
  compose::Writer(DType::float64, output.dtype, options.rounding)({sums.data(), output.shape},
                                                                  output, Team(1));
}

std::vector<double> multiplied_out(std::span<const ConstView> factors) {
  std::vector<double> taps{1};
  for (const ConstView& factor : factors) {
    const std::vector<double> own = values_of(factor);
    for (const double outer : std::exchange(taps, {})) {
      for (const double inner : own) taps.push_back(outer * inner);
    }
  }
  return taps;
}

}  // namespace

void convolve(const ConstView& input, const ConstView& kernel, const View& output,
              const ConvolveOptions& options, const Resources& resources) {
  check_array("input", input);
  check_array("kernel", kernel);
  Convolution convolution(input, kernel.shape, output, options, resources);
  if (element_count(output.shape) == 0) return;
  on_behalf_of(kConvolve, [&] {
    if (!options.commutes || !neither_is_finite(input, kernel))
      return convolution.with_kernel(kernel);
    convolve_in_turns(input, kernel, output, options, resources);
  });
}

void convolve(const ConstView& input, std::span<const ConstView> factors, const View& output,
              const ConvolveOptions& options, const Resources& resources) {
  check_array("input", input);
  Dims shape;
  for (const ConstView& factor : factors) {
    check_array("kernel", factor);
    if (factor.shape.size() != 1)
      Argument{kConvolve, "kernel"}.refuse("must have vectors as factors, not ", factor.shape);
    shape.push_back(factor.shape[0]);
  }
  if (options.axes.size() != 0 && options.axes.size() != shape.size())
    Argument{kConvolve, "axes"}.refuse(options.axes, " must name one axis for each factor");
  Convolution convolution(input, shape, output, options, resources);
  if (element_count(output.shape) == 0) return;
  on_behalf_of(kConvolve, [&] {
    // No plan takes a volume's kernel apart again.
    const bool stays_factored =
        (shape.size() > 2 || (shape.size() == 2 && element_count(shape) > kMostMultipliedTaps)) &&
        !options.commutes && std::ranges::all_of(factors, [](const ConstView& factor) {
          return factor.shape[0] > 1 && all_below(factor, HUGE_VAL);
        });
    if (stays_factored) return convolution.with_factors(factors, shape);
    const std::vector<double> taps = multiplied_out(factors);
    convolution.with_kernel({taps.data(), shape});
  });
}

Dims convolve_shape(const Dims& input, const Dims& kernel, const ConvolveOptions& options) {
  return Slides(input, kernel, options).outputs;
}

}  // namespace faltung
