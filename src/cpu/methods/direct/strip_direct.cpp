// The direct sum of a 1x1 kernel on planes, with SIMD lanes along the pixels.
//
// A block's pixels count as one long row, which is cut into strips of a few vectors. Each strip
// goes through all output channels while its inputs are in the first-level cache. Where the rows of
// a block follow one another in an array, nothing is staged or transposed.
#include <algorithm>
#include <type_traits>

#include "core/workspace.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/sums/strip_sum.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/panels.h"
#include "cpu/methods/sum_limits.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 2;

// Sizes count scalars.
struct StripShape {
  TileGrid blocks;
  Index outputs;  // Of a group.
  Index lanes;
  Index most_vectors;
  Index scalar_bytes;
  Index pass_channels;

  Index pixels() const { return blocks.rows.tile_outputs() * blocks.cols.tile_outputs(); }
  // Whether strips can cover this many pixels and no more.
  bool covers(Index count) const { return count >= most_vectors * lanes || count % lanes == 0; }
  Index passes() const { return ceil_div(blocks.in_channels, pass_channels); }
  Index bundles() const { return ceil_div(outputs, kStripOutputs); }
  Index bundle_size() const { return kStripOutputs * blocks.in_channels; }
  Index stage_pitch() const {
    const Index line = kCacheLine / scalar_bytes;
    return odd(ceil_div(pixels(), line)) * line;
  }
};

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct Scratch {
  Scratch(const StripShape& shape, Carver& carver) {
    const Index each = shape.scalar_bytes / static_cast<Index>(sizeof(T));
    const Index strip = each * shape.most_vectors * shape.lanes;
    packed = carver.take<T>(strip * shape.pass_channels);
    sums = carver.take<T>(shape.passes() > 1 ? strip * shape.outputs : 0);
    bias = carver.take<T>(each * shape.outputs);
    inputs = carver.take<T>(each * shape.blocks.in_channels * shape.stage_pitch());
    outputs = carver.take<T>(each * shape.outputs * shape.stage_pitch());
  }

  T* packed;
  T* sums;  // Of a strip, between passes.
  T* bias;
  T* inputs;  // Of a block that cannot stay in its array.
  T* outputs;
};

std::size_t weight_bytes(const Problem& problem, const StripShape& shape) {
  return static_cast<std::size_t>(round_up(
      problem.groups * shape.bundles() * shape.bundle_size() * shape.scalar_bytes, kCacheLine));
}

Rooms rooms_of(const Problem& problem, const StripShape& shape) {
  Carver carver;
  Scratch<std::byte>(shape, carver);
  return {weight_bytes(problem, shape), carver.used(), problem.max_workspace};
}

template <class Stored, class T>
class StripDirect final : public Executable {
 public:
  StripDirect(const Problem& problem, const StripShape& shape) : problem_(problem), shape_(shape) {}

  std::size_t workspace_bytes(int workers) const override { return rooms_.bytes(workers); }

  std::size_t prepared_bytes() const override { return weight_bytes(problem_, shape_); }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    const Team team = context.team.at_most(
        useful_workers(real(static_cast<Index>(prepared_bytes())) / 2, context.team.size()));
    const Index bundles = shape_.bundles();
    team.for_each(problem_.groups * bundles, [&](Index task, int /*worker*/) {
      pack_filters(load_, problem_, operands, outputs_of(task / bundles, {task % bundles, 1}),
                   {0, problem_.in_channels}, kStripOutputs,
                   reinterpret_cast<T*>(to) + task * shape_.bundle_size());
    });
  }

  void run(const Operands& operands, const Context& context) const override {
    const auto* weights = reinterpret_cast<const T*>(prepared_weights(*this, operands, context));
    const Index blocks = shape_.blocks.tiles();
    const Index task_bundles =
        ceil_div(shape_.bundles(), context.team.parts_of_each(problem_.groups * blocks));
    const Index runs = ceil_div(shape_.bundles(), task_bundles);
    // In runs, since the end of one block prefetches the start of the next.
    context.team.for_each_apart(problem_.groups * runs * blocks, [&](Index task, int worker) {
      const Index group = task / blocks / runs;
      const Range bundles = part_of(shape_.bundles(), task_bundles, task / blocks % runs);
      Carver carver(context.workspace + rooms_.start(worker));
      multiply(operands,
               {shape_.blocks.at(task % blocks), group, outputs_of(group, bundles),
                weights + (group * shape_.bundles() + bundles.first) * shape_.bundle_size()},
               {shape_, carver}, context.team);
    });
  }

 private:
  struct Job {
    Tile tile;
    Index group;
    Range outputs;
    const T* weights;
  };

  Range outputs_of(Index group, Range bundles) const {
    const Index first = bundles.first * kStripOutputs;
    return {group * shape_.outputs + first,
            std::min(bundles.count * kStripOutputs, shape_.outputs - first)};
  }

  Bordered<Stored> image_of(const Operands& operands, const Job& job) const {
    return input_of<Stored>(problem_, operands, job.tile.image, job.group);
  }

  Window inputs_of(const Tile& tile) const {
    const auto along = [](const Axis& axis, Samples outputs) -> Samples {
      return {axis.position(outputs.first, 0), axis.stride, outputs.count};
    };
    return {{0, problem_.in_channels},
            along(problem_.rows, tile.rows),
            along(problem_.cols, tile.cols)};
  }

  // Whether the window is one run of each plane, with room for a strip.
  bool is_one_run(const Bordered<Stored>& image, const Window& window) const {
    const Strides& stride = image.planes.stride;
    const auto& [channels, rows, cols] = window;
    return shape_.covers(rows.count * cols.count) && stride.col == 1 && cols.step == 1 &&
           (rows.count == 1 || (rows.step == 1 && stride.row == cols.count)) &&
           inside_part(rows, image.rows).count == rows.count &&
           inside_part(cols, image.cols).count == cols.count;
  }

  void multiply(const Operands& operands, const Job& job, const Scratch<T>& scratch,
                const Team& team) const {
    const Tile& tile = job.tile;
    const Index pixels = tile.rows.count * tile.cols.count;
    const Strides staged{shape_.stage_pitch(), tile.cols.count, 1};
    const Bordered<Stored> image = image_of(operands, job);
    const Window inputs = inputs_of(tile);
    const Window outputs{job.outputs, tile.rows, tile.cols};
    const Planes<Stored> result = operands.output.as<Stored>().item(tile.image);

    Planes<const T> from{scratch.inputs, staged};
    Planes<T> to{scratch.outputs, staged};
    if constexpr (std::is_same_v<Stored, T>) {
      if (is_one_run(image, inputs))
        from = image.planes.at(0, inputs.rows.first, inputs.cols.first);
      if (is_one_run(output_of<T>(problem_, operands, tile.image), outputs))
        to = result.at(job.outputs.first, tile.rows.first, tile.cols.first);
    }
    if (from.data == scratch.inputs) {
      load_window(load_, image, inputs, {scratch.inputs, staged});
      // Stale values in unused lanes would do no harm, unless they were slow denormals.
      load_.fill_zero({scratch.inputs + pixels, staged},
                      {problem_.in_channels, 1, round_up(pixels, shape_.lanes) - pixels});
    }
    load_bias<Stored>(operands, job.outputs, scratch.bias);

    for_each_part(ceil_div(pixels, shape_.lanes), shape_.most_vectors, [&](Range vectors) {
      team.checkpoint();
      // A ragged last strip overlaps the one before.
      const Index first =
          std::clamp<Index>(pixels - vectors.count * shape_.lanes, 0, vectors.first * shape_.lanes);
      for_each_part(problem_.in_channels, shape_.pass_channels, [&](Range channels) {
        const bool last = channels.end() == problem_.in_channels;
        kernels_.sum({.from = from.at(channels.first).data + first,
                      .from_pitch = from.stride.channel,
                      .packed = scratch.packed,
                      .weights = job.weights + channels.first * kStripOutputs,
                      .bundle_pitch = shape_.bundle_size(),
                      .earlier = channels.first > 0 ? scratch.sums : nullptr,
                      .bias = last && operands.bias != nullptr ? scratch.bias : nullptr,
                      .to = last ? to.data + first : scratch.sums,
                      .to_pitch = last ? to.stride.channel : vectors.count * shape_.lanes,
                      .channels = channels.count,
                      .outputs = job.outputs.count,
                      .vectors = vectors.count});
      });
    });
    if (to.data == scratch.outputs) store_window(store_, to.read_only(), outputs, result);
  }

  Problem problem_;
  StripShape shape_;
  Rooms rooms_ = rooms_of(problem_, shape_);
  StripKernels<T> kernels_ = strip_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

Work work_of(const Machine& machine, const StripShape& shape) {
  const Problem& problem = machine.problem;
  const Index vectors = ceil_div(shape.pixels(), shape.lanes);
  const double strips = real(ceil_div(vectors, shape.most_vectors));
  const double weights = real(shape.bundles() * shape.bundle_size() * shape.scalar_bytes);
  const double calls = strips * real(shape.passes() * shape.bundles());
  const double accumulators = real(vectors) / strips * real(shape.outputs) / real(shape.bundles());

  Work task;
  // Few accumulators wait for loads, or for one another.
  task.add(Unit::panel_sum, strips * real(shape.bundles() * problem.in_channels) *
                                std::max(accumulators * machine.aligned_multiply_add, 9.0));
  task.add(Unit::sum_end, calls * (accumulators + 8));
  task.add(Unit::call, 1 + strips * real(shape.passes()) / 2);
  task.add_traffic(strips * weights, weights);

  const auto move = [&](Transfer::Array array, Index channels, Index step, bool one_run) {
    const Extents size{channels, shape.blocks.rows.tile_outputs(),
                       shape.blocks.cols.tile_outputs()};
    const bool stays =
        one_run && shape.covers(shape.pixels()) && problem.dtype == problem.compute_type();
    const Transfer transfer{array, size, Packing::planar, step, 1, stays};
    task.add(stays ? machine.lines(transfer) : machine.transfer(transfer));
    const double bytes = real(channels * shape.stage_pitch() * shape.scalar_bytes);
    if (!stays) task.add_traffic(2 * bytes, 2 * bytes + weights);
  };
  const auto plain = [](const Axis& axis) {
    return axis.stride == 1 && axis.pad_before == 0 && axis.pad_after == 0;
  };
  move(Transfer::Array::input, problem.in_channels, problem.cols.stride,
       problem.input_packing == Packing::planar && plain(problem.rows) && plain(problem.cols));
  move(Transfer::Array::output, shape.outputs, 1, problem.output_packing == Packing::planar);

  Work all;
  all.add_stage(task, real(problem.groups) * real(shape.blocks.tiles()));
  all.add(machine.copy({kStripOutputs, 1, problem.in_channels}, Packing::planar,
                       Packing::channels_last),
          real(problem.groups * shape.bundles()));
  all.add_traffic(2 * real(problem.groups) * weights, 2 * real(problem.groups) * weights);
  return all;
}

}  // namespace

Offer offer_strip_direct(const Problem& problem) {
  if (problem.rows.kernel * problem.cols.kernel > 1) return {{}, "the kernel is not 1x1"};
  if (problem.in_channels > kMostTerms) return {{}, "an output has too many terms"};
  const Machine machine(problem);
  const Index most_vectors = strip_kernels<float>().most_vectors;
  // A pass's inputs fill half of the first-level cache.
  const Index cached = machine.cache.l1 / (2 * most_vectors * machine.lanes * machine.scalar_bytes);
  const Index pass_channels =
      even_part(problem.in_channels, std::clamp(cached, kMostPassTerms / 4, kMostPassTerms));
  Shortlist<StripShape> best(kOffered, problem.max_workspace);
  for (Index pixels = 2048; pixels >= 16; pixels /= 2) {
    const Index width = even_part(problem.cols.output(), pixels);
    const StripShape shape{TileGrid::of_blocks(problem, pixels / width, width),
                           problem.out_channels,
                           machine.lanes,
                           most_vectors,
                           machine.scalar_bytes,
                           pass_channels};
    best.consider(shape, work_of(machine, shape), rooms_of(problem, shape).bytes(1));
  }
  Offer offer;
  best.add_to(offer, [&](const StripShape& shape) -> Candidate {
    return {.detail = message("lanes along planes, blocks of ", shape.blocks.rows.tile_outputs(),
                              "x", shape.blocks.cols.tile_outputs()),
            .flops = direct_flops(problem),
            .build = [problem, shape] { return make_typed<StripDirect>(problem, shape); }};
  });
  return offer;
}

}  // namespace faltung::cpu
