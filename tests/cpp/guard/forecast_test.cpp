// What the guard expects of an input, from its samples.
#include "cpu/guard/forecast.h"

#include <gtest/gtest.h>

#include "cpu/methods/methods.h"
#include "support/plans.h"

namespace faltung::test {
namespace {

// `paint(row, col, noise)` gives each pixel.
template <class Paint>
double mending_for(const Paint& paint) {
  const Case shape{{1, 1, 900, 900}, {1, 1, 13, 13}, {}};
  Random random(0);
  Data<float> data(shape, random, false);
  for_each_index(shape.input,
                 [&](const Dims& at) { data.input[at] = paint(at[2], at[3], data.input[at]); });
  const Problem problem = problem_of(shape, data);
  const Candidate candidate = cpu::offer_plane_fft(problem).candidates.front();
  const cpu::Exposure exposure = dynamic_cast<const cpu::Watchable&>(*candidate.build()).exposure();
  const cpu::MendPlan plan =
      cpu::plan_mending(problem, cpu::offer_plane_fft, exposure, candidate.cycles);
  const Poisoned memory(cpu::Survey(problem, nullptr).bytes);
  const cpu::Survey survey(problem, memory.data());
  survey.take(problem, plan.tally, as_tensor<const void>(data.weight.view()), Team(1));
  cpu::Ledger::Entry entry{};
  const cpu::Ledger ledger(problem, plan.shape.grid, &entry, 1);
  const auto input = as_tensor<const void>(data.input.view());
  return cpu::expected_mending(plan, input, survey, {problem, input, exposure, survey, ledger});
}

TEST(Forecast, ExpectsNoMendingOfNoise) {
  EXPECT_EQ(mending_for([](Index, Index, float noise) { return noise; }), 0);
}

TEST(Forecast, ExpectsLittleOfSparseInput) {
  EXPECT_LT(mending_for([](Index, Index, float noise) { return noise > 3 ? noise : 0; }), 1.5);
}

TEST(Forecast, SeesDarkAreasAndNoData) {
  for (const float fill : {0.0F, -9999.0F, -3.4e38F, NAN}) {
    const auto paint = [&](Index row, Index col, float noise) {
      return (row / 70 + col / 50) % 2 == 0 ? fill : noise;
    };
    EXPECT_EQ(mending_for(paint), cpu::kMostMending) << fill;
  }
}

TEST(Forecast, SeesScatteredStarsAndNans) {
  for (const float rare : {1e9F, NAN}) {
    const auto paint = [&](Index row, Index col, float noise) {
      return row % 31 == 7 && col % 37 == 5 ? rare : noise;
    };
    EXPECT_GE(mending_for(paint), 2) << rare;
  }
}

}  // namespace
}  // namespace faltung::test
