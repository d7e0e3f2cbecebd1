// Signals, volumes and transposed convolutions: values, the promise, and thread counts.
#include "support/ranks.h"

#include <gtest/gtest.h>

#include <set>

#include "cpu/guard/stack/guarded_stack.h"
#include "cpu/methods/methods.h"
#include "planner/ranking.h"
#include "support/errors.h"
#include "support/plans.h"

namespace faltung::test {
namespace {

template <class T>
void check_calls(int rank, bool transposed, unsigned count,
                 Precision precision = Precision::automatic) {
  for (unsigned seed = 0; seed < count * thoroughness(); ++seed) {
    Random random(seed + 100'000 * sizeof(T));
    RankedCase shape = random_ranked_case(rank, transposed, random);
    Conv2dOptions& options = shape.options;
    options.precision = precision;
    options.algorithm =
        std::array{Algorithm::automatic, Algorithm::fft, Algorithm::direct}.at(seed % 3);
    if (seed % 12 == 0) options.max_workspace = 400'000;
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + shape.describe());
    Ranked<T> data(shape, random);
    conv(data.input.view(), data.weight.view(), data.bias_view(), data.output.view(), options);
    ASSERT_EQ(data.broken_promise(), "");
    const std::vector<T> first = data.output.values();
    options.threads = options.threads % 4 + 1;
    Filter(data.weight.view(), data.bias_view(), options)(data.input.view(), data.output.view());
    ASSERT_TRUE(same_bits(first, data.output.values()));
  }
}

TEST(Ranks, SignalsKeepThePromise) {
  check_calls<float>(1, false, 60);
  check_calls<double>(1, false, 15);
}

TEST(Ranks, VolumesKeepThePromise) {
  check_calls<float>(3, false, 60);
  check_calls<double>(3, false, 12);
  check_calls<float>(3, false, 9, Precision::high);
}

TEST(Ranks, TransposedConvolutionsKeepThePromise) {
  for (const int rank : {1, 2, 3}) {
    check_calls<float>(rank, true, 24);
    check_calls<double>(rank, true, 6);
  }
}

// On just the workspace that it asks for; then on other threads, with prepared weights.
template <class T>
std::string fault_of(const Executable& plan, Ranked<T>& data, Operands operands, int threads) {
  const auto bias = data.bias_view();
  operands.bias = bias ? bias->data : nullptr;
  operands.bias_stride = 1;
  const auto run = [&](const Team& team, const std::byte* prepared) {
    std::ranges::fill(data.output.memory(), std::numeric_limits<T>::quiet_NaN());
    plan.run(operands,
             {Poisoned(plan.workspace_bytes(team.size())).data(), team, nullptr, prepared});
    return data.output.values();
  };
  const std::vector<T> first = run(Team(threads), nullptr);
  if (std::string fault = data.broken_promise(); !fault.empty()) return fault;
  const Team team(threads % 4 + 1);
  const Poisoned prepared(plan.prepared_bytes());
  plan.prepare(operands, {Poisoned(plan.workspace_bytes(team.size())).data(), team},
               prepared.data());
  return same_bits(first, run(team, plan.prepared_bytes() > 0 ? prepared.data() : nullptr))
             ? ""
             : "a second run gave other bits";
}

template <class T>
Operands operands_of(Ranked<T>& data) {
  const int rank = data.shape.rank();
  return {.input = as_tensor<const void>(data.input.view(), rank),
          .weight = as_tensor<const void>(data.weight.view(), rank),
          .output = as_tensor(data.output.view(), rank)};
}

template <class T>
Problem problem_of(const Ranked<T>& data) {
  Problem problem = describe(data.input.view(), data.weight.view(), data.shape.options);
  problem.output_packing = packing_of(data.output.view(), data.shape.rank());
  return problem;
}

TEST(Ranks, EveryWayThroughAVolumeIsRight) {
  std::set<std::string> ways;
  for (unsigned seed = 0; seed < 40 * thoroughness(); ++seed) {
    Random random(seed);
    RankedCase shape = random_ranked_case(3, false, random);
    if (seed % 2 == 0) shape.options.max_workspace = 40 * element_count(shape.weight) + 80'000;
    Ranked<float> data(shape, random);
    for (const Ranking::Entry& entry : rank(problem_of(data)).entries) {
      const std::string& detail = entry.candidate.detail;
      ways.insert(detail.substr(0, detail.find(" of")));
      const std::unique_ptr<Executable> plan = entry.candidate.build();
      EXPECT_LE(plan->workspace_bytes(1), shape.options.max_workspace);
      ASSERT_EQ(fault_of(*plan, data, operands_of(data), shape.options.threads), "")
          << "seed " << seed << ": " << shape.describe() << ", " << detail;
    }
  }
  EXPECT_EQ(ways.size(), 3);
}

TEST(Ranks, TheRimsOfATransposedLayerAreRight) {
  unsigned parted = 0;
  for (unsigned seed = 0; seed < 12 * thoroughness(); ++seed) {
    Random random(seed);
    const Index channels = random.between(1, 16);
    const Index stride = random.between(1, 2);
    const Dims size = seed % 3 == 0 ? Dims{random.between(40, 50), random.between(40, 50)}
                                    : Dims{random.between(500, 900)};
    RankedCase shape{{1, channels},
                     {channels, random.between(4, 8)},
                     {.stride = stride,
                      .padding = random.between(0, 1),
                      .dilation = random.one_in(4) ? 3 : 1,
                      .algorithm = Algorithm::fft,
                      .transposed = true,
                      .rank = size.size()}};
    for (const Index length : size) {
      shape.input.push_back(length / stride);
      shape.weight.push_back(random.between(5, size.size() == 1 ? 40 : 7) + 4 * (stride - 1));
    }
    Ranked<float> data(shape, random);
    const Candidate candidate = rank(problem_of(data)).entries.front().candidate;
    parted += std::stoi(candidate.detail) > std::pow(stride, size.size()) ? 1 : 0;
    ASSERT_EQ(fault_of(*candidate.build(), data, operands_of(data), 2), "")
        << "seed " << seed << ": " << shape.describe() << ", " << candidate.detail;
  }
  EXPECT_GT(parted, 0);
}

// Beads of any brightness on a dark ground, which may be zero or hold NaNs.
template <class T>
void paint_beads(Array<T>& input, Random& random) {
  const double ground = random.one_in(2) ? 0 : 1;
  const bool signs = random.one_in(2);
  for_each_index(input.shape(), [&](const Dims& at) {
    input[at] = static_cast<T>(ground * (signs ? random.normal() : std::abs(random.normal())));
  });
  const Dims shape = input.shape();
  const int last = shape.size() - 1;
  const Index size = random.between(1, 12);
  for (Index beads = random.between(1, random.one_in(2) ? 6 : 200); beads > 0; --beads) {
    Dims at = shape;
    for (int axis = 0; axis <= last; ++axis) at[axis] = random.between(0, shape[axis] - 1);
    const double value =
        random.one_in(30) ? NAN : std::pow(10.0, random.between(1, 7)) * std::abs(random.normal());
    for (const Index end = std::min(shape[last], at[last] + size); at[last] < end; ++at[last])
      input[at] = static_cast<T>(value);
  }
}

template <class T>
void check_stacks(unsigned count, Precision precision) {
  for (unsigned seed = 0; seed < count * thoroughness(); ++seed) {
    Random random(seed + 100'000 * sizeof(T));
    const bool wide = seed % 3 == 0;  // Enough for cells.
    const Dims kernel{random.between(2, wide ? 4 : 40),
                      random.between(wide ? 19 : 1, wide ? 34 : 5),
                      random.between(wide ? 19 : 1, wide ? 34 : 9)};
    RankedCase shape{{1, 1, kernel[0] + random.between(0, wide ? 3 : 20),
                      kernel[1] + random.between(0, 30), kernel[2] + random.between(0, 40)},
                     {random.one_in(4) ? 2 : 1, 1, kernel[0], kernel[1], kernel[2]},
                     {.stride = {random.one_in(5) ? 2 : 1, 1, 1},
                      .algorithm = seed % 5 == 0 ? Algorithm::automatic : Algorithm::fft,
                      .precision = precision}};
    Ranked<T> data(shape, random);
    if (seed % 2 == 0) paint_beads(data.input, random);
    // As the composition would pass it on.
    std::vector<T> stack = data.input.values();
    stack.resize(stack.size() + kCacheLine, std::numeric_limits<T>::quiet_NaN());
    const std::vector<T> taps = data.weight.values();
    Problem problem = problem_of(data);
    const Axis depth = std::exchange(problem.depth, {});
    problem.volume = false;
    problem.input_packing = Packing::planar;
    problem.batch = depth.output();
    problem.in_channels = depth.kernel;
    problem.stack_step = depth.stride;
    const Index plane = shape.input[3] * shape.input[4];
    Operands operands = operands_of(data);
    operands.input = {stack.data(), depth.stride * plane, {plane, shape.input[4], 1}};
    operands.weight = {taps.data(), element_count(kernel), {kernel[1] * kernel[2], kernel[2], 1}};
    operands.output.item_stride = operands.output.depth_stride;
    const std::vector<Candidate> all = cpu::guarded_stack<cpu::offer_stack_fft>(problem).candidates;
    const Candidate& candidate = all.at(random.between(0, std::ssize(all) - 1));
    ASSERT_EQ(fault_of(*candidate.build(), data, operands, static_cast<int>(random.between(1, 3))),
              "")
        << "seed " << seed << ": " << shape.describe() << ", " << candidate.detail;
  }
}

TEST(Ranks, TheGuardOfAStackKeepsThePromise) {
  check_stacks<float>(60, Precision::automatic);
  check_stacks<float>(6, Precision::high);
  check_stacks<double>(20, Precision::automatic);
}

// Along the last axis, through most of the type's range.
template <class T>
void paint_bell(Array<T>& array, Random& random) {
  const int last = array.shape().size() - 1;
  const auto length = static_cast<double>(array.shape()[last]);
  const auto decades =
      static_cast<double>(random.between(9, std::numeric_limits<T>::max_exponent10));
  for_each_index(array.shape(), [&](const Dims& at) {
    const double place = 2 * static_cast<double>(at[last]) / length - 1;
    array[at] = static_cast<T>(random.normal() * std::pow(10.0, -decades * place * place));
  });
}

template <class T>
void check_lines(unsigned count) {
  for (unsigned seed = 0; seed < count * thoroughness(); ++seed) {
    Random random(seed + 100'000 * sizeof(T));
    const Index taps = random.between(16, random.one_in(3) ? 200 : 2200);
    const Index groups = random.one_in(4) ? 2 : 1;
    const auto count_of = [&] { return random.one_in(6) ? 2 : 1; };
    const Index channels = count_of();
    const auto pad = [&] {
      return random.one_in(2) ? taps - 1 : random.between(taps / 2, taps + 9);
    };
    RankedCase shape{{1, groups * channels, random.between(1, 1'500'000 / taps + 900)},
                     {groups * count_of(), channels, taps},
                     {.padding = Padding::around(pad(), 0),
                      .groups = groups,
                      .border = static_cast<Border>(random.one_in(2) ? 0 : random.between(1, 4)),
                      .algorithm = Algorithm::fft}};
    shape.options.padding.after = pad();
    Ranked<T> data(shape, random);
    if (seed % 4 == 0) paint_beads(data.input, random);
    if (seed % 4 == 1) {
      paint_bell(data.input, random);
      paint_bell(data.weight, random);
    }
    Problem problem = problem_of(data);
    const std::vector<Candidate> all = cpu::guarded<cpu::offer_line_fft>(problem).candidates;
    const Candidate& candidate = all.at(random.between(0, std::ssize(all) - 1));
    ASSERT_EQ(fault_of(*candidate.build(), data, operands_of(data),
                       static_cast<int>(random.between(1, 3))),
              "")
        << "seed " << seed << ": " << shape.describe() << ", " << candidate.detail;
  }
}

TEST(Ranks, TheTransformOfASignalKeepsThePromise) {
  check_lines<float>(50);
  check_lines<double>(8);
}

TEST(Ranks, TheShapesSayWhichItIs) {
  const auto output = [](const Dims& input, const Dims& weight, const Conv2dOptions& options = {}) {
    return conv2d_output({DType::float32, input}, {DType::float32, weight}, options).shape;
  };
  EXPECT_EQ(output({9}, {3}), Dims({7}));
  EXPECT_EQ(output({4, 8, 9}, {2, 8, 3}), Dims({4, 2, 7}));
  EXPECT_EQ(output({4, 8, 9}, {2, 8, 3}, {.rank = 3}), Dims({3, 1, 7}));
  EXPECT_EQ(output({4, 8, 9}, {2, 3, 3}), Dims({3, 6, 7}));
  EXPECT_EQ(output({2, 4, 8, 9}, {5, 2, 1, 2, 3}, {.stride = {2, 1, 3}}), Dims({5, 2, 7, 3}));
  EXPECT_EQ(message_of<ValueError>([&] {
              output({4, 8, 9}, {2, 3, 3}, {.rank = 1});
            }),
            "conv1d: input has 8 channels but weight (2, 3, 3) with groups=1 expects 3");
  EXPECT_EQ(message_of<ValueError>([&] {
              output({4, 8, 9}, {2, 3, 3}, {.stride = {1, 2}});
            }),
            "conv3d: stride must be one number, or one for each of 3 axes, not (1, 2)");
  EXPECT_EQ(message_of<ValueError>([&] { output({9}, {3}, {.rank = 4}); }),
            "conv: rank must be 1, 2 or 3, not 4");
}

}  // namespace
}  // namespace faltung::test
