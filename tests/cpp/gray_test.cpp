// Gray conversion, in every type and layout.
#include <faltung/faltung.h>
#include <gtest/gtest.h>

#include <cmath>

#include "support/errors.h"
#include "support/gray_case.h"

namespace faltung::test {
namespace {

template <class T>
std::string fault_of(GrayCase<T> test) {
  rgb_to_gray(test.image.view(), test.gray.view(), test.options);
  return test.fault();
}

template <class T>
class Gray : public testing::Test {};
using Types = testing::Types<float, double, std::uint8_t, std::uint16_t>;
TYPED_TEST_SUITE(Gray, Types, );

TYPED_TEST(Gray, RandomLayouts) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    Random random(seed);
    ASSERT_EQ(fault_of(GrayCase<TypeParam>::any(random)), "") << "seed " << seed;
  }
}

TYPED_TEST(Gray, ThreeChannelsOfFourEndWithTheirLastPixel) {
  Random random(1);
  for (const Index pixels : {64, 2113}) {
    for (const Index step : {1, -1}) {
      const Array<TypeParam> image({pixels, 3}, {4, step});
      EXPECT_EQ(
          fault_of<TypeParam>({image, Array<TypeParam>({pixels}), {.channel_axis = 1}, random}),
          "");
    }
  }
}

TEST(GrayValues, AnImagePastTheCacheMatchesItsParts) {
  constexpr Index kPixels = 2'200'003;
  std::vector<float> image(3 * kPixels);
  for (std::size_t i = 0; i < image.size(); ++i) image[i] = static_cast<float>(i % 1009);
  std::vector<float> gray(kPixels + 2, -1);
  rgb_to_gray({image.data(), {kPixels, 3}}, {gray.data() + 1, {kPixels}}, {.threads = 3});
  for (Index i = 0; i < kPixels; ++i) {
    ASSERT_NEAR(gray[i + 1],
                0.299 * image[3 * i] + 0.587 * image[3 * i + 1] + 0.114 * image[3 * i + 2], 2e-4)
        << i;
  }
  EXPECT_EQ(gray.front(), -1);
  EXPECT_EQ(gray.back(), -1);
}

template <class T>
int gray_of(T red, T green, T blue, const GrayWeights& weights = kBt601) {
  const T pixel[] = {red, green, blue};
  T gray = 0;
  rgb_to_gray({pixel, {3}}, {&gray, {}}, {.weights = weights});
  return gray;
}

TEST(GrayValues, IntegersRoundAndSaturate) {
  EXPECT_EQ(gray_of<std::uint8_t>(1, 1, 1), 1);
  EXPECT_EQ(gray_of<std::uint8_t>(255, 255, 255), 255);
  EXPECT_EQ(gray_of<std::uint16_t>(65535, 65535, 65535), 65535);
  EXPECT_EQ(gray_of<std::uint8_t>(200, 200, 200, {1e30, 1, 1}), 255);
  EXPECT_EQ(gray_of<std::uint8_t>(200, 200, 200, {-1e30, 1, 1}), 0);
  EXPECT_EQ(gray_of<std::uint16_t>(200, 200, 200, {1e30, 1, 1}), 65535);
  EXPECT_EQ(gray_of<std::uint16_t>(200, 200, 200, {-1e30, 1, 1}), 0);
}

TEST(GrayValues, OpenCvAndPillowDifferHere) {
  EXPECT_EQ(gray_of<std::uint8_t>(208, 73, 4, kOpenCv),
            (9798 * 208 + 19235 * 73 + 3735 * 4 + 16384) >> 15);
  EXPECT_EQ(gray_of<std::uint8_t>(208, 73, 4, kPillow),
            (19595 * 208 + 38470 * 73 + 7471 * 4 + 32768) >> 16);
  EXPECT_NE(gray_of<std::uint8_t>(208, 73, 4, kOpenCv), gray_of<std::uint8_t>(208, 73, 4, kPillow));
}

TEST(GrayValues, OutputMayOverlapTheImage) {
  std::vector<float> image(3000);
  std::iota(image.begin(), image.end(), 0.0F);
  rgb_to_gray({image.data(), {1000, 3}}, {image.data() + 2000, {1000}}, {.weights = {0, 1, 0}});
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(image[2000 + i], 3 * i + 1);
}

TEST(GrayErrors, NameTheCause) {
  const auto refusal = [](const Dims& image, const Dims& gray, const GrayOptions& options) {
    return message_of<ValueError>(
        [&] { rgb_to_gray(Array<float>(image).view(), Array<float>(gray).view(), options); });
  };
  EXPECT_EQ(refusal({4, 5}, {4}, {}),
            "rgb_to_gray: image (4, 5) must have 3 or 4 channels on axis -1, not 5");
  EXPECT_EQ(refusal({4, 3}, {4}, {.channel_axis = 2}),
            "rgb_to_gray: image (4, 3) has no axis 2 to hold its channels");
  EXPECT_EQ(refusal({4, 3}, {3}, {}), "rgb_to_gray: out must have shape (4,), not (3,)");
  EXPECT_TRUE(refusal({4, 3}, {4}, {.weights = {NAN, 0, 0}})
                  .starts_with("rgb_to_gray: weights must be finite"));
}

}  // namespace
}  // namespace faltung::test
