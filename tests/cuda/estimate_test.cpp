// A search for the worst error of each transform, beside the estimate that the guard rests on.
#include <gtest/gtest.h>

#include <cstdio>

#include "api/describe.h"
#include "cuda/algorithms/launch.h"
#include "cuda/schedules/channel_fft.h"
#include "cuda/schedules/guarded.h"
#include "cuda/schedules/plane_fft.h"
#include "device_support.h"
#include "support/patterns.h"

namespace faltung::test {
namespace {

// Runs all but the mending, and keeps its arguments, which lead to the estimates.
struct WithoutMending {
  template <class Args>
  void operator()(void (*kernel)(Args), const cuda::Grid& grid, const Args& args,
                  const cuda::Work& work) {
    if constexpr (std::is_same_v<Args, cuda::MendArgs>) {
      mending.push_back(args);
    } else {
      cuda::Launcher{test_stream()}(kernel, grid, args, work);
    }
  }

  std::vector<cuda::MendArgs> mending;
};

template <class Fft, class T>
double worst_share(const cuda::Guarded<Fft>& schedule, const DeviceData<T>& data,
                   const std::vector<long double>& truth) {
  const DeviceMemory workspace(schedule.workspace_bytes());
  WithoutMending launch;
  schedule.enqueue(
      {as_tensor<const void>(data.input.view()), as_tensor<const void>(data.weight.view()), nullptr,
       0, as_tensor(data.output.view())},
      workspace.bytes().data(), launch);
  const cuda::MendArgs& mending = launch.mending.at(0);
  const cuda::Guard& guard = mending.guard;
  std::vector<double> least(guard.channels * guard.tiles);
  require_success(cudaMemcpyAsync(least.data(), guard.least, least.size() * sizeof(double),
                                  cudaMemcpyDeviceToHost, test_stream()));
  data.output.download();
  double worst = 0;
  auto right = truth.begin();
  for_each_index(data.host.output.shape(), [&](const Dims& at) {
    const double estimate =
        least[at[1] * guard.tiles + mending.judged.index_of(at[0], at[2], at[3])] /
        guard.over_tolerance;
    const auto error = static_cast<double>(std::abs(data.host.output[at] - *right++));
    if (error > 0) worst = std::max(worst, error / estimate);
  });
  return worst;
}

Case searched_case(unsigned seed, Index most_channels, Random& random) {
  const Index channels = seed % 3 == 0 ? random.between(2, most_channels) : 1;
  const Index most = channels > 8 ? 5 : (seed % 2 == 0 ? 40 : 9);
  const Index rows = random.between(1, most);
  const Index cols = random.between(1, most);
  return {
      {1, channels, channels > 8 ? 12 : rows + random.between(0, 150), random.between(cols, 64)},
      {1, channels, rows, cols},
      {}};
}

Case case_in_pieces(unsigned seed, Index most_channels, Random& random) {
  const Index channels = seed % 3 == 0 ? random.between(1, most_channels) : 1;
  const Index rows = random.between(1, seed % 2 == 0 ? 300 / channels : 9);
  const Index cols = random.between(33, seed % 2 == 0 ? 130 : 600);
  return {{1, channels, rows + random.between(0, 15), cols + random.between(0, 31)},
          {1, channels, rows, cols},
          {}};
}

template <class Fft, class Wanted>
void search(const char* name, unsigned seeds, Index most_channels, const Wanted& wanted,
            Case (*draw)(unsigned, Index, Random&) = searched_case) {
  using T = typename Fft::Real;
  double worst = 0;
  std::string where;
  for (unsigned seed = 0; seed < seeds * thoroughness(); ++seed) {
    Random random(seed);
    const Case shape = draw(seed, most_channels, random);
    Hostile<T> host(shape, random);
    const std::string patterns = paint_patterns(host.input, host.weight, random);
    const DeviceData<T> data(host);
    auto choices = cuda::Guarded<Fft>::choices(describe(data.input.view(), data.weight.view(), {}));
    std::erase_if(choices, [&](const auto& each) { return !wanted(each.fft()); });
    if (choices.empty()) continue;
    const auto& schedule = choices[random.between(0, std::ssize(choices) - 1)];
    const double share =
        worst_share(schedule, data,
                    wide_sums(shape, dtype_of<T>(), host.input.template values<double>(),
                              host.weight.template values<double>()));
    if (share <= worst) continue;
    worst = share;
    where = "seed " + std::to_string(seed) + ", " + patterns + ", " + shape.describe() + ", " +
            schedule.detail();
  }
  std::printf("%s: the largest error is %.2f of its estimate: %s\n", name, worst, where.c_str());
  EXPECT_LE(worst, 0.5);
  EXPECT_GE(worst, 0.05);
}

TEST(Estimate, OfThePlaneFftHasRoomToSpare) {
  const auto snug = [](const auto& fft) {
    return fft.tiles().terms() * fft.tiles().rows.length() <= 8192;
  };
  search<cuda::PlaneFft<float>>("float32", 90, 200, snug);
  search<cuda::PlaneFft<double>>("float64", 30, 200, snug);
  const auto sharing = [&](const auto& fft) { return fft.shares_inputs() && snug(fft); };
  search<cuda::PlaneFft<float>>("shared inputs", 60, 3, sharing, case_in_pieces);
}

TEST(Estimate, OfTheFusedProductsHasRoomToSpare) {
  for (const cuda::Product product : {cuda::Product::float32, cuda::Product::tensor_cores}) {
    search<cuda::ChannelFft>(product == cuda::Product::float32 ? "float32" : "tensor cores", 12, 80,
                             [&](const cuda::ChannelFft& fft) {
                               return fft.product() == product && fft.tiles().count() <= 7 &&
                                      fft.tiles().terms() * fft.tiles().rows.length() <= 5120;
                             });
  }
}

}  // namespace
}  // namespace faltung::test
