#include "faltung/convolve.h"

#include <cmath>
#include <vector>

#include "api/convolve/convolution.h"
#include "compose/io.h"

namespace faltung {
namespace {

// Up to here the factors are multiplied out, unless a plane's rows are wide enough to stream.
constexpr Index kMostMultipliedTaps = 1024;
constexpr Index kLeastStreamedRow = 128;

bool neither_is_finite(const ConstView& one, const ConstView& other) {
  const bool in_order = element_count(one.shape) < element_count(other.shape);
  return !all_below(in_order ? one : other, HUGE_VAL) &&
         !all_below(in_order ? other : one, HUGE_VAL);
}

// Whichever signal were the kernel, its NaNs would meet a border. So each in turn has signs in the
// place of such values. An output is finite if it is so both times, and is then right.
void convolve_both_ways(const ConstView& input, const ConstView& kernel, const View& output,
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

bool stays_factored(const Layout& input, std::span<const ConstView> factors, const Dims& shape) {
  Index row = 1;  // With a picture's colours.
  for (int axis = 0; axis < input.shape.size(); ++axis) {
    if (std::abs(input.strides[axis]) <= compose::kMostColours) row *= input.shape[axis];
  }
  const auto passes = std::ranges::count_if(shape, [](Index taps) { return taps > 1; });
  // No plan takes a volume's kernel apart again.
  const bool pays = passes > 2 || (passes == 2 && element_count(shape) > kMostMultipliedTaps) ||
                    (passes > 0 && row >= kLeastStreamedRow &&
                     (passes == 2 || std::ranges::all_of(factors, is_flat)));
  return pays && std::ranges::all_of(
                     factors, [](const ConstView& factor) { return all_below(factor, HUGE_VAL); });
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
    convolve_both_ways(input, kernel, output, options, resources);
  });
}

void convolve(const ConstView& input, std::span<const ConstView> factors, const View& output,
              const ConvolveOptions& options, const Resources& resources) {
  check_array("input", input);
  const Dims shape = lengths_of(factors, options);
  Convolution convolution(input, shape, output, options, resources);
  if (element_count(output.shape) == 0) return;
  on_behalf_of(kConvolve, [&] {
    if (!options.commutes && stays_factored(input, factors, shape))
      return convolution.with_factors(factors, shape);
    const std::vector<double> taps = multiplied_out(factors);
    convolution.with_kernel({taps.data(), shape});
  });
}

Dims convolve_shape(const Dims& input, const Dims& kernel, const ConvolveOptions& options) {
  return Slides(input, kernel, options).outputs;
}

}  // namespace faltung
