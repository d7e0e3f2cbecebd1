// What the GPU's cost model makes of real plans.
#include <faltung/plan.h>
#include <gtest/gtest.h>

#include <algorithm>

namespace faltung {
namespace {

Explanation explained(const Dims& input, const Dims& weight, const Conv2dOptions& options,
                      DType dtype = DType::float32) {
  const auto on_gpu = [](DType type, const Dims& shape) {
    return Layout(type, shape, contiguous_strides(shape), Device::cuda());
  };
  return Plan(on_gpu(dtype, input), on_gpu(DType::float32, weight), options).explain();
}

TEST(Model, PutsTensorCoresAheadOnALargeLayer) {
  const Explanation fast =
      explained({1, 128, 256, 256}, {128, 128, 32, 32}, {.precision = Precision::fast});
  const auto in_float32 = std::ranges::find_if(fast.candidates, [](const auto& each) {
    return each.detail.find("fused product") != std::string::npos;
  });
  ASSERT_NE(in_float32, fast.candidates.end());
  EXPECT_LT(fast.candidates.front().cycles, 0.85 * in_float32->cycles);
  EXPECT_LT(explained({1, 128, 256, 256}, {128, 128, 32, 32}, {}).candidates.front().cycles,
            1.25 * fast.candidates.front().cycles);
}

TEST(Model, SharesInputsUnderAHugeKernel) {
  const auto candidates = explained({2048, 2048}, {501, 401}, {}).candidates;
  const auto apart = std::ranges::find_if(candidates, [](const auto& each) {
    return each.detail.find("sharing") == std::string::npos;
  });
  EXPECT_LT(3 * candidates.front().cycles, apart->cycles);
}

TEST(Model, ChoosesByShapeAndType) {
  const auto choice = [](const Dims& input, const Dims& weight, std::int64_t groups,
                         DType dtype = DType::float32) {
    return explained(input, weight, {.padding = Padding::same(), .groups = groups}, dtype)
        .candidates.front();
  };
  EXPECT_TRUE(choice({4, 96, 90, 70}, {80, 96, 13, 11}, 1).detail.ends_with("at a time"));
  EXPECT_TRUE(choice({4, 96, 90, 70}, {96, 1, 29, 29}, 96).detail.ends_with("in one block"));
  EXPECT_TRUE(choice({4, 400, 15, 16}, {400, 1, 25, 25}, 400, DType::bfloat16)
                  .detail.ends_with("of halves"));
  EXPECT_EQ(choice({4, 96, 90, 70}, {80, 96, 1, 1}, 1).algorithm, Algorithm::direct);
}

}  // namespace
}  // namespace faltung
