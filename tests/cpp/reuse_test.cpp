// Filter and ResultCache.
#include <cmath>
#include <thread>

#include "support/algorithms.h"
#include "support/cases.h"
#include "support/errors.h"

namespace faltung::test {
namespace {

using Floats = Array<float>;

class Filters : public testing::TestWithParam<Algorithm> {};

TEST_P(Filters, GiveTheBitsOfConv2dFromTheirOwnCopy) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Random random(seed);
    Case shape = random_case(random, GetParam());
    shape.framed = random.one_in(3);
    Data<float> data(shape, random);
    conv2d(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(),
           shape.options);
    const std::vector<float> expected = data.output.values();
    const Filter filter(data.weight.view(), data.bias_view(), shape.options);
    std::ranges::fill(data.weight.memory(), NAN);
    if (data.bias) std::ranges::fill(data.bias->memory(), NAN);
    EXPECT_EQ(filter.output(data.input.view()).shape, shape.output());
    for (int repeat = 0; repeat < 2; ++repeat) {
      std::ranges::fill(data.output.memory(), NAN);
      filter(data.input.view(), data.output.view());
      ASSERT_TRUE(data.output.values() == expected) << "seed " << seed << ": " << shape.describe();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Conv2d, Filters, kEachAlgorithm, algorithm_name);

TEST(Filter, ServesManyShapesFromManyThreads) {
  Random random(1);
  const Floats weight = Floats::normal({11, 12}, random);
  const Conv2dOptions options{.padding = Padding::same(), .algorithm = Algorithm::fft};
  const Filter filter(weight.view(), options);
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (unsigned seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      Random own(seed);
      for (int repeat = 0; repeat < 60; ++repeat) {
        const Floats input = Floats::normal({own.between(20, 32), 40}, own);
        Floats output(input.shape());
        filter(input.view(), output.view());
        EXPECT_TRUE(output.values() == convolved(input, weight, options).values());
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(Filter, RefusesBadArgumentsAtOnce) {
  const Floats weight = Floats::filled({4, 1, 3, 3}, 1);
  EXPECT_EQ(message_of<ValueError>([&] { Filter(weight.view(), Conv2dOptions{.groups = 3}); }),
            "conv2d: weight (4, 1, 3, 3) has 4 output channels, which groups=3 does not divide");
  EXPECT_EQ(message_of<ValueError>([&] { Filter(weight.view(), Floats({3}).view()); }),
            "conv2d: bias must have shape (4,), not (3,)");
  EXPECT_EQ(message_of<ValueError>([&] { Filter(Floats({3}).view(), Conv2dOptions{.rank = 2}); }),
            "conv2d: weight must have shape (K, C/groups, kh, kw) or (kh, kw), not (3,)");
}

class Cache : public testing::Test {
 protected:
  // Returns whether it was a hit.
  bool call(const Conv2dOptions& options = {}) {
    const std::int64_t hits = cache.hits();
    std::ranges::fill(data.output.memory(), NAN);
    cache.conv2d(data.input.view(), data.weight.view(), bias.view(), data.output.view(), options);
    Floats expected = data.output;
    conv2d(data.input.view(), data.weight.view(), bias.view(), expected.view(), options);
    EXPECT_TRUE(data.output.values() == expected.values());
    return cache.hits() > hits;
  }

  Random random{4};
  Data<float> data{{{2, 3, 7, 9}, {4, 3, 2, 3}}, random};
  Floats bias = Floats::normal({4}, random);
  ResultCache cache;
};

TEST_F(Cache, MissesAfterAnyOneElementChanges) {
  EXPECT_FALSE(call());
  for (Floats* array : {&data.input, &data.weight, &bias}) {
    for_each_index(array->shape(), [&](const Dims& at) {
      const float old = (*array)[at];
      (*array)[at] = std::nextafter(old, 9.0F);
      EXPECT_FALSE(call());
      (*array)[at] = old;
      EXPECT_TRUE(call());
    });
  }
  EXPECT_EQ(cache.misses(), cache.hits() + 1);
}

TEST_F(Cache, TellsOptionsAndAMissingBiasApart) {
  call();
  EXPECT_FALSE(call({.algorithm = Algorithm::fft}));
  EXPECT_FALSE(call({.precision = Precision::high}));
  EXPECT_TRUE(call({.threads = 3}));
  cache.conv2d(data.input.view(), data.weight.view(), data.output.view());
  EXPECT_EQ(cache.hits(), 1);
}

TEST_F(Cache, DropsTheLeastRecentToStayWithinItsLimit) {
  call();
  const std::size_t each = cache.bytes();
  cache = ResultCache(2 * each + 1);
  const auto with = [&](float value) {
    bias[{0}] = value;
    return call();
  };
  EXPECT_EQ((std::vector{with(1), with(2), with(1), with(3), with(1), with(2)}),
            (std::vector{false, false, true, false, true, false}));
  EXPECT_EQ(cache.bytes(), 2 * each);
  cache.clear();
  EXPECT_FALSE(with(2));
  cache = ResultCache(each - 1);
  EXPECT_FALSE(call() || call());
  EXPECT_EQ(cache.bytes(), 0U);
}

TEST_F(Cache, RemembersTheInputThatAnOutputOverwrote) {
  const Floats original = Floats::normal({9, 9}, random);
  const Floats weight = Floats::normal({3, 3}, random);
  const Floats once = convolved(original, weight, {.padding = 1});
  Floats image = original;
  for (int pass = 0; pass < 2; ++pass)
    cache.conv2d(image.view(), weight.view(), image.view(), {.padding = 1});
  EXPECT_TRUE(image.values() == convolved(once, weight, {.padding = 1}).values());
  cache.conv2d(original.view(), weight.view(), image.view(), {.padding = 1});
  EXPECT_TRUE(image.values() == once.values());
  EXPECT_EQ(cache.hits(), 1);
}

}  // namespace
}  // namespace faltung::test
