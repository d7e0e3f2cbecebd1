// Every method, with tiles, slabs and blocks that the cost model may never choose on this machine.
#include <gtest/gtest.h>

#include <map>

#include "cpu/backend.h"
#include "cpu/methods/channel_fft/channel_fft.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/plane_fft/plane_fft.h"
#include "cpu/methods/stencil/stencil.h"
#include "cpu/methods/vertical_fft/vertical_fft.h"
#include "planner/ranking.h"
#include "support/plans.h"

namespace faltung::test {
namespace {

// At least `taps`, and a multiple of `fold` and `spread`.
Index random_length(const Axis& axis, Index fold, Random& random, Index spread = 1) {
  const auto lengths = cpu::fft_lengths();
  const Index least = ceil_div(Phases(axis).taps(), fold * spread);
  if (spread > 1 && least == 1 && random.one_in(3)) return fold * spread;
  const Index further = (random.one_in(3) ? 24 : 8) / (spread > 4 ? 2 : 1);
  return fold * spread *
         *(std::lower_bound(lengths.begin(), lengths.end(), least) + random.between(0, further));
}

template <class T>
class Blocking : public testing::Test {
 protected:
  template <class Make>
  void check(unsigned first_seed, Algorithm algorithm, const Make& make) {
    for (unsigned seed = first_seed; seed < first_seed + (sizeof(T) == 4 ? 200 : 80); ++seed) {
      Random random(seed + 500 * sizeof(T));
      const Case test = random_case(random, algorithm);
      Data<T> data(test, random);
      const std::unique_ptr<Executable> plan = make(problem_of(test, data), random);
      ASSERT_EQ(fault_of(*plan, data, test.options.threads), "")
          << "seed " << seed << ": " << test.describe();
      // A smaller team may run in the same workspace.
      for (int workers = 1; workers < 9; ++workers)
        ASSERT_LE(plan->workspace_bytes(workers), plan->workspace_bytes(workers + 1)) << seed;
    }
  }

  static std::unique_ptr<Executable> random_stencil(const Problem& problem, Random& random) {
    const Index period =
        random.one_in(2) ? 0
                         : (random.one_in(2) ? problem.groups : random.between(1, problem.groups));
    const Index rows = random.between(1, 30);
    cpu::StencilShape shape =
        cpu::stencil_shape(problem, rows, random.between(1, 70), period, problem.separable);
    if (period == 0 && !problem.separable)
      shape.pass_channels = random.between(1, problem.in_channels);

    return cpu::make_stencil(problem, shape);
  }
};

using Types = testing::Types<float, double>;
TYPED_TEST_SUITE(Blocking, Types);

TYPED_TEST(Blocking, ChannelFft) {
  this->check(5000, Algorithm::fft, [](const Problem& problem, Random& random) {
    const Index rows = random_length(problem.rows, 1, random);
    cpu::ChannelFftShape shape =
        cpu::channel_fft_shape(problem, rows, random_length(problem.cols, 2, random));
    shape.slab_tiles = random.between(1, std::min<Index>(shape.tiles, 40));
    shape.block_vectors = random.between(1, 3);
    shape.block_channels = shape.lanes * random.between(1, 3);
    shape.uncached_inputs = random.one_in(2);
    shape.uncached_outputs = random.one_in(2);
    shape.uncached_filters = random.one_in(2);
    shape.repacked = random.one_in(2);
    shape.line_points = random.between(1, 200);
    shape.run_length = random.between(1, shape.band_length());
    while (shape.band_length() % shape.run_length != 0) ++shape.run_length;
    shape.blocks_each = random.between(0, 2);
    return cpu::make_channel_fft(problem, shape);
  });
}

TYPED_TEST(Blocking, PlaneFft) {
  this->check(6000, Algorithm::fft, [](const Problem& problem, Random& random) {
    const bool across_groups = random.one_in(2);
    const Index pack = across_groups ? 1 : cpu::Machine(problem).lanes;
    const Index rows = random_length(problem.rows, 2, random, pack);
    const Index cols = random_length(problem.cols, 1, random, pack);
    cpu::PlaneFftShape shape = cpu::plane_fft_shape(problem, rows, cols, across_groups);
    shape.slab_units = random.between(1, shape.units);
    shape.units_each = random.one_in(2) ? 0 : 8;
    shape.uncached_outputs = !across_groups && random.one_in(2);
    if (!shape.across_groups && random.one_in(2)) shape.repacked_units = random.between(1, 5);
    if (random.one_in(2) && shape.filters() * shape.grid.tiles() < 200) shape.share_points = 1;
    shape.line_points = random.between(1, 200);
    return cpu::make_plane_fft(problem, shape);
  });
}

TYPED_TEST(Blocking, VerticalFft) {
  this->check(6500, Algorithm::fft, [](const Problem& problem, Random& random) {
    const Index rows = random_length(problem.rows, 2, random);
    cpu::VerticalFftShape shape = cpu::vertical_fft_shape(problem, rows, random.between(1, 150));
    shape.uncached_outputs = random.one_in(2);
    return cpu::make_vertical_fft(problem, shape);
  });
}

TYPED_TEST(Blocking, Sweeps) { this->check(7000, Algorithm::direct, this->random_stencil); }

TYPED_TEST(Blocking, SeparableSweeps) {
  this->check(8000, Algorithm::separable, this->random_stencil);
}

// Random cases seldom have a 1x1 kernel, and never the channels for more than one pass.
TYPED_TEST(Blocking, StripsOfPixels) {
  for (unsigned seed = 8500; seed < 8700; ++seed) {
    Random random(seed);
    const bool deep = seed % 4 == 0;
    const Index groups = random.one_in(4) ? 2 : 1;
    const Index channels = deep ? random.between(250, 600) : random.between(1, 20);
    Case test{{random.between(1, 2), groups * channels, random.between(1, deep ? 6 : 30),
               random.between(1, deep ? 20 : 90)},
              {groups * random.between(1, deep ? 20 : 60), channels, 1, 1},
              {.groups = groups, .border = static_cast<Border>(seed % 5)}};
    if (random.one_in(5)) test.options.stride = {random.between(1, 3), random.between(1, 3)};
    if (random.one_in(5)) test.options.padding = {random.between(0, 2), random.between(0, 2)};
    Data<TypeParam> data(test, random);
    Problem problem = problem_of(test, data);
    if (random.one_in(6)) problem.precision = Precision::high;
    const Offer offer = cpu::offer_strip_direct(problem);
    ASSERT_FALSE(offer.candidates.empty());
    for (const Candidate& candidate : offer.candidates) {
      ASSERT_EQ(fault_of(*candidate.build(), data, static_cast<int>(random.between(1, 4))), "")
          << "seed " << seed << ": " << test.describe() << ", " << candidate.detail;
    }
  }
}

// Random cases are seldom large enough to have a middle between their rims, or several passes.
TYPED_TEST(Blocking, SumsInPlace) {
  for (unsigned seed = 8700; seed < 9000; ++seed) {
    Random random(seed);
    const bool deep = seed % 4 == 0;
    const Index groups = random.between(1, 2);
    const Index channels = deep ? random.between(10, 40) : random.between(1, 2);
    const Index height = random.between(2, 7);
    const Index width = random.between(1, 7);
    Case test{{random.between(1, 2), groups * channels, height + random.between(0, deep ? 8 : 70),
               width + random.between(0, random.one_in(4) ? 20 : 260)},
              {groups * random.between(1, 2), channels, height, width},
              {.groups = groups, .border = static_cast<Border>(seed % 5)}};
    for (PerAxis* side : {&test.options.padding.before, &test.options.padding.after}) {
      if (!random.one_in(3)) *side = {random.between(0, 4), random.between(0, 10)};
    }
    Data<TypeParam> data(test, random);
    Problem problem = problem_of(test, data);
    if (random.one_in(3)) problem.max_workspace = 40'000;  // For smaller blocks.
    const Offer offer = cpu::offer_rolling_direct(problem);
    ASSERT_FALSE(offer.candidates.empty());
    for (const Candidate& candidate : offer.candidates) {
      ASSERT_EQ(fault_of(*candidate.build(), data, static_cast<int>(random.between(1, 4))), "")
          << "seed " << seed << ": " << test.describe() << ", " << candidate.detail;
    }
  }
}

TYPED_TEST(Blocking, EveryMethodWithEveryBorder) {
  std::map<std::pair<const void*, Border>, int> runs;
  for (unsigned seed = 9000; seed < 9090; ++seed) {
    Random random(seed);
    Case test = random_case(random, std::array{Algorithm::automatic, Algorithm::winograd,
                                               Algorithm::separable}[seed % 3]);
    if (seed % 9 == 0) test.weight[2] = test.weight[3] = 1;
    if (seed % 9 == 3)
      test = {
          {2, 2, 3, 400}, {3, 2, 1, random.between(16, 150)}, {.padding = {1, 40}, .threads = 2}};
    test.options.algorithm = Algorithm::automatic;
    test.options.border = static_cast<Border>(seed % 5);
    Data<TypeParam> data(test, random);
    for (const Ranking::Entry& entry : rank(problem_of(test, data)).entries) {
      if (runs[{entry.source, test.options.border}]++ > 0 && !random.one_in(3)) continue;
      ASSERT_EQ(fault_of(*entry.candidate.build(), data, test.options.threads,
                         entry.candidate.algorithm != Algorithm::direct),
                "")
          << "seed " << seed << ": " << test.describe() << ", " << entry.candidate.detail;
    }
  }
  // Only a volume reaches the method for stacks, and only factors the streamed one.
  EXPECT_EQ(runs.size(), 5 * (cpu::methods().size() - 2));
}

}  // namespace
}  // namespace faltung::test
