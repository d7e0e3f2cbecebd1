// Each algorithm against the direct sum, on hostile values; and the planner on hostile shapes.
#include <fuzzer/FuzzedDataProvider.h>

#include <bit>

#include "support.h"
#include "support/ranks.h"

namespace faltung::fuzz {
namespace {

using test::Case;
using test::Index;

constexpr Index kMostTerms = 400'000;

Conv2dOptions draw_options(FuzzedDataProvider& bytes) {
  return {
      .border = static_cast<Border>(bytes.ConsumeIntegralInRange(0, 4)),
      .algorithm = static_cast<Algorithm>(bytes.ConsumeIntegralInRange(0, 4)),
      .precision = bytes.ConsumeIntegralInRange(0, 7) == 7 ? Precision::high : Precision::automatic,
      .threads = 1,
      .max_workspace = std::size_t{1} << (30 - bytes.ConsumeIntegralInRange(0, 20))};
}

// `draw(least, most)` gives each size.
template <class Draw>
Case draw_case(FuzzedDataProvider& bytes, const Draw& draw) {
  Conv2dOptions options = draw_options(bytes);
  options.groups = draw(1, 12);
  options.stride = {draw(1, 3), draw(1, 3)};
  options.dilation = {draw(1, 3), draw(1, 3)};
  options.padding = Padding::sides(draw(0, 20), draw(0, 20), draw(0, 20), draw(0, 20));
  const Index channels = draw(1, 12);
  const auto times_groups = [&](Index count) {
    return count < (Index{1} << 60) / options.groups ? count * options.groups : count;
  };
  return {{draw(1, 3), times_groups(channels), draw(1, 120), draw(1, 120)},
          {times_groups(draw(1, 12)), channels, draw(1, 30), draw(1, 30)},
          options};
}

template <class T>
void compare(FuzzedDataProvider& bytes) {
  // Mostly the least, so that a few axes can be long.
  Case shape = draw_case(bytes, [&](Index least, Index most) {
    const auto value = bytes.ConsumeIntegralInRange<Index>(most < 20 ? -2 * most : least, most);
    return std::max(least, value);
  });
  shape = test::suited(shape, shape.options.algorithm);
  refused_or([&] {
    const Layout output =
        conv2d_output({dtype_of<T>(), shape.input}, {dtype_of<T>(), shape.weight}, shape.options);
    const Index terms =
        element_count(output.shape) * (8 + element_count(shape.weight) / shape.weight[0]);
    if (terms + 8 * element_count(shape.input) > kMostTerms) return;
    test::Random random(bytes.ConsumeIntegral<std::uint16_t>());
    test::Hostile<T> data(shape, random);
    // The rest of the bytes are values of any bits, and their places.
    while (bytes.remaining_bytes() > 0) {
      test::Array<T>& array =
          bytes.ConsumeIntegralInRange(0, 7) == 7 && !shape.separable ? data.weight : data.input;
      Dims at = array.shape();
      for (int axis = 0; axis < 4; ++axis)
        at[axis] = bytes.ConsumeIntegralInRange<Index>(0, at[axis] - 1);
      array[at] = std::bit_cast<T>(
          bytes
              .ConsumeIntegral<std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>());
    }
    data.run(shape.options);
    const std::string fault = data.broken_promise();
    require(fault.empty(), std::string(to_string(shape.options.algorithm)) + ", " +
                               shape.describe() + ": " + fault);
  });
}

// Signals, volumes and transposed problems.
void compare_ranked(FuzzedDataProvider& bytes) {
  test::Random random(bytes.ConsumeIntegral<std::uint16_t>());
  const int rank = bytes.PickValueInArray({3, 3, 1, 2});
  test::RankedCase shape = test::random_ranked_case(rank, rank == 2 || random.one_in(4), random);
  const Conv2dOptions choices = draw_options(bytes);
  shape.options.algorithm = static_cast<Algorithm>(static_cast<int>(choices.algorithm) % 3);
  shape.options.precision = choices.precision;
  shape.options.max_workspace = choices.max_workspace;
  shape.options.threads = 1;
  if (element_count(shape.output()) * (8 + element_count(shape.weight) / shape.output()[1]) >
      kMostTerms)
    return;
  test::Ranked<float> data(shape, random);
  while (bytes.remaining_bytes() > 0) {
    Dims at = shape.input;
    for (int axis = 0; axis < at.size(); ++axis)
      at[axis] = bytes.ConsumeIntegralInRange<Index>(0, at[axis] - 1);
    data.input[at] = std::bit_cast<float>(bytes.ConsumeIntegral<std::uint32_t>());
  }
  refused_or([&] {
    conv(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(),
         shape.options);
    const std::string fault = data.broken_promise();
    require(fault.empty(), shape.describe() + ": " + fault);
  });
}

void plan(FuzzedDataProvider& bytes) {
  const auto draw = [&](Index least, Index most) {
    const int choice = bytes.ConsumeIntegralInRange(0, 255);
    return choice < 200 ? least + choice % most : (Index{1} << (choice - 200) % 40) + choice % 2;
  };
  Case shape = draw_case(bytes, draw);
  if (bytes.ConsumeBool()) {
    shape.input.push_back(draw(1, 120));
    shape.weight.push_back(draw(1, 30));
    Padding& padding = shape.options.padding;
    for (PerAxis* each :
         {&shape.options.stride, &shape.options.dilation, &padding.before, &padding.after})
      *each = {each->height, each->width, draw(1, 3)};
  }
  refused_or([&] {
    const Plan plan({DType::float32, shape.input}, {DType::float32, shape.weight}, shape.options);
    require(plan.workspace_bytes() <= shape.options.max_workspace,
            shape.describe() + ": the workspace is over its bound");
  });
}

}  // namespace
}  // namespace faltung::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider bytes(data, size);
  const int kind = bytes.ConsumeIntegralInRange(0, 4);
  if (kind == 4) {
    faltung::fuzz::compare_ranked(bytes);
  } else if (kind == 3) {
    faltung::fuzz::plan(bytes);
  } else {
    kind == 2 ? faltung::fuzz::compare<double>(bytes) : faltung::fuzz::compare<float>(bytes);
  }
  return 0;
}
