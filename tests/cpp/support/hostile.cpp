#include "support/hostile.h"

#include <cfloat>
#include <sstream>

namespace faltung::test {
namespace {

struct Format {
  explicit Format(DType dtype, bool high = false)
      : tolerance(dtype == DType::float32 ? (high ? 1e-10 : 1e-4) : (high ? 1e-12 : 1e-10)),
        rounds_once(dtype == DType::float32 && high),
        rounding(dtype == DType::float32 ? 0x1p-24 : 0x1p-53),
        tiny(dtype == DType::float32 ? FLT_MIN : DBL_MIN),
        huge(dtype == DType::float32 ? FLT_MAX : DBL_MAX),
        decades(dtype == DType::float32 ? 36 : 306) {}

  double tolerance;
  bool rounds_once;
  double rounding;
  double tiny;
  double huge;
  Index decades;
};

// Noise, or a constant.
struct Paint {
  double size;
  bool noisy;
};

double power_of_ten(Index most, Random& random) {
  return std::pow(10.0, static_cast<double>(random.between(-10 * most, 10 * most)) / 10);
}

Paint random_paint(const Format& format, double usual, bool finite, Random& random) {
  const double sign = random.one_in(2) ? 1 : -1;
  switch (random.between(finite ? 2 : 0, 10)) {
    case 0:
      return {sign * std::nan(""), false};
    case 1:
      return {sign * HUGE_VAL, false};
    case 2:
    case 3:
      return {sign * 0.0, false};
    case 4:
      return {format.tiny * std::ldexp(format.rounding, static_cast<int>(random.between(1, 30))),
              true};
    case 5:
      return {sign * format.huge * (random.one_in(2) ? 1 : 0.01), false};
    case 6:
      return {power_of_ten(random.one_in(2) ? 30 : format.decades, random), true};
    default:
      return {usual * power_of_ten(5, random), !random.one_in(3)};
  }
}

// `Wide` holds any product of the arrays' type, and has more digits.
template <class Wide>
struct Sum {
  void add(Wide tap, Wide value) {
    const Wide term = tap * value;
    total += term;
    magnitudes += std::abs(term);
    largest = std::max(largest, term);
    negative = negative || term < 0;
  }

  Wide total = 0;
  Wide magnitudes = 0;
  Wide largest = 0;
  bool negative = false;
};

bool are_whole(const std::vector<double>& values) {
  return std::ranges::all_of(
      values, [](double value) { return !(std::abs(value - std::rint(value)) > 0); });
}

template <class Wide>
const char* fault_of(double got, const Sum<Wide>& sum, double bias, bool whole, Index terms,
                     const Format& format) {
  if (sum.magnitudes + std::abs(bias) > format.huge) return nullptr;
  const Wide truth = sum.total + bias;
  if (std::isnan(truth)) return std::isnan(got) ? nullptr : "a NaN is missing";
  if (std::isinf(truth)) return got == truth ? nullptr : "an infinity is missing";
  if (!std::isfinite(got)) {
    // So near the end of the range, a direct sum's own roundings may overflow.
    return sum.magnitudes > format.huge * (1 - 64 * format.rounding) ? nullptr : "it is not finite";
  }
  if (sum.magnitudes == 0) return got == bias ? nullptr : "terms of zero give more than the bias";
  if (!sum.negative && got < bias) return "the sum is negative";
  if (!sum.negative && bias == 0 && sum.largest >= format.tiny && got == 0)
    return "the sum is zero";
  if (whole && sum.magnitudes + std::abs(bias) < 1 / format.rounding)
    return got == truth ? nullptr : "a sum of whole numbers is not exact";
  const Wide bound = format.tolerance * sum.magnitudes + format.tiny * terms +
                     format.rounding * (format.rounds_once ? std::abs(truth) : std::abs(bias));
  return std::abs(got - truth) <= bound ? nullptr : "the error is over the bound";
}

// Calls visit(index, sum) for each output in turn, while that is true.
template <class Wide, class Visit>
void for_each_sum(const Case& shape, const std::vector<double>& input,
                  const std::vector<double>& weight, const Visit& visit) {
  const std::vector<Index> rows = sources(shape, 2, &Pair::height);
  const std::vector<Index> cols = sources(shape, 3, &Pair::width);
  const Index channels = shape.weight[1];
  const Index height = shape.weight[2];
  const Index width = shape.weight[3];
  bool wanted = true;
  for_each_index(shape.output(), [&](const Dims& at) {
    if (!wanted) return;
    const Index first_plane =
        at[0] * shape.input[1] + at[1] / (shape.weight[0] / shape.options.groups) * channels;
    const double* tap = &weight[at[1] * channels * height * width];
    double infinities = 0;  // And NaNs. Long doubles are very slow with both.

    Sum<Wide> sum;
    for (Index line = 0; line < channels * height; ++line) {
      const Index row = rows[at[2] * height + line % height];
      const Index start = ((first_plane + line / height) * shape.input[2] + row) * shape.input[3];
      for (Index j = 0; j < width; ++j, ++tap) {
        const Index col = cols[at[3] * width + j];
        const double value = row < 0 || col < 0 ? 0 : input[start + col];
        if (std::isfinite(value) && std::isfinite(*tap)) {
          sum.add(*tap, value);
        } else {
          infinities += *tap * value;
        }
      }
    }
    sum.total += infinities;
    wanted = visit(at, sum);
  });
}

template <class Wide>
std::string first_fault(const Case& shape, DType dtype, const std::vector<double>& input,
                        const std::vector<double>& weight, const std::vector<double>& bias,
                        const std::vector<double>& got) {
  const bool whole = are_whole(input) && are_whole(weight) && are_whole(bias);
  const Format format(dtype, shape.options.precision == Precision::high);
  const Index terms = element_count(shape.weight) / shape.weight[0];
  std::ostringstream text;
  text.precision(17);
  auto result = got.begin();
  for_each_sum<Wide>(shape, input, weight, [&](const Dims& at, const Sum<Wide>& sum) {
    const double offset = bias.empty() ? 0 : bias[at[1]];
    const char* fault = fault_of(*result, sum, offset, whole, terms, format);
    if (fault != nullptr) {
      text << "at " << to_string(at) << ", " << fault << ": " << *result << " for "
           << sum.total + offset << ", with terms of " << sum.magnitudes << " in all";
    }
    ++result;
    return fault == nullptr;
  });
  return text.str();
}

}  // namespace

Case roomy_case(Random& random, Algorithm algorithm) {
  const bool wide = algorithm == Algorithm::winograd;
  const Index groups = random.one_in(5) ? random.between(2, wide ? 3 : 9) : 1;
  const auto count = [&] { return wide ? random.between(4, 20) : (random.one_in(4) ? 2 : 1); };
  const Index channels = count();
  const Index side = wide || groups > 1 ? 40 : 110;
  Case shape{{1, groups * channels, random.between(30, side), random.between(30, side)},
             {groups * count(), channels, random.between(7, 21), random.between(7, 21)}};
  Conv2dOptions& options = shape.options;
  options.groups = groups;
  options.padding = {random.between(0, shape.weight[2] / 2), random.between(0, shape.weight[3])};
  options.border = static_cast<Border>(random.between(0, 4));
  options.threads = static_cast<int>(random.between(1, 3));
  if (random.one_in(wide ? 2 : 6)) options.stride = {random.between(1, 3), random.between(1, 3)};
  if (random.one_in(6)) {
    options.dilation = {random.between(1, 3), random.between(1, 3)};
    shape.input[2] += 2 * shape.weight[2];
    shape.input[3] += 2 * shape.weight[3];
  }
  return suited(shape, algorithm);
}

namespace {

// Sparse counts, a fading spot, or channels of unlike scale; or nothing.
void shade(const Dims& shape, const Format& format, std::vector<double>& values, Random& random) {
  const Index kind = random.between(0, 7);
  const Index rarity = random.between(2, 300);
  const Index row = random.between(0, shape[2] - 1);
  const Index col = random.between(0, shape[3] - 1);
  const double slope = static_cast<double>(random.between(1, format.decades)) /
                       static_cast<double>(shape[2] * shape[2] + shape[3] * shape[3]);
  double scale = 1;
  auto value = values.begin();
  for_each_index(shape, [&](const Dims& at) {
    const auto distance =
        static_cast<double>((at[2] - row) * (at[2] - row) + (at[3] - col) * (at[3] - col));
    if (kind == 0) scale = random.one_in(rarity) ? 1 : 0;
    if (kind == 1) scale = std::pow(10.0, -2 * slope * distance);
    if (kind == 2 && at[2] + at[3] == 0) scale = std::min(1.0, power_of_ten(12, random));
    *value++ *= scale;
  });
}

// A disk, a lone tap, tails over 30 decades, or channels of unlike scale; or nothing.
void reshape(const Dims& shape, std::vector<double>& taps, Random& random) {
  const Index kind = random.between(0, 6);
  const Dims lone{0, random.between(0, shape[1] - 1), random.between(0, shape[2] - 1),
                  random.between(0, shape[3] - 1)};
  const auto from_centre = [&](const Dims& at, int axis) {
    return static_cast<double>(2 * at[axis] + 1 - shape[axis]) / static_cast<double>(shape[axis]);
  };
  double scale = 1;
  auto tap = taps.begin();
  for_each_index(shape, [&](const Dims& at) {
    const double y = from_centre(at, 2);
    const double x = from_centre(at, 3);
    if (kind == 0) *tap = x * x + y * y < 1 ? 1 : 0;
    if (kind == 1) scale = at[1] == lone[1] && at[2] == lone[2] && at[3] == lone[3] ? 1 : 0;
    if (kind == 2) *tap = std::pow(10.0, -10 * (x * x + x * y + y * y));
    if (kind == 3 && at[2] + at[3] == 0) scale = std::min(1.0, power_of_ten(12, random));
    *tap++ *= scale;
  });
}

}  // namespace

void make_whole(const Case& shape, std::vector<double>& input, std::vector<double>& weight,
                Random& random) {
  const double size =
      std::ldexp(1, static_cast<int>(random.between(0, random.one_in(3) ? 50 : 16)));
  for (double& value : input) {
    if (std::isfinite(value)) value = std::rint(std::clamp(value, -1e3, 1e3) * size / 4);
  }
  // Each side of a separable filter is rounded alone.
  std::vector<double> row(shape.weight[3]);
  double column = 0;
  auto tap = weight.begin();
  for_each_index(shape.weight, [&](const Dims& at) {
    if (at[2] == 0) row[at[3]] = std::rint(4 * random.normal());
    if (at[3] == 0) column = std::rint(4 * random.normal());
    *tap = shape.separable ? column * row[at[3]] : std::rint(std::clamp(3 * *tap, -99.0, 99.0));
    ++tap;
  });
}

std::vector<double> hostile_inputs(const Case& shape, DType dtype, Random& random) {
  const Format format(dtype);
  const bool finite = random.one_in(2);
  const bool non_negative = random.one_in(3);
  const double usual = random.one_in(2) ? 1 : power_of_ten(30, random);
  std::vector<double> values(element_count(shape.input));
  const Index height = shape.input[2];
  const Index width = shape.input[3];
  const Index planes = shape.input[0] * shape.input[1];
  const auto apply = [&](const Paint& paint, double& value) {
    value = paint.size * (paint.noisy ? random.normal() : 1);
    if (non_negative && value < 0) value = -value;
  };
  const Paint ground =
      random.one_in(4) ? random_paint(format, usual, true, random) : Paint{usual, true};
  for (double& value : values) apply(ground, value);
  shade(shape.input, format, values, random);

  const auto stretch = [&](Index length, bool spot) {
    const Index first = spot || random.one_in(2) ? random.between(0, length - 1) : 0;
    return std::pair(
        first, spot ? first + 1 : (random.one_in(2) ? length : random.between(first + 1, length)));
  };
  for (Index patches = random.between(1, 6); patches > 0; --patches) {
    const Paint paint = random_paint(format, usual, finite, random);
    const bool spots = random.one_in(2);
    for (Index left = spots && random.one_in(3) ? random.between(1, 30) : 1; left > 0; --left) {
      const auto [first, end] =
          !spots && random.one_in(2) ? std::pair(Index{0}, planes) : stretch(planes, spots);
      const auto [top, bottom] = stretch(height, spots);
      const auto [start, stop] = stretch(width, spots);
      for (Index plane = first; plane < end; ++plane) {
        for (Index row = top; row < bottom; ++row) {
          for (Index col = start; col < stop; ++col)
            apply(paint, values[(plane * height + row) * width + col]);
        }
      }
    }
  }
  return values;
}

std::vector<double> hostile_weights(const Case& shape, DType dtype, Random& random) {
  const Format format(dtype);
  std::vector<double> taps = random_weights(shape, random);
  const auto each = static_cast<Index>(taps.size()) / shape.weight[0];
  const bool non_negative = random.one_in(2);
  const bool odd = random.one_in(8);
  // Powers of two, and zeros in whole columns, leave a filter a column times a row.
  const bool peaked = random.one_in(3);
  const bool gaps = random.one_in(3);
  const Index width = shape.weight[3];
  int shift = 0;
  for (Index i = 0; i < static_cast<Index>(taps.size()); ++i) {
    if (i % each == 0 && (i == 0 || odd)) {
      shift = static_cast<int>(odd && random.one_in(2) ? random.between(-70, 100)
                                                       : -random.between(0, 9));
    }
    const Index across = std::abs(i % width - width / 2);
    const Index down = i / width % shape.weight[2];
    const int fading =
        peaked ? static_cast<int>(shape.separable ? across / 2 + down / 2 : 4 * (across + down))
               : 0;
    taps[i] = std::ldexp(non_negative ? std::abs(taps[i]) : taps[i], shift - fading);
    if (gaps && i % width % 3 == 1) taps[i] = 0;
  }
  if (!shape.separable && !odd) reshape(shape.weight, taps, random);
  if (!odd || shape.separable) return taps;
  const auto first = taps.begin() + random.between(0, shape.weight[0] - 1) * each;
  if (random.one_in(2)) {
    first[random.between(0, each - 1)] = random.one_in(2) ? std::nan("") : -HUGE_VAL;
  } else {
    std::generate_n(first, each, [&] { return format.tiny * random.normal() / 100; });
  }
  return taps;
}

std::vector<long double> wide_sums(const Case& shape, DType dtype, const std::vector<double>& input,
                                   const std::vector<double>& weight) {
  std::vector<long double> sums;
  const auto keep = [&](const Dims& /*at*/, const auto& sum) {
    sums.push_back(sum.total);
    return true;
  };
  dtype == DType::float32 ? for_each_sum<double>(shape, input, weight, keep)
                          : for_each_sum<long double>(shape, input, weight, keep);
  return sums;
}

std::string broken_promise(const Case& shape, DType dtype, const std::vector<double>& input,
                           const std::vector<double>& weight, const std::vector<double>& bias,
                           const std::vector<double>& got) {
  return (dtype == DType::float32 ? first_fault<double> : first_fault<long double>)(shape, dtype,
                                                                                    input, weight,
                                                                                    bias, got);
}

}  // namespace faltung::test
