// Plans that own plans, against sums in long double that are written out here.
#include <faltung/faltung.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <random>
#include <vector>

namespace faltung {
namespace {

using Index = std::int64_t;

template <class T>
std::vector<T> drawn(Index count, double least, double most, unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> draw(least, most);
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(draw(random));
  return values;
}

TEST(Compositions, TurnALongColumn) {
  for (const Index taps : {300, 5000}) {
    const Index length = 1'200'000;
    const std::vector<float> signal = drawn<float>(length, -1, 1, 1);
    const std::vector<float> kernel = drawn<float>(taps, -1, 1, 2);
    const Explanation plan =
        explain(Layout(DType::float32, {length, 1}), ConstView(kernel.data(), {taps, 1}),
                {.padding = Padding::full()});
    EXPECT_TRUE(plan.candidates[0].detail.starts_with("columns as rows, along a signal"))
        << to_string(plan);

    std::vector<float> sums(length + taps - 1);
    convolve({signal.data(), {length}}, {kernel.data(), {taps}}, {sums.data(), {std::ssize(sums)}},
             {.mode = Mode::full, .border = Border::wrap});
    for (Index at = 0; at < std::ssize(sums); at += at < 9 || at > length + taps - 9 ? 1 : 499) {
      long double truth = 0;
      for (Index tap = 0; tap < taps; ++tap)
        truth += static_cast<long double>(kernel[tap]) * signal[(at - tap + length) % length];
      ASSERT_NEAR(sums[at], static_cast<double>(truth), 5e-6 * std::sqrt(taps)) << at;
    }
  }
}

TEST(Compositions, Transpose) {
  std::mt19937 random(3);
  const auto pick = [&](Index least, Index most) {
    return std::uniform_int_distribution<Index>(least, most)(random);
  };
  for (unsigned seed = 0; seed < 150; ++seed) {
    const Index groups = pick(1, 3);
    const Index ins = pick(1, 3);
    const Index outs = pick(1, 3);
    const Pair size(pick(3, 9), pick(3, 20));
    const Pair taps(pick(1, 7), pick(1, 7));
    const Conv2dOptions options{.stride = {pick(1, 4), pick(1, 4)},
                                .padding = {pick(0, 1), pick(0, 1)},
                                .dilation = {pick(1, 3), pick(1, 3)},
                                .groups = groups,
                                .transposed = true,
                                .output_padding = {pick(0, 2), pick(0, 2)}};
    const Dims shape{groups * ins, size.height, size.width};
    const Dims filters{groups * ins, outs, taps.height, taps.width};
    const std::vector<double> input = drawn<double>(element_count(shape), -1, 1, seed);
    const std::vector<double> weight = drawn<double>(element_count(filters), -1, 1, seed + 1);
    const std::vector<double> bias = drawn<double>(groups * outs, -1, 1, seed + 2);
    const Layout layout =
        conv2d_output({DType::float64, shape}, {DType::float64, filters}, options);
    const Index rows = layout.shape[1];
    const Index cols = layout.shape[2];
    ASSERT_EQ(rows, (size.height - 1) * options.stride.height + 1 + options.output_padding.height +
                        (taps.height - 1) * options.dilation.height -
                        2 * options.padding.before.height);
    std::vector<double> output(element_count(layout.shape), NAN);
    conv_transpose({input.data(), shape}, {weight.data(), filters},
                   ConstView(bias.data(), {groups * outs}), {output.data(), layout.shape}, options);

    std::vector<long double> truth(output.size());
    for (Index at = 0; at < std::ssize(input); ++at) {
      const Index channel = at / size.width / size.height;
      for (Index tap = 0; tap < outs * taps.height * taps.width; ++tap) {
        const Index row = at / size.width % size.height * options.stride.height +
                          tap / taps.width % taps.height * options.dilation.height -
                          options.padding.before.height;
        const Index col = at % size.width * options.stride.width +
                          tap % taps.width * options.dilation.width - options.padding.before.width;
        if (row < 0 || row >= rows || col < 0 || col >= cols) continue;
        const Index out = channel / ins * outs + tap / taps.width / taps.height;
        truth[(out * rows + row) * cols + col] +=
            static_cast<long double>(input[at]) *
            weight[channel * outs * taps.height * taps.width + tap];
      }
    }
    for (Index at = 0; at < std::ssize(output); ++at)
      ASSERT_NEAR(output[at], static_cast<double>(truth[at] + bias[at / rows / cols]), 1e-13)
          << seed;
  }
}

TEST(Compositions, FilterAnImageOfBytesInPlace) {
  const Dims shape{301, 517, 3};
  const std::vector<std::uint8_t> image = drawn<std::uint8_t>(element_count(shape), 0, 256, 4);
  for (const Index side : {3, 21}) {
    const std::vector<double> kernel = drawn<double>(side * side, -2.0 / side, 2.0 / side, 5);
    std::vector<std::uint8_t> result(image.size());
    std::vector<std::uint8_t> again(image.size());
    ConvolveOptions options{.axes = {0, 1}, .fill = 200, .flip = false, .threads = 1, .bias = 99};
    convolve({image.data(), shape}, {kernel.data(), {side, side}}, {result.data(), shape}, options);
    options.threads = 3;
    convolve({image.data(), shape}, {kernel.data(), {side, side}}, {again.data(), shape}, options);
    EXPECT_EQ(result, again);
    for (Index at = 0; at < std::ssize(image); at += side == 3 ? 1 : 31) {
      double truth = 99;
      for (Index tap = 0; tap < side * side; ++tap) {
        const Index row = at / 3 / shape[1] + tap / side - side / 2;
        const Index col = at / 3 % shape[1] + tap % side - side / 2;
        const bool inside = row >= 0 && row < shape[0] && col >= 0 && col < shape[1];
        truth += kernel[tap] * (inside ? image[(row * shape[1] + col) * 3 + at % 3] : 200);
      }
      ASSERT_NEAR(result[at], std::clamp(truth, 0.0, 255.0), 0.501) << at;
    }
  }
}

TEST(Compositions, APlanForOtherTypesKeepsToItsWorkspace) {
  const Dims shape{2, 4, 90, 110};
  const std::vector<std::int16_t> input = drawn<std::int16_t>(element_count(shape), -99, 99, 6);
  const std::vector<float> wide(input.begin(), input.end());
  const std::vector<float> weight = drawn<float>(Index{6} * 2 * 5 * 5, -1, 1, 7);
  const ConstView filters(weight.data(), {6, 2, 5, 5});
  const Conv2dOptions options{.stride = {2, 1}, .padding = 3, .groups = 2, .max_workspace = 60'000};
  const Plan plan({DType::int16, shape}, filters, options);
  ASSERT_LE(plan.workspace_bytes(), options.max_workspace);
  std::vector<std::byte> workspace(plan.workspace_bytes());
  const Dims outputs{2, 6, 46, 112};
  std::vector<float> sums(element_count(outputs));
  plan.run({input.data(), shape}, filters, {sums.data(), outputs}, {.workspace = workspace});
  for (Index at = 0; at < std::ssize(sums); ++at) {
    const Index out = at / 112 / 46 % 6;
    double truth = 0;
    for (Index tap = 0; tap < 50; ++tap) {
      const Index row = at / 112 % 46 * 2 + tap / 5 % 5 - 3;
      const Index col = at % 112 + tap % 5 - 3;
      const Index plane = at / 112 / 46 / 6 * 4 + out / 3 * 2 + tap / 25;
      if (row >= 0 && row < 90 && col >= 0 && col < 110)
        truth += double{weight[out * 50 + tap]} * wide[(plane * 90 + row) * 110 + col];
    }
    ASSERT_NEAR(sums[at], truth, 1e-3) << at;
  }
}

template <class Narrow>
void expect_nearest_even() {
  const auto value_of = [](unsigned bits) {
    return static_cast<double>(std::bit_cast<Narrow>(static_cast<std::uint16_t>(bits)));
  };
  const auto bits_of = [](double value) { return std::bit_cast<std::uint16_t>(Narrow(value)); };
  for (unsigned bits = 0; std::isfinite(value_of(bits + 1)); ++bits) {
    const double middle = (value_of(bits) + value_of(bits + 1)) / 2;
    ASSERT_EQ(bits_of(-value_of(bits)), bits | 0x8000);
    ASSERT_EQ(bits_of(middle), bits + bits % 2);
    ASSERT_EQ(bits_of(std::nextafter(middle, 0)), bits);
    ASSERT_EQ(bits_of(std::nextafter(middle, HUGE_VAL)), bits + 1);
  }
  EXPECT_EQ(static_cast<double>(Narrow(1e300)), HUGE_VAL);
  EXPECT_TRUE(std::isnan(static_cast<double>(Narrow(double{NAN}))));
}

TEST(Halves, AreRoundedOnce) {
  EXPECT_EQ(static_cast<double>(std::bit_cast<Float16>(std::uint16_t{1})), 0x1p-24);
  EXPECT_EQ(static_cast<double>(std::bit_cast<Float16>(std::uint16_t{0x7BFF})), 65504);
  expect_nearest_even<Float16>();
  expect_nearest_even<BFloat16>();
}

}  // namespace
}  // namespace faltung
