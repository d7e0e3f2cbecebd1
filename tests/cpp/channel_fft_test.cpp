// The fused FFT with tiles, slabs and blocks that the cost model may never choose on this machine.
#include "cpu/algorithms/channel_fft.h"

#include <gtest/gtest.h>

#include "api/describe.h"
#include "runtime/arena.h"
#include "support/cases.h"

namespace faltung::test {
namespace {

Index random_length(Index least, Random& random) {
  const auto lengths = cpu::fft_lengths();
  return *(std::lower_bound(lengths.begin(), lengths.end(), least) + random.between(0, 8));
}

template <class T>
void check_random_blockings(unsigned first_seed) {
  for (unsigned seed = first_seed; seed < first_seed + 120; ++seed) {
    Random random(seed);
    const Case test = random_case(random);
    Data<T> data(test, random);
    const Problem problem = describe(data.input.view(), data.weight.view(), test.options);
    cpu::ChannelFftShape shape =
        cpu::channel_fft_shape(problem, random_length(Phases(problem.rows).taps(), random),
                               2 * random_length(ceil_div(Phases(problem.cols).taps(), 2), random));
    shape.slab_tiles = random.between(1, std::min<Index>(shape.tiles, 40));
    shape.block_vectors = random.between(1, 3);
    shape.block_channels = shape.lanes * random.between(1, 3);
    shape.uncached_inputs = random.one_in(2);
    shape.line_points = random.between(1, 200);

    const auto plan = cpu::make_channel_fft(problem, shape);
    const Team team(test.options.threads);
    const ArenaLease workspace(plan->workspace_bytes(team.size()));
    std::memset(workspace.data(), 0xFF, plan->workspace_bytes(team.size()));  // NaNs.
    const auto bias = data.bias_view();
    plan->run(
        {as_tensor<const void>(data.input.view()), as_tensor<const void>(data.weight.view()),
         bias ? bias->data : nullptr, bias ? bias->strides[0] : 0, as_tensor(data.output.view())},
        {workspace.data(), team});
    ASSERT_EQ(data.fault(), "") << "seed " << seed << ": " << test.describe();
  }
}

TEST(ChannelFft, AnyBlockingIsRightInFloat32) { check_random_blockings<float>(5000); }
TEST(ChannelFft, AnyBlockingIsRightInFloat64) { check_random_blockings<double>(6000); }

}  // namespace
}  // namespace faltung::test
