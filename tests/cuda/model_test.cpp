// The GPU's cost model: its calibration, and what it says of the real plans. Prints docs/gpu.md's
// tables.
#include <gtest/gtest.h>

#include <cstdio>
#include <vector>

#include "api/describe.h"
#include "cuda/schedules/channel_fft.h"
#include "cuda/schedules/direct.h"
#include "cuda/schedules/guarded.h"
#include "cuda/schedules/plane_fft.h"
#include "cuda/schedules/ranked.h"
#include "faltung/plan.h"

namespace faltung::cuda {
namespace {

double report(const Grid& grid, const Work& work) {
  const double milliseconds = 1e3 * modelled_seconds(grid, work);
  std::printf("| %s | %.0f MB | %.2f G | %.2f ms |\n", work.name, work.bytes / 1e6,
              work.instructions / 1e9, milliseconds);
  return milliseconds;
}

Layout on_gpu(const Dims& shape) {
  return {DType::float32, shape, contiguous_strides(shape), Device::cuda()};
}

template <class Schedule>
double best_milliseconds(const Dims& input, const Dims& weight, const Conv2dOptions& options) {
  double total = 0;
  auto add = [&](auto /*kernel*/, const Grid& grid, const auto& /*args*/, const Work& work) {
    total += report(grid, work);
  };
  ranked<Schedule>(describe(on_gpu(input), on_gpu(weight), options))
      .front()
      .schedule.enqueue({}, nullptr, add);
  return total;
}

// The fastest KernelBot entry with readable source: 49 tiles of 64x64, 64-point FFTs as two radix-8
// steps, and all spectra written to memory. Its stage times are those that it reports on an A100.
TEST(Model, GivesTheMeasuredTimesOfAnUnfusedDesign) {
  constexpr double kFft = 16 * codelets::dft_instructions(8) + 4 * 49;
  constexpr double kFrequencies = 64 * 33;
  constexpr double kFilters = 128 * 128;
  constexpr double kTiles = 49 * 128;
  constexpr double kFilterSpectra = 8 * kFrequencies * kFilters;
  constexpr double kTileSpectra = 8 * kFrequencies * kTiles;
  const std::pair<Work, double> stages[] = {
      {{"filter transforms", 4 * 32 * 32 * kFilters + kFilterSpectra, kFilters * (16 + 33) * kFft},
       0.46},
      {{"input transforms", 4 * 64 * 64 * kTiles + kTileSpectra, kTiles * (32 + 33) * kFft}, 0.28},
      {{"product", kFilterSpectra + 2 * kTileSpectra, 4 * 49 * kFrequencies * kFilters}, 1.39},
      {{"inverse transforms", kTileSpectra + 4 * 225 * 225 * 128, kTiles * (32 + 33) * kFft},
       0.20}};
  for (const auto& [work, measured] : stages)
    EXPECT_NEAR(report({10000, 128}, work) / measured, 1, 0.08) << work.name;
}

TEST(Model, PutsTheLastBenchmarkWellBelowThatDesign) {
  const Layout input = on_gpu({1, 128, 256, 256});
  const Layout weight = on_gpu({128, 128, 32, 32});
  EXPECT_EQ(Plan(input, weight).explain().candidates.front().detail,
            ranked<Guarded<ChannelFft>>(describe(input, weight, {})).front().schedule.detail());
  // Like that entry, an export has no guard.
  const double total = best_milliseconds<ChannelFft>(input.shape, weight.shape, {});
  EXPECT_LE(1.5 * total, 0.46 + 0.28 + 1.39 + 0.20);
  EXPECT_LE(best_milliseconds<Guarded<ChannelFft>>(input.shape, weight.shape, {}), 2 * total);
}

TEST(Model, PrefersTheOneBlockFftForALargeDepthwiseKernel) {
  const Conv2dOptions options{.padding = 15, .groups = 128};
  const double fft =
      best_milliseconds<Guarded<PlaneFft>>({8, 128, 56, 56}, {128, 1, 31, 31}, options);
  EXPECT_LT(fft, best_milliseconds<Direct>({8, 128, 56, 56}, {128, 1, 31, 31}, options));
}

TEST(Model, ChoosesByShape) {
  const auto choice = [](const Dims& input, const Dims& weight, Index groups) {
    return Plan(on_gpu(input), on_gpu(weight), {.padding = Padding::same(), .groups = groups})
        .explain()
        .candidates.front();
  };
  EXPECT_TRUE(choice({4, 96, 90, 70}, {80, 96, 13, 11}, 1).detail.ends_with("at a time"));
  EXPECT_TRUE(choice({4, 96, 90, 70}, {96, 1, 29, 29}, 96).detail.ends_with("in one block"));
  EXPECT_EQ(choice({4, 96, 90, 70}, {80, 96, 1, 1}, 1).algorithm, Algorithm::direct);
}

}  // namespace
}  // namespace faltung::cuda
