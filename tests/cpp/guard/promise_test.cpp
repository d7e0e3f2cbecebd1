// The promise of docs/accuracy.md, output by output.
#include "support/algorithms.h"
#include "support/hostile.h"

namespace faltung::test {
namespace {

Case hostile_case(unsigned seed, Algorithm algorithm, Random& random) {
  Case shape = seed % 2 == 0 ? random_case(random, algorithm) : roomy_case(random, algorithm);
  shape.framed = random.one_in(10);
  return shape;
}

class Promise : public testing::TestWithParam<Algorithm> {
 protected:
  template <class T>
  void check(unsigned first_seed, unsigned count, Precision precision = Precision::automatic) {
    for (unsigned seed = first_seed; seed < first_seed + count * thoroughness(); ++seed) {
      Random random(seed);
      Case shape = hostile_case(seed, GetParam(), random);
      shape.options.precision = precision;
      SCOPED_TRACE("seed " + std::to_string(seed) + ": " + shape.describe());
      Hostile<T> data(shape, random);
      if (random.one_in(5)) tighten(shape.options, data, random);
      data.run(shape.options);
      ASSERT_EQ(data.broken_promise(), "");

      const std::vector<T> first = data.output.values();
      shape.options.threads = shape.options.threads % 4 + 1;
      Filter(data.weight.view(), data.bias_view(), shape.options)(data.input.view(),
                                                                  data.output.view());
      ASSERT_TRUE(same_bits(first, data.output.values()));
    }
  }

  template <class T>
  static void tighten(Conv2dOptions& options, Hostile<T>& data, Random& random) {
    const auto needed = [&](const Conv2dOptions& with) {
      return explain(data.input.view(), data.weight.view(), data.output.view(), with)
          .workspace_bytes;
    };
    Conv2dOptions tight = options;
    tight.max_workspace = needed(options) / random.between(2, 12);
    try {
      EXPECT_LE(needed(tight), tight.max_workspace);
      data.run(tight);
      options = tight;
    } catch (const ValueError& error) {
      EXPECT_NE(std::string(error.what()).find("max_workspace is"), std::string::npos);
    }
  }
};

TEST_P(Promise, HoldsInFloat32) { check<float>(0, 120); }
TEST_P(Promise, HoldsInFloat64) { check<double>(1000, 30); }
TEST_P(Promise, HoldsWithHighPrecision) { check<float>(2000, 25, Precision::high); }

INSTANTIATE_TEST_SUITE_P(Conv2d, Promise, kEachAlgorithm, algorithm_name);

// Some of the guard's ways need many regions, filters or images.
template <class T>
void check_large(Case shape, unsigned seeds, void (*paint)(Array<T>&, Random&) = nullptr) {
  shape.options.algorithm = Algorithm::fft;
  for (unsigned seed = 0; seed < seeds * thoroughness(); ++seed) {
    Random random(seed);
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + shape.describe());
    Hostile<T> data(shape, random);
    if (paint != nullptr) paint(data.input, random);
    shape.options.threads = 1;
    data.run(shape.options);
    ASSERT_EQ(data.broken_promise(), "");
    const std::vector<T> first = data.output.values();
    shape.options.threads = static_cast<int>(random.between(2, 5));
    data.run(shape.options);
    ASSERT_TRUE(same_bits(first, data.output.values()));
  }
}

// Noise, in every channel of which one patch of the last image is far fainter.
template <class T>
void paint_shadow(Array<T>& input, Random& random) {
  const Dims shape = input.shape();
  const Index top = random.between(0, shape[2] / 2);
  const Index left = random.between(0, shape[3] / 2);
  const double shade = std::pow(10.0, -static_cast<double>(random.between(0, sizeof(T) * 2)));
  for_each_index(shape, [&](const Dims& at) {
    const bool inside = at[0] + 1 == shape[0] && at[2] >= top && at[2] <= top + shape[2] / 2 &&
                        at[3] >= left && at[3] <= left + shape[3] / 2;
    input[at] = static_cast<T>(random.normal() * (inside ? shade : 1));
  });
}

void paint_stars(Array<float>& input, Random& random) {
  for_each_index(input.shape(), [&](const Dims& at) {
    const double star =
        random.one_in(300) ? std::pow(10.0, static_cast<double>(random.between(2, 16))) : 0;
    input[at] = static_cast<float>(star + random.normal());
  });
}

TEST(Promise, HoldsOverManyRegions) {
  const Case shape{{4, 1, 90, 100}, {1, 1, 13, 11}, {.padding = {6, 5}}};
  check_large<float>({{16, 1, 50, 50}, shape.weight, shape.options}, 6, paint_stars);
  check_large<float>({{1, 1, 300, 420}, shape.weight, shape.options}, 4);
  check_large<double>(shape, 6, paint_shadow<double>);
}

TEST(Promise, HoldsForManyFilters) {
  const Case shape{{1, 16, 24, 30}, {24, 16, 6, 6}, {}};
  check_large<float>(shape, 10, paint_shadow<float>);
  check_large<double>(shape, 3);
}

TEST(Promise, HoldsForManySmallPlanes) {
  const Case shape{{5, 16, 20, 20}, {16, 1, 9, 9}, {.padding = {4, 4}, .groups = 16}};
  check_large<float>(shape, 10, paint_shadow<float>);
  check_large<float>(shape, 6);
}

TEST(Promise, HoldsForDarkPatchesOfAWideImage) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const Case shape{{1, 1, 40, random.between(300, 700)},
                     {random.between(1, 2), 1, 9, 9},
                     {.padding = {4, 4}, .algorithm = Algorithm::fft}};
    Hostile<float> data(shape, random);
    for_each_index(shape.weight,
                   [&](const Dims& at) { data.weight[at] = static_cast<float>(random.normal()); });
    for_each_index(shape.input, [&](const Dims& at) {
      data.input[at] = static_cast<float>(200 + random.normal());
    });
    for (int patch = 0; patch < 4; ++patch) {
      const Index top = random.between(0, 28);
      const Index left = random.between(0, shape.input[3] - 14);
      for_each_index({12, 14}, [&](const Dims& at) {
        data.input[{0, 0, top + at[0], left + at[1]}] *= patch % 2 == 0 ? 0 : 1e-6F;
      });
    }
    data.run(shape.options);
    ASSERT_EQ(data.broken_promise(), "") << "seed " << seed << ": " << shape.describe();
  }
}

// Few blocks of outputs are cut further for more threads, and then other loops compute them.
TEST(Promise, NaNsOfBothSignsGiveTheSameBitsForAnyThreads) {
  Random random(1);
  for (const Index out_channels : {1, 24}) {
    Array<float> input = Array<float>::normal({1, 3, 60, 200}, random);
    const Array<float> weight = Array<float>::normal({out_channels, 3, 11, 15}, random);
    for (int spot = 0; spot < 200; ++spot) {
      input[{0, random.between(0, 2), random.between(0, 59), random.between(0, 199)}] =
          std::copysign(std::numeric_limits<float>::quiet_NaN(), spot % 2 == 0 ? 1.0F : -1.0F);
    }
    const auto with = [&](int threads) {
      return convolved(input, weight, {.algorithm = Algorithm::direct, .threads = threads})
          .values();
    };
    const std::vector<float> alone = with(1);
    for (const int threads : {2, 3, 7}) EXPECT_TRUE(same_bits(alone, with(threads))) << threads;
  }
}

// The guard must find a lone window of zeros, however little of it is inside.
TEST(Promise, ALoneWindowOfZerosIsFoundAnywhere) {
  Random random(2);
  constexpr Index kRows = 24;
  constexpr Index kCols = 75;
  for (const Index side : {3, 5, 7, 9, 15}) {
    const Array<float> weight = Array<float>::normal({side, side}, random);
    for (Index col = 0; col < kCols; ++col) {
      const Index row = random.between(0, kRows - 1);
      Array<float> input({kRows, kCols});
      for_each_index(input.shape(), [&](const Dims& at) {
        const bool inside = std::max(std::abs(at[0] - row), std::abs(at[1] - col)) <= side / 2;
        input[at] = inside ? 0 : static_cast<float>(10 + random.normal());
      });
      const auto output =
          convolved(input, weight, {.padding = {side / 2, side / 2}, .algorithm = Algorithm::fft});
      ASSERT_EQ((output[{row, col}]), 0) << side << " at " << row << ", " << col;
    }
  }
}

TEST(Promise, IsBrokenWithoutTheGuard) {
  for (const auto& [algorithm, least] :
       {std::pair{Algorithm::fft, 30}, std::pair{Algorithm::winograd, 30}}) {
    int broken = 0;
    for (unsigned seed = 0; seed < 60; ++seed) {
      Random random(seed);
      Case shape = hostile_case(seed, algorithm, random);
      shape.options.precision = Precision::fast;
      Hostile<float> data(shape, random);
      data.run(shape.options);
      broken += data.broken_promise().empty() ? 0 : 1;
    }
    EXPECT_GE(broken, least) << to_string(algorithm);
  }
}

TEST(Promise, ASeparableSumNeedsTheGuardToo) {
  // The corner taps underflow to zero, and their factors do not.
  const std::vector<float> side = {1e-30F, 1, 1e-30F};
  Array<float> weight({3, 3});
  for_each_index(weight.shape(), [&](const Dims& at) { weight[at] = side[at[0]] * side[at[1]]; });
  auto input = Array<float>::filled({3, 3}, 1);
  input[{0, 0}] = HUGE_VALF;
  const auto result = [&](Precision precision) {
    return convolved(input, weight,
                     {.algorithm = Algorithm::separable, .precision = precision})[{0, 0}];
  };
  EXPECT_TRUE(std::isnan(result(Precision::automatic)));
  EXPECT_EQ(result(Precision::fast), HUGE_VALF);
}

// The huge inputs meet only zero taps, but a transform's error goes with the largest of each.
TEST(Promise, AnErrorNeverOverflowsAFiniteSum) {
  auto input = Array<float>::filled({1, 8, 40, 40}, 1);
  auto weight = Array<float>::filled({8, 8, 3, 3}, 0x1p70F);
  for_each_index(input.shape(), [&](const Dims& at) {
    if (at[3] % 4 == 0) input[at] = std::numeric_limits<float>::max() / (1 + at[1] + at[2]);
  });
  for_each_index(weight.shape(), [&](const Dims& at) {
    if (at[3] == 0) weight[at] = 0;
  });
  for (const Algorithm algorithm : {Algorithm::fft, Algorithm::winograd}) {
    for (const Precision precision : {Precision::automatic, Precision::high}) {
      const auto output =
          convolved(input, weight, {.algorithm = algorithm, .precision = precision});
      for_each_index(output.shape(), [&](const Dims& at) {
        if (at[3] % 4 != 0) return;
        ASSERT_EQ(output[at], 48 * 0x1p70F) << to_string(algorithm) << to_string(at);
      });
    }
  }
}

}  // namespace
}  // namespace faltung::test
