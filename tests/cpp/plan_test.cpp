// Plans, and what the planner chooses.
#include <gtest/gtest.h>

#include <thread>

#include "support/cases.h"
#include "support/errors.h"

namespace faltung::test {
namespace {

Plan plan_for(const Dims& input, const Dims& weight, const Conv2dOptions& options = {}) {
  return {{DType::float32, input}, {DType::float32, weight}, options};
}

// Runs the last worker first, each on a thread of its own.
class CountingPool : public ThreadPool {
 public:
  int size() const override { return 3; }
  void run(int workers, Work work, void* context) override {
    most_workers = std::max(most_workers, workers);
    std::vector<std::thread> threads;
    for (int worker = workers; worker-- > 0;) threads.emplace_back(work, context, worker);
    for (std::thread& thread : threads) thread.join();
  }

  int most_workers = 0;
};

TEST(Plan, RunsOnBorrowedThreadsAndUnalignedWorkspace) {
  for (const Algorithm algorithm : {Algorithm::direct, Algorithm::fft}) {
    Random random(1);
    const Case shape{{2, 20, 40, 40}, {24, 20, 5, 5}, {.algorithm = algorithm, .threads = 8}};
    Data<float> data(shape, random);
    const Plan plan(data.input.view(), data.weight.view(), data.output.view(), shape.options);
    std::vector<std::byte> memory(plan.workspace_bytes() + 1);
    CountingPool pool;
    plan.run(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(),
             {std::span(memory).subspan(1), &pool});
    EXPECT_EQ(data.fault(), "");
    EXPECT_EQ(pool.most_workers, 3);
  }
}

TEST(Plan, TakesNewValuesAndOtherStrides) {
  const Case shape{{1, 9, 20, 20}, {9, 9, 7, 7}, {.algorithm = Algorithm::fft}};
  const Plan plan = plan_for(shape.input, shape.weight, shape.options);
  Random random(2);
  for (int repeat = 0; repeat < 10; ++repeat) {
    Data<float> data(shape, random);
    plan.run(data.input.view(), data.weight.view(), data.bias_view(), data.output.view());
    EXPECT_EQ(data.fault(), "");
  }
}

TEST(Plan, RefusesOtherShapesAndShortWorkspace) {
  const Plan plan = plan_for({8, 8}, {3, 3});
  Array<float> input({8, 8});
  Array<float> weight({3, 3});
  Array<float> output({6, 6});
  EXPECT_EQ(message_of<ValueError>([&] { plan.run(weight.view(), weight.view(), output.view()); }),
            "conv2d: input must have shape (8, 8), not (3, 3)");
  std::vector<std::byte> memory(10);
  EXPECT_EQ(message_of<ValueError>([&] {
              plan.run(input.view(), weight.view(), output.view(), {.workspace = memory});
            }),
            "conv2d: workspace has 10 bytes but the plan needs " +
                std::to_string(plan.workspace_bytes()));
}

TEST(Planner, LargeKernelsGetTheFftAndSmallOnesTheSum) {
  EXPECT_EQ(plan_for({2, 96, 150, 201}, {80, 96, 19, 23}).algorithm(), Algorithm::fft);
  EXPECT_EQ(plan_for({2, 96, 50, 50}, {80, 96, 1, 1}).algorithm(), Algorithm::direct);
  EXPECT_EQ(plan_for({500, 500}, {3, 3}).algorithm(), Algorithm::direct);
}

TEST(Planner, WorkspaceStaysModestForAnyBatchAndThreads) {
  for (const Index batch : {1, 100}) {
    const Plan plan = plan_for({batch, 128, 256, 256}, {128, 128, 32, 32}, {.threads = 4});
    EXPECT_LE(plan.workspace_bytes(), std::size_t{256} << 20);
  }
}

TEST(Planner, TightWorkspaceMeansFewerWorkersNotAnotherPlan) {
  const auto explain = [](int threads) {
    return plan_for({1, 64, 100, 100}, {64, 64, 15, 15},
                    {.threads = threads, .max_workspace = 8 << 20})
        .explain();
  };
  const Explanation many = explain(1024);
  EXPECT_LT(many.threads, 1024);
  EXPECT_LE(many.workspace_bytes, std::size_t{8} << 20);
  EXPECT_EQ(many.candidates.front().detail, explain(1).candidates.front().detail);
}

TEST(Planner, ExplainsItselfCheapestFirst) {
  const Explanation explanation = plan_for({1, 32, 64, 64}, {32, 32, 15, 15}).explain();
  ASSERT_GE(explanation.candidates.size(), 2U);
  EXPECT_EQ(explanation.candidates.front().algorithm, explanation.algorithm);
  EXPECT_TRUE(std::is_sorted(explanation.candidates.begin(), explanation.candidates.end(),
                             [](const auto& a, const auto& b) { return a.cycles < b.cycles; }));
  const std::string text = to_string(explanation);
  EXPECT_NE(text.find("\n* fft"), std::string::npos) << text;
  EXPECT_NE(text.find("\n  direct"), std::string::npos) << text;
}

TEST(Planner, APlanOutlivesItsEvictionFromTheCache) {
  Random random(3);
  const Case shape{{1, 2, 9, 9}, {2, 2, 3, 3}};
  Data<float> data(shape, random);
  const Plan plan = plan_for(shape.input, shape.weight);
  for (Index side = 3; side < 600; ++side) plan_for({side, 5}, {3, 3});
  plan.run(data.input.view(), data.weight.view(), data.bias_view(), data.output.view());
  EXPECT_EQ(data.fault(), "");
}

TEST(Planner, HugeProblemsArePricedWithoutOverflow) {
  constexpr Index kLong = Index{1} << 22;
  for (const Plan& plan :
       {plan_for({kLong, kLong}, {kLong / 64, kLong / 32}),
        plan_for({1, kLong, 4000, 8000}, {1, kLong, 40, 50}),
        plan_for({1, kLong, 2, 2}, {512, kLong, 2, 2}),
        plan_for({kLong, kLong}, {kLong / 64, kLong / 32}, {.stride = kLong}),
        plan_for({kLong, kLong}, {3, 3}, {.stride = 1000, .dilation = kLong / 4 + 1})}) {
    EXPECT_LE(plan.workspace_bytes(), Conv2dOptions().max_workspace);
    EXPECT_GT(plan.explain().candidates.front().cycles, 0);
  }
}

TEST(Plan, CountsTheRiskOfMendingOnlyWithTheGuard) {
  const Layout image(DType::float32, {500, 400});
  const Layout kernel(DType::float32, {9, 9});
  const auto cycles = [&](Algorithm algorithm, Precision precision) {
    const Conv2dOptions options{.algorithm = algorithm, .precision = precision};
    return Plan(image, kernel, options).explain().candidates.front().cycles;
  };
  EXPECT_GT(cycles(Algorithm::fft, Precision::automatic), cycles(Algorithm::fft, Precision::fast));
  EXPECT_EQ(cycles(Algorithm::direct, Precision::automatic),
            cycles(Algorithm::direct, Precision::fast));
}

}  // namespace
}  // namespace faltung::test
