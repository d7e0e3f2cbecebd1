// The direct sum of a small kernel on planes, straight from the input array to the output array.
//
// Such a sum costs little more than a copy, so only the rims of a block, whose windows meet the
// border, go through a stage. SIMD lanes run along the rows.
#include <algorithm>
#include <array>

#include "core/workspace.h"
#include "cpu/cost/cost.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/sums/rolling_sum.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/sum_limits.h"
#include "cpu/simd/isa.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 2;

// Sizes count scalars.
struct RollingShape {
  TileGrid blocks;
  Index lanes;
  Index scalar_bytes;
  Extents taps;  // Of a pass.

  Index passes() const { return ceil_div(blocks.in_channels, taps.channels); }
  Index summed_rows() const { return round_up(blocks.rows.tile_outputs(), kRollingRows); }
  Index summed_cols() const { return round_up(blocks.cols.tile_outputs(), lanes); }
};

struct Scratch {
  Scratch(const RollingShape& shape, Carver& carver) {
    const Index rows = shape.summed_rows();
    const Index cols = shape.summed_cols();
    const auto take = [&](Index count) {
      return carver.take<std::byte>(count * shape.scalar_bytes);
    };
    carried = take(rows * cols);
    inputs =
        take(shape.taps.channels * (rows + shape.taps.rows - 1) * (cols + shape.taps.cols - 1));
    outputs = take(rows * cols);
  }

  void* carried;
  void* inputs;  // Of a piece that cannot stay in its array.
  void* outputs;
};

Rooms rooms_of(const Problem& problem, const RollingShape& shape) {
  Carver carver;
  Scratch(shape, carver);
  return {0, carver.used(), problem.max_workspace};
}

// Some outputs as a rim, those whose windows lie inside the input, and another rim. Either rim may
// be empty. A short middle is not worth the cut, and is left to the first.
std::array<Range, 3> pieces_of(const Axis& axis, const Samples& outputs, Index step) {
  const auto rim = [&](Index beyond) { return round_up(std::max<Index>(0, beyond), step); };
  const Index before = rim(-axis.position(outputs.first, 0));
  const Index after =
      rim(axis.position(outputs.at(outputs.count - 1), axis.kernel - 1) + 1 - axis.input);
  const Index middle = outputs.count - before - after;
  if (middle < 4 * (before + after)) return {Range{outputs.first, outputs.count}};
  return {Range{outputs.first, before}, Range{outputs.first + before, middle},
          Range{outputs.first + before + middle, after}};
}

template <class T>
class RollingDirect final : public Executable {
 public:
  RollingDirect(const Problem& problem, const RollingShape& shape)
      : problem_(problem), shape_(shape) {}

  std::size_t workspace_bytes(int workers) const override { return rooms_.bytes(workers); }

  void run(const Operands& operands, const Context& context) const override {
    TileGrid grid = shape_.blocks;
    grid.rows.cut_tiles(context.team.parts_of_each(problem_.groups * grid.tiles()), kRollingRows);
    context.team.for_each_apart(problem_.groups * grid.tiles(), [&](Index task, int worker) {
      const auto [group, tile] = grid.in_memory_order(problem_.groups, task);
      Carver carver(context.workspace + rooms_.start(worker));
      const Scratch scratch(shape_, carver);
      for (Index out = 0; out < problem_.out_channels; ++out) {
        context.team.checkpoint();
        sum_tile(operands, tile, group, out, scratch);
      }
    });
  }

 private:
  struct Job {
    Bordered<T> image;
    Planes<const T> filter;
    Planes<T> output;
    T bias;
  };

  void sum_tile(const Operands& operands, const Tile& tile, Index group, Index out,
                const Scratch& scratch) const {
    const Index channel = group * problem_.out_channels + out;
    Job job{input_of<T>(problem_, operands, tile.image, group),
            operands.weight.as<const T>().item(channel),
            operands.output.as<T>().item(tile.image).at(channel), 0};
    load_bias<T>(operands, {channel, 1}, &job.bias);
    const std::array cols = pieces_of(problem_.cols, tile.cols, shape_.lanes);
    for (const Range rows : pieces_of(problem_.rows, tile.rows, kRollingRows)) {
      // The middle goes first, and draws the rims' lines into the cache on its way.
      for (const Range some : {cols[1], cols[0], cols[2]}) {
        if (rows.count > 0 && some.count > 0) sum_piece(job, rows, some, scratch);
      }
    }
  }

  void sum_piece(const Job& job, Range rows, Range cols, const Scratch& scratch) const {
    const Index height = std::max(rows.count, kRollingRows);
    const Index width = std::max(cols.count, shape_.lanes);
    const Samples down{problem_.rows.position(rows.first, 0), 1, problem_.rows.span(height)};
    const Samples along{problem_.cols.position(cols.first, 0), 1, problem_.cols.span(width)};
    const bool reads = job.image.planes.stride.col == 1 &&
                       inside_part(down, job.image.rows).count == down.count &&
                       inside_part(along, job.image.cols).count == along.count;
    const Planes<T> stage{static_cast<T*>(scratch.inputs),
                          {down.count * along.count, along.count, 1}};
    const Planes<T> target = job.output.at(0, rows.first, cols.first);
    const bool writes = target.stride.col == 1 && height == rows.count && width == cols.count;
    const Planes<T> to =
        writes ? target : Planes<T>{static_cast<T*>(scratch.outputs), {0, width, 1}};
    for (Index pass = 0; pass < shape_.passes(); ++pass) {
      const Range channels = part_of(problem_.in_channels, shape_.taps.channels, pass);
      if (!reads) load_window(copy_, job.image, {channels, down, along}, stage);
      roll_({.input = reads ? job.image.planes.at(channels.first, down.first, along.first)
                            : stage.read_only(),
             .weights = job.filter.at(channels.first),
             .taps = {channels.count, shape_.taps.rows, shape_.taps.cols},
             .rows = height,
             .cols = width,
             .carried = static_cast<T*>(scratch.carried),
             .resumes = pass > 0,
             .to = {pass + 1 < shape_.passes() ? nullptr : to.data, to.stride.row},
             .bias = job.bias,
             .prefetches = prefetches_});
    }
    if (!writes) copy_.copy_strictly(to.read_only(), target, {1, rows.count, cols.count});
  }

  Problem problem_;
  RollingShape shape_;
  Rooms rooms_ = rooms_of(problem_, shape_);
  // Hardware does not follow several rows within a page. On longer ones AMD's does better alone.
  bool prefetches_ = is_intel() || problem_.cols.input * shape_.scalar_bytes <= 4096;
  RollingSum<T> roll_ = rolling_kernel<T>();
  CopyKernels<T, T> copy_ = copy_kernels<T, T>();
};

// For one filter. It takes the rims of the first block of a row for those of every block.
Work sums_work(const Machine& machine, const RollingShape& shape) {
  const Problem& problem = machine.problem;
  const double channels = real(problem.in_channels);
  const double passes = real(shape.passes());
  const double steps = real(shape.summed_rows() / kRollingRows);
  const double input_rows = channels * real(shape.taps.rows + kRollingRows - 1);
  const double taps = channels * real(shape.taps.rows * shape.taps.cols);
  Work work;
  for (const Range cols :
       pieces_of(problem.cols, shape.blocks.cols.outputs_of_tile(0), shape.lanes)) {
    if (cols.count == 0) continue;
    const Index vectors = ceil_div(cols.count, shape.lanes);
    const double blocks = real(ceil_div(vectors, kRollingVectors));
    // Few vectors cannot hide a multiply-add's latency.
    const double slots = std::max(real(vectors), 3.5 * blocks);
    work.add(Unit::sweep_sum, steps * kRollingRows * taps * slots * machine.multiply_add);
    work.add(Unit::sweep_load, steps * input_rows * (real(shape.taps.cols * vectors) + 4 * blocks));
    work.add(Unit::sum_end, steps * passes * (kRollingRows * real(vectors) + 4 * blocks) / 2);
    work.add(Unit::call, 1 + passes * steps / 4);
    const Index first = problem.cols.position(cols.first, 0);
    const Extents window{shape.taps.channels, problem.rows.span(shape.summed_rows()),
                         problem.cols.span(std::max(cols.count, shape.lanes))};
    const bool at_rim = first < 0 || first + window.cols > problem.cols.input;
    if (at_rim || problem.input_packing != Packing::planar)
      work.add(machine.copy(window, problem.input_packing, Packing::planar), passes);
    if (at_rim) work.add(Unit::copy_row, 2 * channels * real(window.rows));
    if (cols.count < shape.lanes || problem.output_packing != Packing::planar)
      work.add(
          machine.copy({1, shape.summed_rows(), cols.count}, Packing::planar, Packing::scattered));
  }
  const double row_bytes = real(problem.cols.span(shape.summed_cols()) * shape.scalar_bytes);
  work.add_traffic(steps * input_rows * row_bytes, input_rows / passes * row_bytes);
  return work;
}

Work work_of(const Machine& machine, const RollingShape& shape) {
  const Problem& problem = machine.problem;
  const Index rows = shape.blocks.rows.tile_outputs();
  const Index cols = shape.blocks.cols.tile_outputs();
  Work block;
  // Nothing hides the wait for the lines of a block that is staged whole.
  const bool staged =
      problem.input_packing != Packing::planar ||
      pieces_of(problem.cols, shape.blocks.cols.outputs_of_tile(0), shape.lanes)[1].count == 0;
  const auto touch = [&](Transfer::Array array, Extents size, Packing packing, Index times) {
    const bool prefetched = !staged || array == Transfer::Array::output;
    block.add(machine.lines({array, size, packing, 1, 1, prefetched}), real(times));
  };
  const Extents window{problem.in_channels, problem.rows.span(rows), problem.cols.span(cols)};
  touch(Transfer::Array::input, window, problem.input_packing, 1);
  touch(Transfer::Array::output, {1, rows, cols}, problem.output_packing, problem.out_channels);
  block.add(sums_work(machine, shape), real(problem.out_channels));
  const double bytes = real(window.channels * window.rows * window.cols * shape.scalar_bytes);
  block.add_traffic(real(problem.out_channels - 1) * bytes, bytes);
  Work all;
  all.add_stage(block, real(problem.groups) * real(shape.blocks.tiles()));
  return all;
}

}  // namespace

Offer offer_rolling_direct(const Problem& problem) {
  const Index taps = problem.rows.kernel * problem.cols.kernel;
  if (problem.rows.kernel == 1) return {{}, "the kernel has one row"};
  if (taps > kMostRunningTerms || problem.in_channels > kMostTerms / taps)
    return {{}, "an output has too many terms"};
  for (const Axis& axis : {problem.rows, problem.cols}) {
    if (axis.stride > 1 || axis.dilation > 1) return {{}, "it has a stride or a dilation"};
  }
  if (problem.dtype != problem.compute_type()) return {{}, "the sums are wider than the arrays"};
  const Machine machine(problem);
  Shortlist<RollingShape> best(kOffered, problem.max_workspace);
  for (Index cols = 4096; cols >= 64; cols /= 4) {
    for (Index rows = 64 * kRollingRows; rows > kRollingRows; rows /= 2) {
      RollingShape shape{TileGrid::of_blocks(problem, rows, cols),
                         machine.lanes,
                         machine.scalar_bytes,
                         {even_part(problem.in_channels, kMostRunningTerms / taps),
                          problem.rows.kernel, problem.cols.kernel}};
      shape.blocks.rows.round_tiles_to(kRollingRows);
      shape.blocks.cols.round_tiles_to(kRollingVectors * machine.lanes);
      // The rims should find their lines in the cache, and the stage stays small.
      if (shape.summed_rows() * shape.summed_cols() * shape.scalar_bytes > machine.cache.l2 &&
          rows > 2 * kRollingRows)
        continue;
      best.consider(shape, work_of(machine, shape), rooms_of(problem, shape).bytes(1));
    }
  }
  Offer offer;
  best.add_to(offer, [&](const RollingShape& shape) -> Candidate {
    return {.detail = message("in place, blocks of ", shape.blocks.rows.tile_outputs(), "x",
                              shape.blocks.cols.tile_outputs()),
            .flops = direct_flops(problem),
            .build = [problem, shape]() -> std::unique_ptr<Executable> {
              if (problem.dtype == DType::float64)
                return std::make_unique<RollingDirect<double>>(problem, shape);
              return std::make_unique<RollingDirect<float>>(problem, shape);
            }};
  });
  return offer;
}

}  // namespace faltung::cpu
