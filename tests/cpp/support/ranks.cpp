#include "support/ranks.h"

#include <sstream>

namespace faltung::test {
namespace {

// One axis as a plain correlation with no padding.
struct Spread {
  std::vector<Index> sources = {0};  // The input at each position; -1 for a zero.
  Index taps = 1;
  Index stride = 1;
  Index dilation = 1;

  Index outputs() const { return (std::ssize(sources) - (taps - 1) * dilation - 1) / stride + 1; }
};

Index extent(const Dims& shape, int from_end) {
  return from_end > shape.size() - 2 ? 1 : shape[shape.size() - from_end];
}

// A transposed convolution has zeros between its inputs.
Spread spread_of(const RankedCase& shape, int from_end) {
  if (from_end > shape.rank()) return {};
  const Conv2dOptions& options = shape.options;
  const Index length = extent(shape.input, from_end);
  const Index before = options.padding.before.from_end(from_end);
  const Index after = options.padding.after.from_end(from_end);
  const Index stride = options.stride.from_end(from_end);
  Spread spread{{},
                extent(shape.weight, from_end),
                options.transposed ? 1 : stride,
                options.dilation.from_end(from_end)};
  if (!options.transposed) {
    for (Index at = -before; at < length + after; ++at)
      spread.sources.push_back(source_of(at, length, options.border));
    return spread;
  }
  const Index reach = (spread.taps - 1) * spread.dilation;
  const Index last = (length - 1) * stride;
  for (Index at = before - reach;
       at <= last + reach - after + options.output_padding.from_end(from_end); ++at)
    spread.sources.push_back(at >= 0 && at <= last && at % stride == 0 ? at / stride : -1);
  return spread;
}

Dims folded(const Dims& shape) {
  return {shape[0], shape[1] * extent(shape, 3), extent(shape, 2), extent(shape, 1)};
}

}  // namespace

Dims RankedCase::output() const {
  Dims shape{input[0], options.transposed ? weight[1] * options.groups : weight[0]};
  for (int from_end = rank(); from_end > 0; --from_end)
    shape.push_back(spread_of(*this, from_end).outputs());
  return shape;
}

std::string RankedCase::describe() const {
  const auto each = [](const PerAxis& all) {
    return to_string(Dims{all.depth, all.height, all.width});
  };
  std::ostringstream text;
  text << "input " << to_string(input) << ", weight " << to_string(weight) << ", stride "
       << each(options.stride) << ", padding " << each(options.padding.before)
       << each(options.padding.after) << ", dilation " << each(options.dilation) << ", groups "
       << options.groups << ", " << to_string(options.border)
       << (options.transposed ? ", transposed" : "");
  return text.str();
}

RankedCase random_ranked_case(int rank, bool transposed, Random& random) {
  for (;;) {
    const Index groups = random.one_in(3) ? random.between(2, 5) : 1;
    const auto count = [&] {
      return random.one_in(2) ? 1 : random.between(2, random.one_in(4) ? 20 : 3);
    };
    const Index channels = count();
    const Index filters = count();
    RankedCase shape{
        {random.between(1, 3), groups * channels},
        transposed ? Dims{groups * channels, filters} : Dims{groups * filters, channels}};
    Conv2dOptions& options = shape.options;
    const auto per_axis = [&](const auto& draw) {
      const std::array<Index, 3> drawn{draw(), draw(), draw()};
      return rank == 1 ? PerAxis(drawn[0])
                       : (rank == 2 ? PerAxis(drawn[0], drawn[1])
                                    : PerAxis(drawn[0], drawn[1], drawn[2]));
    };
    const auto step = [&] { return random.one_in(transposed ? 2 : 5) ? random.between(2, 4) : 1; };
    const Index scale = rank == 1 && random.one_in(2) ? 40 : 1;
    const auto pad = [&] { return random.one_in(3) ? 0 : random.between(0, 6 * scale); };
    for (int axis = 0; axis < rank; ++axis) {
      shape.input.push_back(random.between(1, (random.one_in(3) ? 40 : 14) * scale));
      shape.weight.push_back(random.between(1, (random.one_in(4) ? 13 : 5) * scale));
    }
    options.stride = per_axis(step);
    options.dilation = per_axis([&] { return random.one_in(6) ? random.between(2, 4) : 1; });
    const PerAxis before = per_axis(pad);
    options.padding = Padding::around(before, per_axis(pad));
    options.groups = groups;
    options.threads = static_cast<int>(random.between(1, 3));
    options.rank = rank;
    options.transposed = transposed;
    if (transposed) options.output_padding = per_axis([&] { return random.between(0, 2); });
    if (!transposed && random.one_in(2)) options.border = static_cast<Border>(random.between(1, 4));
    bool fits = true;
    for (int from_end = 1; from_end <= rank; ++from_end) {
      const Spread spread = spread_of(shape, from_end);
      fits = fits && std::ssize(spread.sources) > (spread.taps - 1) * spread.dilation;
    }
    if (fits &&
        element_count(shape.output()) * (element_count(shape.weight) / (groups * filters) + 30) <=
            2'000'000)
      return shape;
  }
}

std::vector<double> hostile_inputs(const RankedCase& shape, DType dtype, Random& random) {
  return hostile_inputs(Case{folded(shape.input), {}}, dtype, random);
}

std::vector<double> hostile_weights(const RankedCase& shape, DType dtype, Random& random) {
  std::vector<double> taps = hostile_weights(Case{{}, folded(shape.weight)}, dtype, random);
  // The zeros between a transposed convolution's inputs are no terms.
  for (double& tap : taps) tap = shape.options.transposed && !std::isfinite(tap) ? 1 : tap;
  return taps;
}

std::string broken_promise(const RankedCase& shape, DType dtype, const std::vector<double>& input,
                           const std::vector<double>& weight, const std::vector<double>& bias,
                           const std::vector<double>& got) {
  const Spread deep = spread_of(shape, 3);
  const Spread down = spread_of(shape, 2);
  const Spread across = spread_of(shape, 1);
  const Index groups = shape.options.groups;
  const Index channels = shape.input[1] / groups;
  const Index filters = shape.output()[1];
  const Index planes = deep.outputs();
  const Case plain{{shape.input[0] * planes, shape.input[1] * deep.taps, std::ssize(down.sources),
                    std::ssize(across.sources)},
                   {filters, channels * deep.taps, down.taps, across.taps},
                   {.stride = {down.stride, across.stride},
                    .dilation = {down.dilation, across.dilation},
                    .groups = groups,
                    .precision = shape.options.precision}};
  std::vector<double> values;
  for_each_index({plain.input[0], plain.input[1], plain.input[2]}, [&](const Dims& at) {
    const Index z = deep.sources[at[0] % planes * deep.stride + at[1] % deep.taps * deep.dilation];
    const Index y = down.sources[at[2]];
    const Index volume = at[0] / planes * shape.input[1] + at[1] / deep.taps;
    const Index row = (volume * extent(shape.input, 3) + z) * extent(shape.input, 2) + y;
    for (const Index x : across.sources)
      values.push_back(std::min({z, y, x}) < 0 ? 0 : input[row * extent(shape.input, 1) + x]);
  });
  std::vector<double> taps = weight;
  const Index each = deep.taps * down.taps * across.taps;
  for (Index at = 0; shape.options.transposed && at < std::ssize(taps); ++at) {
    const Index filter = at / each / channels;
    const Index channel = filter / (filters / groups) * channels + at / each % channels;
    taps[at] = weight[(channel * (filters / groups) + filter % (filters / groups) + 1) * each - 1 -
                      at % each];
  }
  std::vector<double> results;
  const Index area = down.outputs() * across.outputs();
  for_each_index({shape.input[0], planes, filters}, [&](const Dims& at) {
    const auto first = got.begin() + ((at[0] * filters + at[2]) * planes + at[1]) * area;
    results.insert(results.end(), first, first + area);
  });
  return broken_promise(plain, dtype, values, taps, bias, results);
}

}  // namespace faltung::test
