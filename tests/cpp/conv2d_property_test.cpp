// Seeded random problems, through the public interface, against the float64 sum.
#include <cmath>

#include "support/algorithms.h"
#include "support/cases.h"

namespace faltung::test {
namespace {

class Property : public testing::TestWithParam<Algorithm> {
 protected:
  template <class T, class Check>
  void for_each_case(unsigned first_seed, unsigned count, const Check& check) {
    for (unsigned seed = first_seed; seed < first_seed + count && !HasFailure(); ++seed) {
      Random random(seed);
      const Case shape = random_case(random, GetParam());
      SCOPED_TRACE("seed " + std::to_string(seed) + ": " + shape.describe());
      Data<T> data(shape, random);
      check(shape.options, data);
    }
  }

  template <class T>
  static void run(const Conv2dOptions& options, Data<T>& data) {
    conv2d(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(), options);
  }
};

TEST_P(Property, Float32MatchesTheSum) {
  for_each_case<float>(0, 300, [](const Conv2dOptions& options, Data<float>& data) {
    run(options, data);
    EXPECT_EQ(data.fault(), "");
  });
}

TEST_P(Property, Float64MatchesTheSum) {
  for_each_case<double>(1000, 150, [](const Conv2dOptions& options, Data<double>& data) {
    run(options, data);
    EXPECT_EQ(data.fault(), "");
  });
}

TEST_P(Property, HighPrecisionRoundsOnce) {
  for_each_case<float>(2000, 100, [](Conv2dOptions options, Data<float>& data) {
    options.precision = Precision::high;
    run(options, data);
    EXPECT_TRUE(data.output.gaps_are_intact());
    const std::vector<double> got = data.output.values<double>();
    for (std::size_t i = 0; i < got.size(); ++i) {
      const double truth = data.truth.values[i];
      ASSERT_NEAR(got[i], truth, 0x1p-24 * std::abs(truth) + 1e-13 * data.truth.rms);
    }
  });
}

TEST_P(Property, ThreadsDoNotChangeTheBits) {
  Random random(3);
  for (const Case& given :
       {Case{{3, 40, 30, 47}, {40, 40, 5, 6}}, Case{{1, 1, 400, 300}, {1, 1, 9, 12}},
        Case{{2, 36, 50, 50}, {36, 1, 7, 7}, {.padding = 3, .groups = 36}}}) {
    Case shape = suited(given, GetParam());
    Data<float> data(shape, random);
    std::vector<float> alone;
    for (const int threads : {1, 2, 3, 17}) {
      shape.options.threads = threads;
      run(shape.options, data);
      if (threads == 1) alone = data.output.values();
      EXPECT_TRUE(alone == data.output.values()) << shape.describe();
    }
  }
}

TEST_P(Property, TightWorkspaceIsKeptOrRefused) {
  int kept = 0;
  for_each_case<float>(4000, 100, [&](Conv2dOptions options, Data<float>& data) {
    const auto plan = [&] {
      return Plan(data.input.view(), data.weight.view(), data.output.view(), options);
    };
    options.max_workspace = std::max<std::size_t>(plan().workspace_bytes() / 3, 1024);
    try {
      std::vector<std::byte> workspace(plan().workspace_bytes(), std::byte{0xFF});  // NaNs.
      EXPECT_LE(workspace.size(), options.max_workspace);
      plan().run(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(),
                 {.workspace = workspace});
      EXPECT_EQ(data.fault(), "");
      ++kept;
    } catch (const ValueError& error) {
      EXPECT_TRUE(GetParam() != Algorithm::automatic && GetParam() != Algorithm::direct);
      EXPECT_NE(std::string(error.what()).find("max_workspace is"), std::string::npos)
          << error.what();
    }
  });
  EXPECT_GE(kept, 20);
}

TEST_P(Property, KernelBotTestShapes) {
  Random random(5);
  for (const Dims& test : {Dims{32, 4, 16, 1}, {32, 4, 16, 2}, {64, 4, 32, 1}}) {
    const Case shape = suited(
        {{test[3], test[2], test[0], test[0]}, {test[2], test[2], test[1], test[1]}}, GetParam());
    Data<float> data(shape, random);
    run(shape.options, data);
    EXPECT_EQ(data.fault(), "") << shape.describe();
  }
}

TEST_P(Property, LongRowsAndLongKernels) {
  Random random(6);
  for (Case shape :
       {Case{{1, 2, 3, 2111}, {3, 2, 2, 7}}, Case{{1, 1, 1, 1500}, {2, 1, 1, 1201}},
        Case{{1, 1, 1500, 2}, {1, 1, 1201, 2}},
        Case{{1, 2, 64, 64}, {3, 2, 32, 32}, {.stride = 32}},
        Case{{1, 1, 2, 7100}, {1, 1, 1, 7001}}, Case{{1, 1, 7100, 2}, {1, 1, 7001, 1}}}) {
    if (GetParam() == Algorithm::separable)
      shape.options.stride = std::min<Index>(shape.options.stride.width, 8);
    shape = suited(shape, GetParam());
    Data<float> data(shape, random);
    run(shape.options, data);
    EXPECT_EQ(data.fault(), "") << shape.describe();
  }
}

INSTANTIATE_TEST_SUITE_P(Conv2d, Property, kEachAlgorithm, algorithm_name);

}  // namespace
}  // namespace faltung::test
