// The guard's bound for a whole tile, beside each output's true sum of magnitudes.
#include "cpu/guard/tally.h"

#include <gtest/gtest.h>

#include "cpu/guard/region_shape.h"
#include "cpu/guard/survey.h"
#include "support/hostile.h"
#include "support/plans.h"

namespace faltung::test {
namespace {

template <class T>
std::vector<double> magnitudes_of(const Array<T>& array) {
  std::vector<double> values = array.template values<double>();
  for (double& value : values) value = std::abs(value);
  return values;
}

// Calls visit(bound, S) for each output.
template <class T, class Visit>
void for_each_bound(const Case& shape, const Data<T>& data, double least, Pair tile_size,
                    const Visit& visit) {
  const Problem problem = problem_of(shape, data);
  const cpu::Tally tally(problem, cpu::Machine(problem).lanes, least);
  const Poisoned memory(cpu::Survey(problem, nullptr).bytes);
  const cpu::Survey survey(problem, memory.data());
  survey.take(problem, tally, as_tensor<const void>(data.weight.view()), Team(1));
  const std::vector<double> inputs = magnitudes_of(data.input);
  const TileGrid grid = cpu::RegionShape::grid_of(problem, tile_size.height, tile_size.width);
  std::vector<cpu::Peak> peaks(problem.groups * grid.tiles(), {std::ranges::max(inputs)});
  for (Index at = 0; at < std::ssize(peaks); ++at) {
    const Tile tile = grid.at(at % grid.tiles());
    if (!tile.empty())
      tally.add_inputs(as_tensor<const void>(data.input.view()), tile, at / grid.tiles(),
                       peaks[at]);
  }
  const std::vector<double> sums = direct_sum(shape, inputs, magnitudes_of(data.weight), {}).values;
  auto sum = sums.begin();
  for_each_index(shape.output(), [&](const Dims& at) {
    const Index tile =
        at[1] / problem.out_channels * grid.tiles() + grid.index_of(at[0], at[2], at[3]);
    visit(cpu::Tally::bound(peaks[tile], survey.tallies[at[1]]), *sum++);
  });
}

// Zeros in just the window of one output, in every channel.
template <class T>
void blank_a_window(const Case& shape, Array<T>& input, Random& random) {
  const auto window = [&](int axis, std::int64_t Pair::*along) {
    const std::vector<Index> all = sources(shape, axis, along);
    const Index last = shape.output()[axis] - 1;
    const Index output = random.one_in(2) ? random.between(0, last) : last * random.between(0, 1);
    const auto first = all.begin() + output * shape.weight[axis];
    return std::vector<Index>(first, first + shape.weight[axis]);
  };
  const std::vector<Index> rows = window(2, &Pair::height);
  const std::vector<Index> cols = window(3, &Pair::width);
  for_each_index(input.shape(), [&](const Dims& at) {
    if (std::ranges::count(rows, at[2]) > 0 && std::ranges::count(cols, at[3]) > 0) input[at] = 0;
  });
}

// An output at the edge may then meet nothing else.
template <class T>
void blank_a_side(Array<T>& weight, Random& random) {
  const int axis = random.one_in(2) ? 2 : 3;
  const Index cut = random.between(0, weight.shape()[axis]);
  const bool before = random.one_in(2);
  for_each_index(weight.shape(), [&](const Dims& at) {
    if ((at[axis] < cut) == before) weight[at] = 0;
  });
}

template <class T>
void check_bounds(unsigned seeds) {
  unsigned bounded = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Random random(seed);
    Case shape = seed % 2 == 0 ? roomy_case(random, Algorithm::fft) : random_case(random);
    if (seed % 50 == 0) shape = {{1, 1, 150, 12}, {1, 1, 140, 6}, {}};
    if (seed % 50 == 1) shape = {{1, 1, 8, 700}, {1, 1, 4, random.between(5, 140)}, {}};
    shape.separable = shape.framed = false;
    Data<T> data(shape, random, false);
    if (random.one_in(3)) {
      assign(data.input, hostile_inputs(shape, dtype_of<T>(), random));
      for (T& value : data.input.memory()) value = std::isfinite(value) ? value : 1;
    }
    if (random.one_in(3)) assign(data.weight, hostile_weights(shape, dtype_of<T>(), random));
    random.one_in(3) ? blank_a_side(data.weight, random)
                     : blank_a_window(shape, data.input, random);
    bool any = false;
    bool sound = true;
    for_each_bound(shape, data, 0.01 * static_cast<double>(random.between(1, 100)),
                   {random.between(1, 40), random.between(1, random.one_in(2) ? 40 : 700)},
                   [&](double bound, double sum) {
                     any = any || bound > 0;
                     sound = sound && !(bound > sum);
                   });
    ASSERT_TRUE(sound) << "seed " << seed << ", " << shape.describe();
    bounded += any ? 1 : 0;
  }
  EXPECT_GT(bounded, seeds / 8);
}

TEST(Tally, NeverExceedsASumOfMagnitudes) {
  check_bounds<float>(400 * thoroughness());
  check_bounds<double>(100 * thoroughness());
}

TEST(Tally, PassesNoiseUpToTheCorners) {
  constexpr double kLeast = 2;
  Random random(0);
  for (const Case& shape :
       {Case{{1, 1, 90, 70}, {1, 1, 21, 21}, {.padding = Padding::sides(10, 10, 10, 10)}},
        Case{{2, 48, 20, 9}, {3, 48, 3, 3}, {.padding = Padding::sides(1, 1, 1, 1)}}}) {
    double lowest = HUGE_VAL;
    for_each_bound(shape, Data<float>(shape, random, false), kLeast, {32, 32},
                   [&](double bound, double /*sum*/) { lowest = std::min(lowest, bound); });
    EXPECT_GE(lowest, kLeast) << shape.describe();
  }
}

}  // namespace
}  // namespace faltung::test
