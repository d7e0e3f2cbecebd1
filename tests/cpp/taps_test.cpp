// What follows from a weight's values: separable filters, and frames of zeros.
#include <cmath>

#include "core/rank_one.h"
#include "support/algorithms.h"
#include "support/cases.h"
#include "support/errors.h"

namespace faltung::test {
namespace {

using Floats = Array<float>;

// Computed in float32, tap by tap, as a user would.
Floats gaussian(Index side) {
  Floats weight({side, side});
  for_each_index(weight.shape(), [&](const Dims& at) {
    const float y = static_cast<float>(2 * at[0] + 1 - side) * 3 / static_cast<float>(side);
    const float x = static_cast<float>(2 * at[1] + 1 - side) * 3 / static_cast<float>(side);
    weight[at] = std::exp(-(x * x + y * y) / 2) / 77;
  });
  return weight;
}

Explanation explained(const Floats& weight, const Conv2dOptions& options = {}) {
  return explain({DType::float32, {900, 1000}}, weight.view(), options);
}

TEST(Separable, IsFoundFromTheValuesOnEachCall) {
  Floats weight = gaussian(15);
  EXPECT_EQ(explained(weight).algorithm, Algorithm::separable);
  weight[{1, 12}] += 2e-6F;
  EXPECT_NE(explained(weight).algorithm, Algorithm::separable);
  EXPECT_EQ(explained(Floats::filled({15, 15}, 1), {.precision = Precision::high}).algorithm,
            Algorithm::separable);
  // Rounding to float32 has made it something else, by float64's measure.
  EXPECT_NE(explained(gaussian(15), {.precision = Precision::high}).algorithm,
            Algorithm::separable);
}

TEST(Separable, RefusesOtherFilters) {
  const Floats input = Floats::filled({20, 20}, 1);
  Floats output({16, 16});
  const Conv2dOptions options{.algorithm = Algorithm::separable};
  const Plan plan(input.view(), gaussian(5).view(), options);
  for (const float tap : {0.5F, NAN, INFINITY}) {
    Floats weight = gaussian(5);
    weight[{4, 0}] = tap;
    for (const std::string& text :
         {message_of<ValueError>(
              [&] { conv2d(input.view(), weight.view(), output.view(), options); }),
          message_of<ValueError>([&] { plan.run(input.view(), weight.view(), output.view()); })}) {
      EXPECT_NE(text.find("not a column times a row"), std::string::npos) << text;
    }
  }
  EXPECT_TRUE(output.is_untouched());
}

TEST(Frame, CostsWhatTheKernelInsideDoes) {
  Random random(1);
  const Floats small = Floats::normal({3, 3}, random);
  Floats framed = Floats::filled({101, 101}, 0);
  for_each_index(small.shape(), [&](const Dims& at) {
    framed[{at[0] + 7, at[1] + 60}] = small[at];
  });
  const Conv2dOptions same{.padding = Padding::same()};
  EXPECT_NEAR(explained(framed, same).candidates.front().cycles /
                  explained(small, same).candidates.front().cycles,
              1, 0.05);
}

TEST(Frame, StillCarriesANan) {
  Floats weight = Floats::filled({13, 13}, 0);
  weight[{6, 6}] = 2;
  for (const float bad : {NAN, INFINITY}) {
    Floats input = Floats::filled({70, 67}, 1);
    input[{30, 31}] = bad;
    const Floats output = convolved(input, weight, {.padding = 6, .algorithm = Algorithm::direct});
    for_each_index(output.shape(), [&](const Dims& at) {
      const bool reached = std::abs(at[0] - 30) <= 6 && std::abs(at[1] - 31) <= 6;
      ASSERT_TRUE(reached ? !std::isfinite(output[at]) : output[at] == 2) << to_string(at);
    });
  }
}

TEST(Frame, ANanIsFoundAnywhereInAnyLayout) {
  Random random(2);
  Floats weight = Floats::filled({1, 3, 9, 9}, 0);
  weight[{0, 0, 4, 4}] = 1;
  for (int repeat = 0; repeat < 60; ++repeat) {
    const Dims shape{2, 3, random.between(9, 20), random.between(9, 50)};
    Floats input = Floats::normal(shape, random_strides(shape, random), random);
    input[{random.between(0, 1), random.between(1, 2), repeat % 2 * (shape[2] - 1),
           random.between(0, shape[3] - 1)}] = NAN;
    const std::vector<float> output =
        convolved(input, weight, {.algorithm = Algorithm::direct}).values();
    const auto nans =
        std::count_if(output.begin(), output.end(), [](float value) { return std::isnan(value); });
    ASSERT_TRUE(nans >= 1 && nans <= 9) << repeat;
  }
}

class Framed : public testing::TestWithParam<Algorithm> {};

TEST_P(Framed, MatchesTheSum) {
  for (unsigned seed = 0; seed < 120; ++seed) {
    Random random(seed);
    Case shape = random_case(random, GetParam());
    shape.framed = true;
    shape.options.precision = Precision::fast;  // Which leaves out any frame, however narrow.
    Data<float> data(shape, random);
    conv2d(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(),
           shape.options);
    ASSERT_EQ(data.fault(), "") << "seed " << seed << ": " << shape.describe();
  }
}

INSTANTIATE_TEST_SUITE_P(Conv2d, Framed, kEachAlgorithm, algorithm_name);

TEST(Taps, ANanHidesNoLargerTapFromTheFactors) {
  const std::array<float, 3> taps{3e38F, NAN, 2};
  const Planes<const float> filter{taps.data(), {0, 3, 1}};
  EXPECT_TRUE(std::isnan(RankOne<float>(filter, 1, 3).pivot()));
  EXPECT_FALSE(is_rank_one(filter, 1, 3, 0x1p-24));
}

}  // namespace
}  // namespace faltung::test
