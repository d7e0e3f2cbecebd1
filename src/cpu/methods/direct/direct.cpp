// The direct sum, which takes every problem.
//
// A task owns a block of outputs. It goes through the taps in passes: each copies the inputs that
// its taps meet into a dense stage, where a stride has become separate phases and a border has
// become values, so that the kernel needs only a table of offsets. Passes also keep any one
// running sum short, which keeps the rounding error of huge kernels small.
#include <algorithm>
#include <cstdint>
#include <numeric>
#include <type_traits>
#include <utility>

#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"
#include "cpu/methods/methods.h"

#include "cpu/kernels/sums/direct_sum.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr Index kPassTaps = 512;      // With their offsets and weights, a third of the L1 cache.
constexpr Index kPassChannels = 32;   // Each is a separate stream from the stage.
constexpr Index kBlockChannels = 64;  // Output channels that share the cost of staging.
constexpr Index kBlockCols = 512;
constexpr Index kPassesPerSum = 64;  // More are added in float64, or the error would keep growing.
constexpr Index kMaxHalo = 128;      // Taps that are spread wider go in separate passes.
constexpr Index kEnoughTasks = 128;
constexpr Index kLeastTaskVectors = 48;  // Fewer outputs would not repay gathering the weights.

// How one axis is cut into blocks of outputs and of taps, and how a pair of those is staged.
struct AxisBlocks {
  AxisBlocks(const Axis& given, Index most_taps)
      : axis(given),
        period(lattice_of(axis).period),
        spacing(lattice_of(axis).spacing),
        taps(even_part(axis.kernel, std::min(most_taps, (kMaxHalo / spacing + 1) * period))),
        outputs(axis.output()) {}

  Index blocks() const { return ceil_div(axis.output(), outputs); }
  Index passes() const { return ceil_div(axis.kernel, taps); }
  Index phases(Index tap_count) const { return std::min(period, tap_count); }
  Index halo(Index tap_count) const { return (tap_count - 1) / period * spacing; }
  Samples inputs(Range out, Range tap, Index phase) const {
    return {axis.position(out.first, tap.first + phase), axis.stride, out.count + halo(tap.count)};
  }

  Axis axis;
  Index period;  // As in Lattice.
  Index spacing;
  Index taps;
  Index outputs;
};

struct DirectShape {
  Index lanes;
  Index scalar_bytes;
  AxisBlocks cols;
  AxisBlocks rows;
  Index pass_channels;
  Index block_channels;
  Index in_channels;

  Index row_vectors() const { return ceil_div(cols.outputs, lanes); }
  Index spots() const { return rows.outputs * row_vectors(); }
  Index passes() const {
    return ceil_div(in_channels, pass_channels) * rows.passes() * cols.passes();
  }
  Index pass_taps() const { return pass_channels * rows.taps * cols.taps; }

  // The stage is [row phase][col phase][channel][row][col].
  Index row_pitch() const { return row_vectors() * lanes + cols.halo(cols.taps); }
  Index channel_pitch() const {
    return (ceil_div((rows.outputs + rows.halo(rows.taps)) * row_pitch(), lanes) | 1) * lanes;
  }
  Index phase_pitch() const { return pass_channels * channel_pitch(); }
  Index stage_size() const {
    return rows.phases(rows.taps) * cols.phases(cols.taps) * phase_pitch();
  }
  // The sums are [output channel][row][col].
  Index sum_pitch() const { return (spots() | 1) * lanes; }

  Index tasks(const Problem& problem) const {
    return problem.batch * problem.groups * ceil_div(problem.out_channels, block_channels) *
           rows.blocks() * cols.blocks();
  }
};

template <class T>
struct Scratch {
  Scratch(const DirectShape& shape, Carver& carver)
      : stage(carver.take<T>(shape.stage_size())),
        sums(carver.take<T>(shape.block_channels * shape.sum_pitch())),
        totals(carver.take<double>(
            shape.passes() > kPassesPerSum ? shape.block_channels * shape.sum_pitch() : 0)),
        weights(carver.take<T>(shape.block_channels * shape.pass_taps())),
        bias(carver.take<T>(shape.block_channels)),
        spots(carver.take<std::int32_t>(shape.spots())),
        taps(carver.take<std::int32_t>(shape.pass_taps())),
        places(carver.take<Index>(shape.spots())) {}

  T* stage;
  T* sums;
  double* totals;
  T* weights;
  T* bias;
  std::int32_t* spots;
  std::int32_t* taps;
  Index* places;
};

std::size_t worker_bytes(const DirectShape& shape) {
  Carver carver;
  if (shape.scalar_bytes == 4) {
    Scratch<float>(shape, carver);
  } else {
    Scratch<double>(shape, carver);
  }
  return carver.used();
}

template <class Stored, class T>
class Direct final : public Executable {
 public:
  Direct(const Problem& problem, const DirectShape& shape)
      : problem_(problem), shape_(shape), rooms_(0, worker_bytes(shape), problem.max_workspace) {}

  std::size_t workspace_bytes(int workers) const override { return rooms_.bytes(workers); }

  void run(const Operands& operands, const Context& context) const override {
    context.team.for_each_with_next(
        shape_.tasks(problem_), [&](Index task, Index next, int worker) {
          Carver carver(context.workspace + rooms_.start(worker));
          compute_block(operands, block_of(task), next, Scratch<T>(shape_, carver), context.team);
        });
  }

 private:
  struct Block {
    Index image;
    Index group;
    Range channels;  // Among all groups' outputs.
    Range rows;
    Range cols;
  };

  struct Pass {
    Range channels;  // Within the group.
    Range rows;
    Range cols;

    Index taps() const { return channels.count * rows.count * cols.count; }
  };

  Block block_of(Index task) const {
    const auto next = [&task](Index total, Index size) {
      const Index parts = ceil_div(total, size);
      return part_of(total, size, std::exchange(task, task / parts) % parts);
    };
    Range channels = next(problem_.out_channels, shape_.block_channels);
    const Range cols = next(problem_.cols.output(), shape_.cols.outputs);
    const Range rows = next(problem_.rows.output(), shape_.rows.outputs);
    const Index group = task % problem_.groups;
    channels.first += group * problem_.out_channels;
    return {task / problem_.groups, group, channels, rows, cols};
  }

  Pass pass_of(Index index) const {
    const Index col_passes = shape_.cols.passes();
    const Index row_passes = shape_.rows.passes();
    return {part_of(problem_.in_channels, shape_.pass_channels, index / col_passes / row_passes),
            part_of(problem_.rows.kernel, shape_.rows.taps, index / col_passes % row_passes),
            part_of(problem_.cols.kernel, shape_.cols.taps, index % col_passes)};
  }

  // With all phases of the rows, unless there is only one.
  Upcoming upcoming_inputs(const Operands& operands, const Block& block, const Pass& pass) const {
    Samples rows = shape_.rows.inputs(block.rows, pass.rows, 0);
    if (shape_.rows.phases(pass.rows.count) > 1) rows = {rows.first, 1, rows.count * rows.step};
    return upcoming_window(input_of<Stored>(problem_, operands, block.image, block.group),
                           {pass.channels, rows, shape_.cols.inputs(block.cols, pass.cols, 0)});
  }

  // `next` is the task that follows, or -1.
  void compute_block(const Operands& operands, const Block& block, Index next,
                     const Scratch<T>& scratch, const Team& team) const {
    load_bias<Stored>(operands, block.channels, scratch.bias);
    const Index passes = shape_.passes();
    const Window window{block.channels,
                        {block.rows.first, 1, block.rows.count},
                        {block.cols.first, 1, block.cols.count}};
    const bool long_sum = passes > kPassesPerSum;
    const Planes<T> sums{scratch.sums,
                         {shape_.sum_pitch(), round_up(block.cols.count, shape_.lanes), 1}};
    const Planes<Stored> output = operands.output.as<Stored>().item(block.image);
    Planes<T> results = sums;
    if constexpr (std::is_same_v<Stored, T>) {
      if (output.stride.col == 1 && block.cols.count >= shape_.lanes && !long_sum)
        results = output.at(block.channels.first, block.rows.first, block.cols.first);
    }
    const bool staged = results.data == sums.data;
    const Index spots = list_spots(block, staged, scratch.spots, shape_.row_pitch());
    Upcoming outputs = upcoming_window(output_of<Stored>(problem_, operands, block.image), window);
    outputs.during(passes * spots * block.channels.count);
    for (Index index = 0; index < passes; ++index) {
      const Pass pass = pass_of(index);
      Upcoming inputs;
      if (index + 1 < passes) {
        inputs = upcoming_inputs(operands, block, pass_of(index + 1));
      } else if (next >= 0) {
        inputs = upcoming_inputs(operands, block_of(next), pass_of(0));
      }
      inputs.during(spots * block.channels.count);
      team.checkpoint();
      stage_inputs(operands, block, pass, scratch);
      gather_weights(operands, block, pass, scratch);
      list_taps(pass, scratch);
      const Planes<T> to = index + 1 == passes ? results : sums;
      if (index == 0 || index + 1 == passes)
        list_spots(block, to.data == sums.data, scratch.places, to.stride.row);
      const bool add_bias = index + 1 == passes && operands.bias != nullptr && !long_sum;
      kernels_.sum({.input = scratch.stage,
                    .spots = scratch.spots,
                    .taps = scratch.taps,
                    .weights = scratch.weights,
                    .earlier = index % kPassesPerSum > 0 ? scratch.sums : nullptr,
                    .bias = add_bias ? scratch.bias : nullptr,
                    .to = to.data,
                    .places = scratch.places,
                    .spot_count = spots,
                    .tap_count = pass.taps(),
                    .channels = block.channels.count,
                    .earlier_pitch = shape_.sum_pitch(),
                    .to_pitch = to.stride.channel,
                    .upcoming = {&inputs, staged ? &outputs : nullptr}});
      if (long_sum && ((index + 1) % kPassesPerSum == 0 || index + 1 == passes)) {
        add_to_totals(block.channels.count, spots, index < kPassesPerSum, index + 1 == passes,
                      scratch);
      }
    }
    if (staged) store_window(store_, sums.read_only(), window, output);
  }

  // The last time, the sums become the results.
  void add_to_totals(Index channels, Index spots, bool first, bool last,
                     const Scratch<T>& scratch) const {
    for (Index channel = 0; channel < channels; ++channel) {
      T* sums = scratch.sums + channel * shape_.sum_pitch();
      double* totals = scratch.totals + channel * shape_.sum_pitch();
      for (Index i = 0; i < spots * shape_.lanes; ++i) {
        totals[i] = (first ? 0 : totals[i]) + sums[i];
        if (last) sums[i] = static_cast<T>(totals[i] + scratch.bias[channel]);
      }
    }
  }

  // Unless rows have room for whole vectors, a ragged last one overlaps the one before.
  template <class Offset>
  Index list_spots(const Block& block, bool has_room, Offset* to, Index pitch) const {
    const Index last = block.cols.count - (has_room ? 1 : shape_.lanes);
    Index count = 0;
    for (Index row = 0; row < block.rows.count; ++row) {
      for (Index col = 0; col < block.cols.count; col += shape_.lanes)
        to[count++] = static_cast<Offset>(row * pitch + std::min(col, last));
    }
    return count;
  }

  // In the order of the weights: [channel][row][col].
  void list_taps(const Pass& pass, const Scratch<T>& scratch) const {
    const AxisBlocks& rows = shape_.rows;
    const AxisBlocks& cols = shape_.cols;
    const Index phase_pitch = shape_.phase_pitch();
    const Index row_phase_pitch = cols.phases(cols.taps) * phase_pitch;
    std::int32_t* taps = scratch.taps;
    const auto repeat = [taps](Index count, Index copy, Index shift) {
      for (Index tap = 0; tap < count; ++tap) {
        taps[copy * count + tap] = taps[tap] + static_cast<std::int32_t>(shift);
      }
    };
    for (Index col = 0; col < pass.cols.count; ++col) {
      taps[col] = static_cast<std::int32_t>(col % cols.period * phase_pitch +
                                            col / cols.period * cols.spacing);
    }
    for (Index row = 1; row < pass.rows.count; ++row) {
      repeat(pass.cols.count, row,
             row % rows.period * row_phase_pitch +
                 row / rows.period * rows.spacing * shape_.row_pitch());
    }
    for (Index channel = 1; channel < pass.channels.count; ++channel) {
      repeat(pass.rows.count * pass.cols.count, channel, channel * shape_.channel_pitch());
    }
  }

  void stage_inputs(const Operands& operands, const Block& block, const Pass& pass,
                    const Scratch<T>& scratch) const {
    const Bordered<Stored> image = input_of<Stored>(problem_, operands, block.image, block.group);
    const Range whole_vectors{block.cols.first, round_up(block.cols.count, shape_.lanes)};
    for (Index row = 0; row < shape_.rows.phases(pass.rows.count); ++row) {
      for (Index col = 0; col < shape_.cols.phases(pass.cols.count); ++col) {
        const Index phase = row * shape_.cols.phases(shape_.cols.taps) + col;
        load_window(load_, image,
                    {pass.channels, shape_.rows.inputs(block.rows, pass.rows, row),
                     shape_.cols.inputs(whole_vectors, pass.cols, col)},
                    {scratch.stage + phase * shape_.phase_pitch(),
                     {shape_.channel_pitch(), shape_.row_pitch(), 1}});
      }
    }
  }

  void gather_weights(const Operands& operands, const Block& block, const Pass& pass,
                      const Scratch<T>& scratch) const {
    const Tensor<const Stored> weight = operands.weight.as<const Stored>();
    for (Index out = 0; out < block.channels.count; ++out) {
      load_.copy(weight.item(block.channels.first + out)
                     .at(pass.channels.first, pass.rows.first, pass.cols.first),
                 {scratch.weights + out * pass.taps(),
                  {pass.rows.count * pass.cols.count, pass.cols.count, 1}},
                 {pass.channels.count, pass.rows.count, pass.cols.count});
    }
  }

  Problem problem_;
  DirectShape shape_;
  Rooms rooms_;
  DirectKernels<T> kernels_ = direct_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

bool halve(Index& size, Index least) {
  if (size <= least) return false;
  size = std::max(least, ceil_div(size, 2));
  return true;
}

DirectShape choose_shape(const Problem& problem, Index lanes) {
  const AxisBlocks cols(problem.cols, kPassTaps);
  const AxisBlocks rows(problem.rows, kPassTaps / cols.taps);
  const Index channels = std::min(kPassChannels, kPassTaps / (rows.taps * cols.taps));
  DirectShape shape{lanes,
                    static_cast<Index>(size_of(problem.compute_type())),
                    cols,
                    rows,
                    even_part(problem.in_channels, channels),
                    even_part(problem.out_channels, kBlockChannels),
                    problem.in_channels};
  shape.cols.outputs = round_up(even_part(shape.cols.outputs, kBlockCols), lanes);

  // Outputs are given up first: unlike the taps of a pass, they have no bearing on accuracy.
  const std::size_t room =
      std::min(static_cast<std::size_t>(caches().l2 * 3 / 4), problem.max_workspace);
  Index& height = shape.rows.outputs;
  while (worker_bytes(shape) > room &&
         (halve(height, 8) || halve(shape.cols.outputs, 8 * lanes) || halve(height, 1) ||
          halve(shape.block_channels, 8) || halve(shape.pass_channels, 1) ||
          halve(shape.rows.taps, 1) || halve(shape.cols.outputs, lanes) ||
          halve(shape.block_channels, 1) || halve(shape.cols.taps, 1))) {
  }
  while (shape.tasks(problem) < kEnoughTasks && shape.spots() >= 2 * kLeastTaskVectors &&
         height > shape.rows.halo(shape.rows.taps) && halve(height, 1)) {
  }
  return shape;
}

Work work_of(const Machine& machine, const DirectShape& shape) {
  const Problem& problem = machine.problem;
  const double passes = real(shape.passes());
  const double taps =
      real(problem.in_channels) * real(problem.rows.kernel) * real(problem.cols.kernel);
  const double channels = real(shape.block_channels);
  const double spots = real(problem.rows.output()) / real(shape.rows.blocks()) *
                       real(ceil_div(problem.cols.output(), shape.lanes)) /
                       real(shape.cols.blocks());
  // A load that straddles cache lines serves a group of channels.
  const double loads = real(ceil_div(shape.block_channels, direct_kernels<float>().channel_group));
  const double stage = real(shape.stage_size() * shape.scalar_bytes);
  const double sums = spots * channels * real(shape.lanes * shape.scalar_bytes);
  const bool prefetched = shape.passes() > 1 || shape.tasks(problem) >= 16;

  Work pass;
  pass.add(
      machine.transfer({Transfer::Array::input,
                        {shape.pass_channels, shape.rows.outputs + shape.rows.halo(shape.rows.taps),
                         shape.row_pitch()},
                        Packing::planar,
                        problem.cols.stride,
                        1,
                        prefetched}),
      real(shape.rows.phases(shape.rows.taps) * shape.cols.phases(shape.cols.taps)));
  pass.add(Unit::call, 4 + channels / 2);
  pass.add(Unit::vector_copy, (channels / real(shape.lanes) + 1) * real(shape.pass_taps()));
  pass.add(Unit::sum_end, spots * channels);
  pass.add_traffic(stage * (1 + loads) + sums, stage + sums);

  Work task = machine.transfer({Transfer::Array::output,
                                {shape.block_channels, shape.rows.outputs,
                                 std::min(shape.cols.outputs, problem.cols.output())},
                                Packing::planar,
                                1,
                                1,
                                true});
  task.add(pass, passes);
  task.add(Unit::row_sum, spots * taps * channels * machine.multiply_add);
  task.add(Unit::row_load, spots * taps * std::max(0.0, loads - channels / 3));
  task.add(Unit::call, 4);
  Work all;
  all.add_stage(task, real(std::max<Index>(1, shape.tasks(problem))));
  return all;
}

}  // namespace

Offer offer_direct(const Problem& problem) {
  const Machine machine(problem);
  const DirectShape shape = choose_shape(problem, machine.lanes);
  Offer offer;
  offer.candidates.push_back(priced(
      work_of(machine, shape),
      {
          .detail =
              message("lanes along rows, blocks of ", shape.block_channels, "x", shape.rows.outputs,
                      "x", std::min(shape.cols.outputs, problem.cols.output())),
          .flops = direct_flops(problem),
          .workspace_bytes = worker_bytes(shape),
          .build = [problem, shape] { return make_typed<Direct>(problem, shape); },
      }));
  return offer;
}

}  // namespace faltung::cpu
