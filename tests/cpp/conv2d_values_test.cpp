// Small cases whose answers are known.

#include <cmath>

#include "support/algorithms.h"
#include "support/cases.h"
#include "support/system.h"

namespace faltung::test {
namespace {

using Floats = Array<float>;

class Values : public testing::TestWithParam<Algorithm> {
 protected:
  static void expect_near(const std::vector<float>& got, const std::vector<float>& expected) {
    ASSERT_EQ(got.size(), expected.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      EXPECT_NEAR(got[i], expected[i], 2e-5 * (1 + std::abs(expected[i]))) << "element " << i;
    }
  }

  void expect(const Floats& input, const Floats& weight, Conv2dOptions options,
              const std::vector<float>& expected) {
    options.algorithm = algorithm_for(weight);
    expect_near(convolved(input, weight, options).values(), expected);
  }

  static Algorithm algorithm_for(const Floats& weight) {
    const Dims& shape = weight.shape();
    const bool small = shape[shape.size() - 2] == 3 && shape[shape.size() - 1] == 3;
    return GetParam() == Algorithm::winograd && !small ? Algorithm::automatic : GetParam();
  }
};

TEST_P(Values, SamePaddingPutsTheOddPixelLast) {
  expect(Floats::of({1, 4}, {1, 2, 3, 4}), Floats::of({1, 2}, {1, 10}),
         {.padding = Padding::same()}, {21, 32, 43, 4});
  expect(Floats::of({4, 1}, {1, 2, 3, 4}), Floats::of({2, 1}, {1, 10}),
         {.padding = Padding::same()}, {21, 32, 43, 4});
}

TEST_P(Values, FullPaddingCountsDilation) {
  expect(Floats::of({1, 3}, {1, 2, 3}), Floats::of({1, 2}, {1, 10}),
         {.padding = Padding::full(), .dilation = 2}, {10, 20, 31, 2, 3});
}

TEST_P(Values, BordersRepeatHoweverWideThePadding) {
  const auto with = [&](Border border, const std::vector<float>& expected) {
    expect(Floats::of({1, 3}, {1, 2, 3}), Floats::filled({1, 9}, 1),
           {.padding = Padding::same(), .border = border}, expected);
  };
  with(Border::zeros, {6, 6, 6});
  with(Border::symmetric, {20, 18, 16});
  with(Border::reflect, {17, 18, 19});
  with(Border::wrap, {18, 18, 18});
  with(Border::edge, {16, 18, 20});
}

TEST_P(Values, WrappedRow) {
  expect(Floats::of({1, 9}, {1, 2, 3, 4, 5, 6, 7, 8, 9}),
         Floats::of({3, 3}, {0, 0, 0, 1, 1, 1, 0, 0, 0}), {.padding = 1, .border = Border::wrap},
         {12, 6, 9, 12, 15, 18, 21, 24, 18});
}

// The weight gradient of the sum of KernelLargerThanTheImage.
TEST_P(Values, ImageAsTheKernel) {
  std::vector<float> expected;
  for_each_index({27, 27}, [&](const Dims& at) {
    expected.push_back(
        static_cast<float>((14 - std::abs(at[0] - 13)) * (14 - std::abs(at[1] - 13))));
  });
  expect(Floats::filled({14, 14}, 1), Floats::filled({14, 14}, 1), {.padding = 13}, expected);
}

TEST_P(Values, OnePixelReflectsOntoItself) {
  expect(Floats::of({1, 1}, {5}), Floats::filled({3, 3}, 1),
         {.padding = 1, .border = Border::reflect}, {45});
}

TEST_P(Values, KernelLargerThanTheImage) {
  expect(Floats::filled({14, 14}, 1), Floats::filled({27, 27}, 1), {.padding = 13},
         std::vector<float>(196, 196));
}

TEST_P(Values, BroadcastInput) {
  const float one = 1;
  const Floats weight = Floats::filled({2, 9, 3, 3}, 2);
  Floats output({1, 2, 18, 18});
  conv2d(ConstView(&one, {1, 9, 20, 20}, {0, 0, 0, 0}), weight.view(), output.view(),
         {.algorithm = GetParam()});
  expect_near(output.values(), std::vector<float>(648, 162));
}

TEST_P(Values, EmptyBatch) {
  const Floats output =
      convolved(Floats({0, 3, 8, 8}), Floats::filled({4, 3, 3, 3}, 1), {.algorithm = GetParam()});
  EXPECT_EQ(output.shape(), (Dims{0, 4, 6, 6}));
  EXPECT_TRUE(output.is_untouched());
}

TEST_P(Values, OutputMayBeTheInput) {
  Random random(1);
  Floats image = Floats::normal({2, 9, 70, 40}, random);
  const Floats weight = Floats::filled({9, 9, 3, 3}, 0.3F);
  const Conv2dOptions options{.padding = 1, .algorithm = GetParam()};
  const std::vector<float> expected = convolved(image, weight, options).values();
  conv2d(image.view(), weight.view(), image.view(), options);
  EXPECT_TRUE(image.values() == expected);
}

TEST_P(Values, RowsGigabytesApart) {
  constexpr Index kPitch = (Index{1} << 31) + 16;
  const Sparse memory(kPitch + 16);
  float* const pixels = memory.data();
  if (pixels == nullptr) GTEST_SKIP() << "no room for 8 GiB of addresses";
  std::iota(pixels, pixels + 3, 1.0F);
  std::iota(pixels + kPitch, pixels + kPitch + 3, 10.0F);
  const Floats weight = Floats::filled({2, 2}, 1);
  Floats output({1, 2});
  conv2d(ConstView(pixels, {2, 3}, {kPitch, 1}), weight.view(), output.view(),
         {.algorithm = algorithm_for(weight)});
  expect_near(output.values(), {24, 28});
}

INSTANTIATE_TEST_SUITE_P(Conv2d, Values, kEachAlgorithm, algorithm_name);

TEST(DirectSum, MillionsOfEqualTermsDoNotDrift) {
  const float tenth = 0.1F;
  const float one = 1;
  const float bias = 1000;
  float sum = 0;
  conv2d({&tenth, {1, 4'000'000}, {0, 0}}, {&one, {1, 4'000'000}, {0, 0}}, ConstView(&bias, {1}),
         {&sum, {1, 1}}, {.algorithm = Algorithm::direct});
  EXPECT_NEAR(sum, 401'000, 4);
}

TEST(Conv2dOutput, FollowsTheInputsLayout) {
  const Layout weight(DType::float32, {4, 3, 3, 3});
  const Dims shape{2, 3, 7, 8};
  EXPECT_EQ(conv2d_output({DType::float32, shape}, weight).strides, (Dims{120, 30, 6, 1}));
  EXPECT_EQ(conv2d_output({DType::float32, shape, channels_last_strides(shape)}, weight).strides,
            (Dims{120, 1, 24, 4}));
  EXPECT_EQ(conv2d_output({DType::float32, {3, 7, 8}}, weight).shape, (Dims{4, 5, 6}));
}

}  // namespace
}  // namespace faltung::test
