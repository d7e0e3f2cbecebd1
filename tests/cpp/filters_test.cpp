// Factors, missing values, template matching and deconvolution, against sums in long double.
#include <faltung/faltung.h>
#include <faltung/geometry.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

namespace faltung {
namespace {

using Index = std::int64_t;
using Values = std::vector<long double>;

// Of (rows, columns, channels). A tap of zero is no term.
Values correlated(const Values& from, const Dims& shape, int axis, const std::vector<double>& taps,
                  Index centre, Border border) {
  const Index step = axis == 0 ? shape[1] * shape[2] : shape[2];
  Values sums(from.size());
  for (Index at = 0; at < std::ssize(from); ++at) {
    const Index place = at / step % shape[axis];
    for (Index tap = 0; tap < std::ssize(taps); ++tap) {
      const Index source = border_source(place + tap - centre, shape[axis], border);
      if (source >= 0 && taps[tap] != 0) sums[at] += taps[tap] * from[at + (source - place) * step];
    }
  }
  return sums;
}

template <class T>
class Factors : public testing::Test {};
using Reals = testing::Types<float, double>;
TYPED_TEST_SUITE(Factors, Reals);

TYPED_TEST(Factors, KeepThePromiseForAnyThreadCount) {
  using T = TypeParam;
  for (unsigned seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const auto pick = [&](Index least, Index most) {
      return std::uniform_int_distribution<Index>(least, most)(random);
    };
    const Index channels = std::array{1, 1, 3, 4, 10, 35}[seed % 6];
    const Dims shape{pick(1, channels > 4 ? 12 : 90), pick(128, 128 + 300 / channels), channels};
    std::vector<T> image(element_count(shape));
    for (T& value : image)
      value = pick(0, 2) == 0 ? 0 : std::ldexp(T(pick(-99, 99)), pick(-20, 20));
    image[pick(0, std::ssize(image) - 1)] = seed % 4 == 0 ? NAN : 1e30F;
    const ConvolveOptions options{
        .axes = {0, 1}, .border = static_cast<Border>(seed % 5), .flip = false};
    Values truth(image.begin(), image.end());
    Values sizes = truth;
    for (long double& size : sizes) size = std::abs(size);
    std::vector<double> taps[2];
    std::vector<ConstView> factors;
    for (const int axis : {0, 1}) {
      const bool flat = pick(0, 1) == 0;
      std::vector<double>& own = taps[axis];
      own.assign(pick(0, 2) == 0 ? pick(1, 9) : pick(10, flat ? 130 : 40), -0.3);
      for (double& tap : own) tap = flat ? tap : static_cast<double>(pick(-2, 9)) / 7;
      factors.emplace_back(own.data(), Dims{std::ssize(own)});
      truth = correlated(truth, shape, axis, own, std::ssize(own) / 2, options.border);
      std::vector<double> magnitudes = own;
      for (double& tap : magnitudes) tap = std::abs(tap);
      sizes = correlated(sizes, shape, axis, magnitudes, std::ssize(own) / 2, options.border);
    }
    const auto with = [&](int threads) {
      std::vector<T> sums(image.size());
      ConvolveOptions own = options;
      own.threads = threads;
      convolve({image.data(), shape}, factors, {sums.data(), shape}, own);
      return sums;
    };
    const std::vector<T> sums = with(1);
    ASSERT_EQ(std::memcmp(sums.data(), with(5).data(), sums.size() * sizeof(T)), 0) << seed;
    for (std::size_t at = 0; at < sums.size(); ++at) {
      ASSERT_EQ(std::isnan(sums[at]), std::isnan(truth[at])) << seed << ", " << at;
      ASSERT_FALSE(std::abs(sums[at] - truth[at]) > (sizeof(T) == 4 ? 1e-4 : 1e-10) * sizes[at])
          << seed << ", " << at;
    }
  }
}

TEST(Boxes, OfHugeValuesDoNotOverflow) {
  const Dims shape{70, 200};
  const std::vector<float> image(element_count(shape), -3e38F);
  const std::vector<double> box(60, 1.0 / 60);
  const ConstView factors[] = {{box.data(), {60}}, {box.data(), {60}}};
  std::vector<float> means(image.size());
  convolve({image.data(), shape}, factors, {means.data(), shape});
  for (const float mean : means) ASSERT_NEAR(mean / -3e38F, 1, 1e-5);
}

TEST(InTurn, StoresEachPassAndMayWorkInPlace) {
  const Dims shape{50, 70, 3};
  std::vector<std::uint8_t> image(element_count(shape));
  std::mt19937 random(1);
  for (std::uint8_t& value : image) value = static_cast<std::uint8_t>(random());
  const std::vector<double> taps{0.25, -0.5, 1.125};
  const ConstView factors[] = {{taps.data(), {3}}, {taps.data(), {3}}};
  for (const int first : {0, 1}) {
    Values truth(image.begin(), image.end());
    for (const int axis : {first, 1 - first}) {
      truth = correlated(truth, shape, axis, taps, 1, Border::reflect);
      for (long double& value : truth) value = static_cast<std::uint8_t>(static_cast<int>(value));
    }
    const View view(image.data(), shape);
    convolve_in_turn(view, factors, view,
                     {.axes = {first, 1 - first}, .flip = false, .rounding = Rounding::truncate});
    ASSERT_EQ(Values(image.begin(), image.end()), truth);
  }
}

TEST(Missing, AMaskIsIgnoredForEachOfSeveralKernels) {
  const std::uint8_t counts[] = {4, 200, 8, 200, 200, 200, 2};
  const std::uint8_t mask[] = {0, 1, 0, 1, 1, 1, 0};
  const double kernels[] = {1, 1, 1, 0, 2, 2};
  std::vector<double> sums(14);
  convolve({counts, {1, 7}}, {kernels, {2, 3}}, {sums.data(), {2, 7}},
           {.axes = {1},
            .fill = NAN,
            .flip = false,
            .bias = 1,
            .missing = Missing::ignore,
            .mask = ConstView(mask, {1, 7})});
  std::ranges::replace_if(
      sums, [](double sum) { return std::isnan(sum); }, 0);
  EXPECT_EQ(sums, (std::vector<double>{13, 19, 25, 25, 0, 7, 7, 17, 33, 33, 0, 0, 9, 9}));
}

TEST(Match, ScoresASignal) {
  const std::int16_t signal[] = {7, 7, 7, 1, 2, 4, 2, 1};
  const float pattern[] = {10, 20, 40};
  double scores[6];
  match_template({signal, {8}}, {pattern, {3}}, {scores, {6}});
  EXPECT_EQ(scores[0], 0);
  EXPECT_NEAR(scores[3], 1, 1e-14);
  EXPECT_NEAR(scores[5], -13.0 / 14, 1e-14);
  EXPECT_THROW(match_template({pattern, {3}}, {signal, {8}}, {scores, {6}}), ValueError);
}

TEST(Deconvolve, FindsAPointAgainInPlace) {
  const double psf[] = {0.1, 0.5, 0.3, 0.1};
  std::vector<float> signal(20, 0);
  for (int tap = 0; tap < 4; ++tap) signal[8 + tap] = static_cast<float>(100 * psf[tap]);
  int reports = 0;
  const View view(signal.data(), {20});
  deconvolve(view, {psf, {4}}, view, {.iterations = 2000, .after_iteration = [&](int done) {
                                        EXPECT_EQ(done, ++reports);
                                      }});
  EXPECT_EQ(reports, 2000);
  for (int at = 0; at < 20; ++at) EXPECT_NEAR(signal[at], at == 10 ? 100 : 0, 0.5) << at;
}

}  // namespace
}  // namespace faltung
