// The tuner's clock. Its file is tested from Python, with real processes.
#include "planner/trial.h"

#include <gtest/gtest.h>

#include <cmath>

#include "api/describe.h"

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

}  // namespace
}  // namespace faltung::test
