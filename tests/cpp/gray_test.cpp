// Gray conversion, in every type and layout.
#include <faltung/faltung.h>
#include <gtest/gtest.h>

#include <cmath>

#include "support/array.h"
#include "support/errors.h"

namespace faltung::test {
namespace {

template <class T>
T random_pixel(Random& random) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(random.between(0, std::numeric_limits<T>::max()));
  } else {
    return static_cast<T>(random.normal());
  }
}

Dims with_axis(const Dims& dims, int position, Index value) {
  Dims result;
  for (int axis = 0; axis <= dims.size(); ++axis) {
    if (axis == position) result.push_back(value);
    if (axis < dims.size()) result.push_back(dims[axis]);
  }
  return result;
}

template <class T>
testing::AssertionResult converts(const Dims& pixels, Array<T> image, Array<T> gray,
                                  const GrayOptions& options, Random& random) {
  for_each_index(image.shape(), [&](const Dims& at) { image[at] = random_pixel<T>(random); });
  rgb_to_gray(image.view(), gray.view(), options);
  Index wrong = 0;
  for_each_index(pixels, [&](const Dims& at) {
    const auto channel = [&](Index index) -> double {
      return image[with_axis(at, options.channel_axis,
                             options.order == ChannelOrder::rgb ? index : 2 - index)];
    };
    const GrayWeights& weights = options.weights;
    double truth =
        weights.red * channel(0) + weights.green * channel(1) + weights.blue * channel(2);
    double tolerance = 16 * std::numeric_limits<T>::epsilon();
    if constexpr (std::is_integral_v<T>) {
      truth = std::clamp<double>(truth, 0, std::numeric_limits<T>::max());
      tolerance = 0.5 + (sizeof(T) == 1 ? 1e-4 : 1e-9);
    }
    wrong += std::abs(gray[at] - truth) <= tolerance ? 0 : 1;
  });
  if (wrong > 0) return testing::AssertionFailure() << wrong << " pixels are wrong";
  return testing::AssertionResult(gray.gaps_are_intact());
}

template <class T>
class Gray : public testing::Test {};
using Types = testing::Types<float, double, std::uint8_t, std::uint16_t>;
TYPED_TEST_SUITE(Gray, Types, );

TYPED_TEST(Gray, RandomLayouts) {
  constexpr GrayWeights kWeights[] = {kBt601, kBt709, kKernelBot, kOpenCv, {1.5, -0.75, 0.4}};
  for (unsigned seed = 0; seed < 300; ++seed) {
    Random random(seed);
    Dims pixels;
    const Index rank = random.between(0, 3);
    for (Index axis = 0; axis < rank; ++axis)
      pixels.push_back(random.between(1, axis + 1 == rank ? 150 : 5));
    const GrayOptions options{
        .weights = kWeights[random.between(0, 4)],
        .order = random.one_in(2) ? ChannelOrder::rgb : ChannelOrder::bgr,
        .channel_axis = static_cast<int>(random.one_in(2) ? rank : random.between(0, rank))};
    const Dims shape = with_axis(pixels, options.channel_axis, random.between(3, 4));
    ASSERT_TRUE(converts<TypeParam>(pixels, {shape, random_strides(shape, random)},
                                    {pixels, random_strides(pixels, random)}, options, random))
        << "seed " << seed << ", shape " << to_string(shape);
  }
}

TYPED_TEST(Gray, ThreeChannelsOfFourEndWithTheirLastPixel) {
  Random random(1);
  EXPECT_TRUE(converts<TypeParam>({64}, {{64, 3}, {4, 1}}, Array<TypeParam>({64}),
                                  {.channel_axis = 1}, random));
  EXPECT_TRUE(converts<TypeParam>({64}, {{64, 3}, {4, -1}}, Array<TypeParam>({64}),
                                  {.channel_axis = 1}, random));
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
