#include "api/convolve/convolution.h"

#include <cmath>
#include <numeric>

#include "api/route.h"
#include "compose/compositions.h"
#include "compose/io.h"
#include "core/dispatch.h"

namespace faltung {
namespace {

Packing packing_of(const Tensor<const void>& tensor, const Dims& shape) {
  return packing_of(view_of(tensor, DType::uint8, shape), shape.size() - 2);
}

// Of the sum of a factor's magnitudes.
int exponent_of(const ConstView& factor) {
  const double total = measure_sizes(factor).total;
  return total > 0 && std::isfinite(total) ? std::ilogb(total) : 0;
}

// Of the factors' product, but with the total over two to the power of `exponent`.
TapSizes sizes_of_product(std::span<const ConstView> factors, int& exponent) {
  TapSizes sizes{.total = 1, .positive = true, .least = 1};
  for (const ConstView& factor : factors) {
    const TapSizes own = measure_sizes(factor);
    sizes = {.total = sizes.total * std::ldexp(own.total, -exponent_of(factor)),
             .whole = sizes.whole && own.whole,
             .positive = (sizes.positive && own.positive) || (sizes.negative && own.negative),
             .negative = (sizes.positive && own.negative) || (sizes.negative && own.positive),
             .least = sizes.least * own.least};
    exponent += exponent_of(factor);
  }
  return sizes;
}

}  // namespace

void check_array(std::string_view name, const ConstView& view) {
  check_view({kConvolve, name}, view, view.dtype, view.shape);
  check_device({kConvolve, name}, view, {});
}

Dims lengths_of(std::span<const ConstView> factors, const ConvolveOptions& options) {
  Dims shape;
  for (const ConstView& factor : factors) {
    check_array("kernel", factor);
    if (factor.shape.size() != 1)
      Argument{kConvolve, "kernel"}.refuse("must have vectors as factors, not ", factor.shape);
    shape.push_back(factor.shape[0]);
  }
  if (options.axes.size() != 0 && options.axes.size() != shape.size())
    Argument{kConvolve, "axes"}.refuse(options.axes, " must name one axis for each factor");
  return shape;
}

std::vector<double> values_of(const ConstView& array) {
  std::vector<double> values(element_count(array.shape));
  compose::Reader(array.dtype, DType::float64)(array, View(values.data(), array.shape), Team(1));
  return values;
}

bool is_flat(const ConstView& factor) {
  const std::vector<double> taps = values_of(factor);
  return std::abs(taps[0]) > 0x1p-30 && std::abs(taps[0]) < 0x1p30 &&
         std::ranges::count(taps, taps[0]) == std::ssize(taps);
}

Convolution::Convolution(const ConstView& input, const Dims& kernel, const View& output,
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
  if (options.commutes && (options.mask || options.missing != Missing::spread))
    Argument{kConvolve, "commutes"}.refuse("does not go with missing values");
  if (!options.mask) return;
  check_view({kConvolve, "mask"}, *options.mask, DType::uint8, input.shape);
  check_device({kConvolve, "mask"}, *options.mask, {});
}

void Convolution::with_kernel(const ConstView& given) {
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
  run(problem, weight, [](const Arrangement& /*arrangement*/, Problem& /*problem*/) {});
}

void Convolution::with_factors(std::span<const ConstView> factors, const Dims& shape,
                               bool in_turn) {
  int exponent = 0;
  TapSizes sizes = sizes_of_product(factors, exponent);
  sizes.total = std::ldexp(sizes.total, exponent);
  // The first pass takes the whole kernel's size, or sums could leave the type's range between
  // passes. Whole factors only ever make them larger, and must stay whole.
  const auto shift = [&](int by) { return sizes.whole || in_turn ? 0 : by; };
  double lone = 1;  // The product of the factors of one tap.
  for (const ConstView& factor : factors) {
    if (factor.shape[0] == 1) lone *= std::ldexp(values_of(factor)[0], shift(-exponent_of(factor)));
  }
  Problem problem =
      arithmetic_for(input_, {DType::float64, sizes, element_count(shape), shape.size(), in_turn},
                     output_.dtype, options_);
  problem.form = Form::factored;
  problem.factoring.in_turn = in_turn;
  const Layout layout(problem.dtype, {std::accumulate(shape.begin(), shape.end(), Index{0})});
  const Site::Scratch memory(site_, compose::bytes_of(layout));
  const View taps(static_cast<void*>(memory.data()), layout);
  run(problem, slides_.placed({taps.data, Layout(problem.dtype, shape, filled(shape, 0))}, true),
      [&](const Arrangement& arrangement, Problem& arranged) {
        Index done = 0;
        for (const Index axis : arrangement.origins()) {
          const Index which = slides_.source[static_cast<int>(axis)];
          const ConstView& factor = factors[which];
          const int by = shift((done == 0 ? exponent : 0) - exponent_of(factor));
          std::vector<double> values = values_of(options_.flip ? reversed(factor, 0) : factor);
          for (double& value : values) value = std::ldexp(value, by) * (done == 0 ? lone : 1);
          const ConstView scaled(values.data(), factor.shape);
          compose::Reader(DType::float64, problem.dtype)(
              scaled, sliced(taps, 0, done, factor.shape[0]), Team(1));
          Factoring& facts = arranged.factoring;
          const bool is_along = axis == arrangement.origin_of_cols();
          (is_along ? facts.flat_along : facts.flat_down) = is_flat(scaled);
          if (is_along) facts.along_first = in_turn && done > 0 && which == 0;
          done += factor.shape[0];
        }
      });
}

KernelFacts Convolution::facts_of(const ConstView& kernel) const {
  Index taps = 1;
  for (int axis = 0; axis < kernel.shape.size(); ++axis)
    taps *= slides_.sliding[axis] == 1 ? kernel.shape[axis] : 1;
  const bool matters = is_integer(input_.dtype) || size_of(kernel.dtype) > size_of(input_.dtype) ||
                       options_.missing == Missing::ignore;
  return {kernel.dtype, matters ? measure_sizes(kernel) : TapSizes{}, taps};
}

// A kernel costs more than an input, and its NaNs would meet a border that is not there.
KernelFacts Convolution::choose_roles(ConstView& kernel) {
  for (int axis = 0; axis < kernel.shape.size(); ++axis) {
    if (slides_.named[axis] == 1 && input_.shape[axis] == 1)
      kernel = sliced(kernel, axis, slides_.start[axis], slides_.outputs[axis]);
  }
  if (element_count(kernel.shape) > element_count(input_.shape)) std::swap(input_, kernel);
  if (!all_below(kernel, HUGE_VAL) && all_below(input_, HUGE_VAL)) std::swap(input_, kernel);
  return facts_of(kernel);
}

template <class FillWeight>
void Convolution::run(Problem problem, const ConstView& weight, const FillWeight& fill_weight) {
  Dims before = slides_.start;
  for (int axis = 0; axis < before.size(); ++axis)
    before[axis] = weight.shape[axis] - 1 - slides_.start[axis];
  const ConstView& mask = options_.mask ? *options_.mask : input_;
  const bool overlaps = may_overlap(output_, input_) || may_overlap(output_, mask);
  site_.fill_output(output_, overlaps, [&](const View& output) {
    const Arrangement arrangement(input_, mask, weight, output, slides_.sliding, before);
    arrangement.describe(problem);
    fill_weight(arrangement, problem);
    for (Index repeat = 0; repeat < arrangement.repeats(); ++repeat)
      run_one(problem, arrangement.operands(input_, mask, weight, output, repeat));
  });
}

void Convolution::run_one(Problem problem, Operands operands) const {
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

}  // namespace faltung
