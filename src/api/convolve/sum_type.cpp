#include "api/convolve/sum_type.h"

#include <cmath>
#include <limits>

#include "api/convolve/slides.h"
#include "core/dispatch.h"

namespace faltung {
namespace {

// While sum|kernel| * max|input| is below these, a tile's error is far under a half.
constexpr double kExactInFloat32 = 4e3;
constexpr double kExactInFloat64 = 4e11;
// A tile's error is at most about 64 roundings of that product, so here it is under a half.
constexpr double kCloseInFloat32 = 0x1p17;
// A direct sum of whole numbers is exact, and with so few taps it beats a transform in float64.
constexpr Index kMostDirectTaps = 121;
constexpr double kFaintInFloat32 = 0x1p-80;

bool is_whole(double value) { return value == std::floor(value); }

bool sums_below(double limit, const ConstView& input, double total, double fill) {
  return limit > total * std::abs(fill) && all_below(input, limit / total);
}

bool is_wide(DType dtype) { return size_of(dtype) > (is_integer(dtype) ? 2U : 4U); }

void check_can_ignore(const TapSizes& sizes) {
  const auto refuse = [](std::string_view fault) {
    Argument{kConvolve, "kernel"}.refuse(
        "must have finite taps of one sign for missing=\"ignore\", ",
        "which divides by their sum, but ", fault);
  };
  if (!std::isfinite(sizes.total)) refuse("they are not finite");
  if (sizes.positive && sizes.negative) refuse("it has both signs");
  if (!sizes.positive && !sizes.negative) refuse("they are all zero");
}

}  // namespace

Problem arithmetic_for(const ConstView& input, const KernelFacts& kernel, DType output,
                       const ConvolveOptions& options) {
  const double fill = options.fill.value_or(0);
  const double total = kernel.sizes.total;
  const bool integers =
      is_integer(input.dtype) && !options.mask && std::isfinite(total + fill + options.bias);
  const bool ignores = options.missing == Missing::ignore && !integers;
  if (options.missing == Missing::ignore) check_can_ignore(kernel.sizes);
  const bool whole = integers && kernel.sizes.whole && is_whole(fill);
  const auto below = [&](double limit) {
    return sums_below(limit / kernel.passes - std::abs(options.bias), input, total, fill);
  };
  Problem problem{.border = options.fill || options.commutes ? Border::zeros : options.border,
                  .algorithm = options.algorithm,
                  .precision = options.precision,
                  .max_workspace = options.max_workspace,
                  .ignores_missing = ignores};
  // Only the guard tells a window with nothing in it from one with little.
  if (ignores && options.precision == Precision::fast) problem.precision = Precision::automatic;
  bool narrow = false;
  if (options.precision == Precision::high && !(whole && is_whole(options.bias))) {
    narrow = input.dtype == DType::float32 && kernel.dtype == input.dtype &&
             output == input.dtype && kernel.passes == 1 && static_cast<float>(fill) == fill;
    // For a narrower result, float64's usual promise is the high one.
    if (!narrow && output != DType::float64) problem.precision = Precision::automatic;
  } else if (whole && is_whole(options.bias)) {
    narrow = below(kExactInFloat32);
    if (!narrow && kernel.taps <= kMostDirectTaps && below(kCloseInFloat32) &&
        (options.algorithm == Algorithm::automatic || options.algorithm == Algorithm::direct)) {
      narrow = true;
      problem.algorithm = Algorithm::direct;
    }
  } else if (integers && is_integer(output)) {
    narrow = !whole && below(kCloseInFloat32);
  } else if (!whole) {
    const auto overflows = [](double value) {
      return std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max();
    };
    const bool truncates = is_integer(output) && options.rounding == Rounding::truncate;
    narrow = !is_wide(input.dtype) && !is_wide(output) && !truncates && !overflows(total) &&
             !overflows(fill) && !overflows(options.bias);
  }
  // A hole's rim may be reached by the faintest taps alone.
  const bool is_faint = ignores && kernel.sizes.least < kFaintInFloat32;
  if (narrow && (is_faint || kernel.in_turn)) {
    narrow = false;
    if (problem.precision == Precision::high) problem.precision = Precision::automatic;
  }
  problem.dtype = narrow ? DType::float32 : DType::float64;
  // Rounding to integers removes a tile's error wherever it falls, so the guard has nothing to add.
  const bool rounds =
      whole || (integers && is_integer(output) && options.rounding == Rounding::nearest);
  if (rounds && below(narrow ? kExactInFloat32 : kExactInFloat64))
    problem.precision = Precision::fast;
  // A border of zeros is present, so it has to be staged with the values.
  const bool filled = fill != 0 || (ignores && problem.border == Border::zeros);
  problem.store_as(input.dtype, output, filled, options.rounding, options.mask.has_value());
  const bool rounds_anyway =
      is_integer(output) && options.rounding == Rounding::nearest && options.bias == 0;
  problem.staging.whole = whole && !rounds_anyway;
  return problem;
}

bool in_exact_range(const ConstView& input, const ConstView& kernel, double fill) {
  check_view({kConvolve, "input"}, input, input.dtype, input.shape);
  check_view({kConvolve, "kernel"}, kernel, kernel.dtype, kernel.shape);
  check_device({kConvolve, "input"}, input, {});
  check_device({kConvolve, "kernel"}, kernel, {});
  return sums_below(kExactInFloat64, input, measure_sizes(kernel).total, fill);
}

}  // namespace faltung
