// The tuner's clock. Its file is tested from Python, with real processes.
#include "planner/trial.h"

#include <gtest/gtest.h>

#include <cmath>

#include "api/describe.h"
#include "support/plans.h"

namespace faltung::test {
namespace {

class Idle final : public Executable {
  std::size_t workspace_bytes(int /*workers*/) const override { return 0; }
  void run(const Operands& /*operands*/, const Context& /*context*/) const override {}
};

TEST(Trial, DropsAPlanWhoseOutputIsWrong) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    Problem problem = describe({dtype, {2, 6, 20, 21}}, {dtype, {8, 3, 3, 3}},
                               {.padding = 2, .groups = 2, .border = Border::wrap});
    problem.separable = true;
    std::vector<Ranking::Entry> entries = rank(problem).entries;
    const std::size_t right = entries.size();
    // One leaves the right answer of the plan before it, and one has the wrong border.
    entries.push_back(entries.front());
    entries.back().candidate.build = [] { return std::make_unique<Idle>(); };
    Problem other = problem;
    other.border = Border::edge;
    entries.push_back(rank(other).entries.front());

    const std::vector<double> seconds = time_candidates(problem, entries, 2, 0);
    for (std::size_t i = 0; i < entries.size(); ++i) {
      EXPECT_EQ(std::isfinite(seconds[i]), i < right) << entries[i].candidate.detail;
    }
  }
}

// The guard may run a direct sum in a transform's place, but the clock must see the transform.
TEST(Trial, ATransformRunsOnNoiseThoughItRanksBehind) {
  Random random(1);
  const auto input = Array<float>::normal({1, 1, 500, 500}, random);
  const auto weight = Array<float>::normal({1, 1, 3, 3}, random);
  const auto output_of = [&](const Candidate& candidate) {
    Array<float> output({1, 1, 498, 498});
    const auto plan = candidate.build();
    plan->run({.input = as_tensor<const void>(input.view()),
               .weight = as_tensor<const void>(weight.view()),
               .output = as_tensor(output.view())},
              {Poisoned(plan->workspace_bytes(1)).data(), Team(1)});
    return output.values();
  };
  Problem problem = describe(input.view(), weight.view(), {});
  const std::vector<Ranking::Entry> all = rank(problem).entries;
  ASSERT_EQ(all.front().candidate.algorithm, Algorithm::direct);
  problem.algorithm = Algorithm::fft;
  const Candidate forced = rank(problem).entries.front().candidate;
  const auto same = std::ranges::find(all, forced.detail,
                                      [](const auto& entry) { return entry.candidate.detail; });
  ASSERT_NE(same, all.end());
  EXPECT_TRUE(output_of(same->candidate) == output_of(forced));
  EXPECT_FALSE(output_of(all.front().candidate) == output_of(forced));
}

}  // namespace
}  // namespace faltung::test
