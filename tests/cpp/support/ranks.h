// Convolutions of any rank, plain or transposed, with hostile values. Their truth comes from
// writing each out as a plain problem on images, element by element.
#pragma once

#include "support/hostile.h"

namespace faltung::test {

struct RankedCase {
  Dims input;  // With the batch and the channels.
  Dims weight;
  Conv2dOptions options = {};  // With the padding given as numbers.

  int rank() const { return input.size() - 2; }
  Dims output() const;
  std::string describe() const;
};

RankedCase random_ranked_case(int rank, bool transposed, Random& random);

// All of these are row-major. The shapes in the first two are folded into four axes.
std::vector<double> hostile_inputs(const RankedCase& shape, DType dtype, Random& random);
std::vector<double> hostile_weights(const RankedCase& shape, DType dtype, Random& random);
std::string broken_promise(const RankedCase& shape, DType dtype, const std::vector<double>& input,
                           const std::vector<double>& weight, const std::vector<double>& bias,
                           const std::vector<double>& got);

template <class T>
struct Ranked {
  Ranked(const RankedCase& given, Random& random)
      : shape(given),
        input(shape.input, random_strides(shape.input, random)),
        weight(shape.weight, random_strides(shape.weight, random)),
        output(shape.output(), random_strides(shape.output(), random)) {
    std::vector<double> values = hostile_inputs(shape, dtype_of<T>(), random);
    std::vector<double> taps = hostile_weights(shape, dtype_of<T>(), random);
    if (random.one_in(5)) {
      for (double& value : values) value = random.normal();
      for (double& tap : taps) tap = random.normal();
    }
    const bool whole = random.one_in(6);
    if (whole) make_whole({{}, {1, 1, 1, std::ssize(taps)}}, values, taps, random);
    assign(input, values);
    assign(weight, taps);
    if (random.one_in(2)) return;
    std::vector<double> offsets(output.shape()[1]);
    for (double& each : offsets) each = whole ? std::rint(99 * random.normal()) : random.normal();
    assign(bias.emplace(Dims{std::ssize(offsets)}), offsets);
  }

  std::optional<ConstView> bias_view() const {
    return bias ? std::optional(bias->view()) : std::nullopt;
  }

  std::string broken_promise() const {
    if (!output.gaps_are_intact()) return "wrote outside the output";
    const auto values = [](const Array<T>& array) { return array.template values<double>(); };
    return test::broken_promise(shape, dtype_of<T>(), values(input), values(weight),
                                bias ? values(*bias) : std::vector<double>(), values(output));
  }

  RankedCase shape;
  Array<T> input;
  Array<T> weight;
  Array<T> output;
  std::optional<Array<T>> bias;
};

}  // namespace faltung::test
