// A search for the worst error of each transform, beside the estimate that the guard rests on.
#include <gtest/gtest.h>

#include <cstdio>

#include "cpu/guard/region_shape.h"
#include "cpu/guard/watch.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/sliding_fft/sliding_fft.h"
#include "support/hostile.h"
#include "support/patterns.h"
#include "support/plans.h"

namespace faltung::test {
namespace {

Case searched_case(unsigned seed, Algorithm algorithm, Random& random) {
  Case shape = roomy_case(random, algorithm);
  if (seed % 7 == 0) {
    const Index channels = random.one_in(3) ? random.between(4, 32) : random.between(30, 700);
    shape = {{1, 2 * channels, 9, 10},
             {2, channels, 4, 4},
             {.stride = shape.options.stride, .groups = 2}};
  } else if (seed % 7 == 1) {
    // The longest running sums along rows.
    shape = {{1, 1, 120, 100}, {1, 1, random.between(1, 30), random.between(25, 40)}, {}};
  } else if (seed % 7 == 2) {
    shape = {{1, 1, random.between(100, 500), random.between(100, 300)},
             {1, 1, random.between(2, 9), random.between(2, 9)},
             {}};
  } else if (seed % 21 == 3) {
    shape = {{1, 1, 100, 110}, {1, 1, random.between(60, 95), random.between(60, 95)}, {}};
  }
  return suited(shape, algorithm);
}

Case searched_signal(unsigned seed, Algorithm /*algorithm*/, Random& random) {
  const Index taps = random.between(16, seed % 3 == 0 ? 100 : (seed % 3 == 1 ? 1000 : 5000));
  const Index channels = seed % 7 == 0 ? random.between(2, 12) : 1;
  return {{1, channels, 1, taps + random.between(1, 6'000'000 / channels / taps)},
          {1, channels, 1, taps},
          {}};
}

// The planner takes the longest blocks only where a direct sum would take hours.
Case searched_long_block(unsigned seed, Algorithm /*algorithm*/, Random& random) {
  const auto lengths = cpu::line_lengths();
  const Index points = lengths[lengths.size() - 1 - seed * 5 % 12];
  return {{1, 1, 1, 2 * points * cpu::scan_kernels<float>().lanes},
          {1, 1, 1, random.between(2, 2'000'000 / points / 4 + 2)},
          {}};
}

Offer offer_one_block(const Problem& problem) {
  const cpu::Machine machine(problem);
  const Index points = problem.cols.input / machine.lanes / 2;
  const cpu::SlidingFftShape shape{.line = cpu::line_recipe(points),
                                   .hop = problem.cols.output(),
                                   .lanes = machine.lanes,
                                   .vector_bytes = 2 * machine.lanes * machine.scalar_bytes,
                                   .points = points,
                                   .groups = 1,
                                   .out_channels = 1,
                                   .tracks = 1,
                                   .outputs = 1,
                                   .taps = 1,
                                   .step = 1};
  return {{{.detail = "", .build = [=] { return cpu::make_sliding_fft(problem, shape); }}}, ""};
}

// Of one image, which is all that its sums can tell apart.
Case searched_stack(unsigned seed, Algorithm /*algorithm*/, Random& random) {
  const Index planes = random.between(2, seed % 3 == 0 ? 200 : 32);
  const Index most = planes > 32 ? 5 : 16;
  return {{1, planes, random.between(20, 50), random.between(20, 50)},
          {1, planes, random.between(1, most), random.between(1, most)},
          {}};
}

Offer offer_as_stack(const Problem& problem) {
  Problem stack = problem;
  stack.stack_step = 1;
  return cpu::offer_stack_fft(stack);
}

using Draw = Case (*)(unsigned, Algorithm, Random&);

// The largest error of any output, over its tile's estimate.
template <class T>
double worst_share(const Problem& problem, const cpu::Watchable& plan, Hostile<T>& data,
                   const std::vector<long double>& truth) {
  const Operands operands{as_tensor<const void>(data.input.view()),
                          as_tensor<const void>(data.weight.view()), nullptr, 0,
                          as_tensor(data.output.view())};
  const cpu::Exposure exposure = plan.exposure();
  const Poisoned memory(cpu::Survey(problem, nullptr).bytes);
  const cpu::Survey survey(problem, memory.data());
  survey.take(problem, cpu::Tally(), operands.weight, Team(1));
  const TileGrid grid = cpu::RegionShape::grid_of(problem, exposure.rows, exposure.cols);
  std::vector<cpu::Ledger::Entry> entries(problem.groups * problem.out_channels * grid.tiles());
  const cpu::Ledger ledger(problem, grid, entries.data(), std::ssize(entries));
  const cpu::Watch watch(problem, operands.input, exposure, survey, ledger);
  plan.run_watched(operands, {Poisoned(plan.workspace_bytes(1)).data(), Team(1)}, &watch);

  double worst = 0;
  auto right = truth.begin();
  for_each_index(data.output.shape(), [&](const Dims& at) {
    const cpu::Estimate estimate =
        ledger.of(at[1] / problem.out_channels * grid.tiles() + grid.index_of(at[0], at[2], at[3]),
                  at[1] % problem.out_channels);
    // Sums that are wider than the array are rounded once more.
    const long double rounded = exposure.sums == dtype_of<T>() ? 0 : 0x1p-24 * std::abs(*right);
    const auto error = static_cast<double>(std::abs(data.output[at] - *right++) - rounded);
    worst = std::max(
        worst, error / Arithmetic(dtype_of<T>()).error(estimate.error, survey.filters[at[1]]));
  });
  return worst;
}

template <class T>
void search(const char* name, Offer (*offer)(const Problem&), Algorithm algorithm, Draw draw,
            unsigned seeds) {
  double worst = 0;
  std::string where;
  for (unsigned seed = 0; seed < seeds * thoroughness(); ++seed) {
    Random random(seed);
    const Case shape = draw(seed, algorithm, random);
    Hostile<T> data(shape, random);
    const std::string patterns = paint_patterns(data.input, data.weight, random);
    const Problem problem = problem_of(shape, data);
    const std::vector<Candidate> candidates = offer(problem).candidates;
    if (candidates.empty()) continue;
    const std::vector<long double> truth =
        wide_sums(shape, dtype_of<T>(), data.input.template values<double>(),
                  data.weight.template values<double>());
    for (int turn = 0; turn < 2; ++turn) {
      const Candidate& candidate = candidates[random.between(0, std::ssize(candidates) - 1)];
      const auto plan = candidate.build();
      const double share =
          worst_share(problem, dynamic_cast<const cpu::Watchable&>(*plan), data, truth);
      if (share <= worst) continue;
      worst = share;
      where = "seed " + std::to_string(seed) + ", " + patterns + ", " + shape.describe() + ", " +
              candidate.detail;
    }
  }
  std::printf("%s: the largest error is %.2f of its estimate\n", name, worst);
  EXPECT_LE(worst, 0.5) << where;
  EXPECT_GE(worst, 0.1);
}

void search_both(const char* name, Offer (*offer)(const Problem&), Algorithm algorithm,
                 Draw draw = searched_case) {
  search<float>(name, offer, algorithm, draw, draw == searched_case ? 100 : 50);
  search<double>(name, offer, algorithm, draw, draw == searched_case ? 20 : 10);
}

TEST(Estimate, OfThePlaneFftHasRoomToSpare) {
  search_both("plane_fft", cpu::offer_plane_fft, Algorithm::fft);
}
TEST(Estimate, OfTheVerticalFftHasRoomToSpare) {
  search_both("vertical_fft", cpu::offer_vertical_fft, Algorithm::fft);
}
TEST(Estimate, OfTheChannelFftHasRoomToSpare) {
  search_both("channel_fft", cpu::offer_channel_fft, Algorithm::fft);
}
TEST(Estimate, OfTheSlidingFftHasRoomToSpare) {
  search_both("line_fft", cpu::offer_line_fft, Algorithm::fft, searched_signal);
  search<float>("long blocks", offer_one_block, Algorithm::fft, searched_long_block, 4);
  search_both("stack_fft", offer_as_stack, Algorithm::fft, searched_stack);
}
TEST(Estimate, OfWinogradHasRoomToSpare) {
  search_both("winograd", cpu::offer_winograd, Algorithm::winograd);
}

}  // namespace
}  // namespace faltung::test
