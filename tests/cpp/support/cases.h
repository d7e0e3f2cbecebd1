// Random convolutions, and their truth: a float64 direct sum that shares no code with the library.
#pragma once

#include <faltung/faltung.h>

#include <optional>
#include <string>
#include <vector>

#include "support/array.h"

namespace faltung::test {

struct Case {
  Dims input;                  // (N, C, H, W)
  Dims weight;                 // (K, C / groups, kh, kw)
  Conv2dOptions options = {};  // With the padding given as numbers.
  bool separable = false;      // Each filter is a column times a row.
  bool framed = false;         // The filters are zero outside some rectangle.

  Dims output() const;
  std::string describe() const;
};

// Small enough for the plain sum, yet with several tiles, channel vectors and phases.
Case random_case(Random& random, Algorithm algorithm = Algorithm::automatic);

// The nearest case that the algorithm serves, with options that ask for it.
Case suited(Case shape, Algorithm algorithm);

// Row-major, of about standard-normal size.
std::vector<double> random_weights(const Case& shape, Random& random);

// Where a position's value comes from, found one reflection at a time; -1 for a zero.
Index source_of(Index at, Index length, Border border);

// For axis 2 or 3, the input that each [output][tap] reads; -1 for a zero.
std::vector<Index> sources(const Case& shape, int axis, std::int64_t Pair::*along);

struct Truth {
  std::vector<double> values;  // Row-major.
  double rms;  // That a sum of this many standard-normal products is expected to have.
};

Truth direct_sum(const Case& shape, const std::vector<double>& input,
                 const std::vector<double>& weight, const std::vector<double>& bias);

// Holds standard-normal data to an rms error of `tolerance`, and each element to six times that.
// Says what is wrong, or nothing.
std::string fault_in(const std::vector<double>& got, const Truth& truth, double tolerance);

template <class T>
constexpr double kTolerance = sizeof(T) == 4 ? 1e-6 : 4e-15;

// The arrays of a case, in random layouts.
template <class T>
struct Data {
  Data(const Case& shape, Random& random, bool with_truth = true)
      : input(Array<T>::normal(shape.input, random_strides(shape.input, random), random)),
        weight(shape.weight, random_strides(shape.weight, random)),
        output(shape.output(), random_strides(shape.output(), random)) {
    const std::vector<double> taps = random_weights(shape, random);
    auto tap = taps.begin();
    for_each_index(shape.weight, [&](const Dims& at) { weight[at] = static_cast<T>(*tap++); });
    const Dims channels{shape.weight[0]};
    if (random.one_in(2))
      bias = Array<T>::normal(channels, random_strides(channels, random), random);
    if (!with_truth) return;
    truth = direct_sum(shape, input.template values<double>(), weight.template values<double>(),
                       bias ? bias->template values<double>() : std::vector<double>());
  }

  std::optional<ConstView> bias_view() const {
    return bias ? std::optional(bias->view()) : std::nullopt;
  }

  std::string fault() const {
    if (!output.gaps_are_intact()) return "wrote outside the output";
    return fault_in(output.template values<double>(), truth, kTolerance<T>);
  }

  Array<T> input;
  Array<T> weight;
  std::optional<Array<T>> bias;
  Array<T> output;
  Truth truth{};
};

template <class T>
Array<T> convolved(const Array<T>& input, const Array<T>& weight, const Conv2dOptions& options) {
  Array<T> output(conv2d_output(input.view(), weight.view(), options).shape);
  conv2d(input.view(), weight.view(), output.view(), options);
  return output;
}

}  // namespace faltung::test
