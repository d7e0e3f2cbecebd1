#include "cpu/methods/stencil/stencil.h"

#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/rank_one.h"
#include "cpu/guard/watch.h"
#include "cpu/io/typed.h"
#include "cpu/methods/sum_limits.h"

namespace faltung::cpu {
namespace {

struct Tap {
  Index channel;
  Index row;  // -1 for a tap of a separable filter's row,
  Index col;  // and here for one of its column.
};

// Columns of taps that have one height.
struct Columns {
  Index height;
  std::vector<std::int32_t> offsets;
  Index first_tap;
};

// What is done with one filling of the stage.
struct Pass {
  Source source;
  std::vector<Columns> vertical;  // Empty unless the filter is separable.
  std::vector<Columns> sweeps;
};

// The sweeps of every pass, which all filters share, and the taps in the order that they are used.
struct Program {
  explicit Program(const StencilShape& shape) {
    const TileGrid& grid = shape.grid;
    for (Index first = 0; first < grid.channels(); first += passes.back().source.channels.count) {
      Pass& pass = passes.emplace_back(Pass{grid.source_of({first, shape.pass_channels}), {}, {}});
      Window window = grid.taps_of(pass.source);
      window.rows.count = grid.rows.own_taps(pass.source.row_phase);
      window.cols.count = grid.cols.own_taps(pass.source.col_phase);
      shape.separable ? add_separable(shape, window, pass) : add_direct(shape, window, pass);
      sweeps += static_cast<Index>(pass.vertical.size() + pass.sweeps.size());
    }
  }

  void add_direct(const StencilShape& shape, const Window& window, Pass& pass) {
    for_each_part(window.rows.count, kMaxSweepHeight, [&](Range rows) {
      for (Index channel = 0; channel < window.channels.count; ++channel) {
        for (Index col = 0; col < window.cols.count; ++col) {
          add_column(pass.sweeps, rows.count,
                     channel * shape.channel_pitch() + rows.first * shape.row_pitch() +
                         col * shape.depth(),
                     [&](Index i) -> Tap {
                       return {window.channels.first + channel, window.rows.at(rows.first + i),
                               window.cols.at(col)};
                     });
        }
      }
    });
  }

  void add_separable(const StencilShape& shape, const Window& window, Pass& pass) {
    const Index channel = window.channels.first;
    for_each_part(window.rows.count, kMaxSweepHeight, [&](Range rows) {
      add_column(pass.vertical, rows.count, rows.first * shape.row_pitch(), [&](Index i) -> Tap {
        return {channel, window.rows.at(rows.first + i), -1};
      });
    });
    const Index fold = shape.fold();
    // Columns of one height should be neighbours, to share a sweep.
    for (Index height = kMaxSweepHeight; height > 0; --height) {
      for (Index col = 0; col < std::min(fold, window.cols.count); ++col) {
        for_each_part(ceil_div(window.cols.count - col, fold), kMaxSweepHeight, [&](Range rows) {
          if (rows.count != height) return;
          add_column(pass.sweeps, height, (rows.first * fold + col) * shape.depth(),
                     [&](Index i) -> Tap {
                       return {channel, -1, window.cols.at((rows.first + i) * fold + col)};
                     });
        });
      }
    }
  }

  template <class TapAt>
  void add_column(std::vector<Columns>& list, Index height, Index offset, const TapAt& tap_at) {
    const auto count = static_cast<Index>(taps.size());
    if (list.empty() || list.back().height != height ||
        count - list.back().first_tap >= kMostRunningTerms) {
      list.push_back({height, {}, count});
    }
    list.back().offsets.push_back(static_cast<std::int32_t>(offset));
    for (Index i = 0; i < height; ++i) taps.push_back(tap_at(i));
  }

  std::vector<Pass> passes;
  std::vector<Tap> taps;
  Index sweeps = 0;
};

template <class Stored, class T>
class Stencil final : public Watchable {
 public:
  Stencil(const Problem& problem, const StencilShape& shape)
      : problem_(problem), shape_(shape), program_(shape) {}

  std::size_t workspace_bytes(int workers) const override { return rooms_.bytes(workers); }

  std::size_t prepared_bytes() const override { return weight_bytes(shape_); }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    constexpr Index kTaskWeights = 1 << 14;
    const Index filters = shape_.units * shape_.out_channels;
    const Index together = ceil_div(kTaskWeights, shape_.filter_weights());
    context.team.for_each(ceil_div(filters, together), [&](Index task, int /*worker*/) {
      const Range some = part_of(filters, together, task);
      for (Index filter = some.first; filter < some.end(); ++filter) {
        gather_weights(operands, filter,
                       reinterpret_cast<T*>(to) + filter * shape_.filter_weights());
      }
    });
  }

  // Two sums in turn keep errors within their windows, and fail only where values are not finite.
  Exposure exposure() const override {
    constexpr Index kSide = 128;
    return {{},
            dtype_of<T>(),
            1,
            std::max(kSide, 4 * problem_.rows.kernel),
            std::max(kSide, 4 * problem_.cols.kernel)};
  }

  void run_watched(const Operands& operands, const Context& context,
                   const Watch* watch) const override {
    const auto* weights = reinterpret_cast<const T*>(prepared_weights(*this, operands, context));
    TileGrid grid = shape_.grid;
    // The guard mends whole blocks, so separable ones must not depend on the team.
    if (!shape_.separable)
      grid.rows.cut_tiles(context.team.parts_of_each(shape_.units * grid.tiles()), kSweepRows / 2);
    context.team.for_each_run(shape_.units * grid.tiles(), [&](Index task, Index end, int worker) {
      Carver carver(context.workspace + rooms_.start(worker));
      Worker state{operands, watch, weights, Scratch(shape_, carver), {}, block_at(grid, task)};
      while (task < end) {
        state.block = std::exchange(state.next, ++task < end ? block_at(grid, task) : Block{});
        for (Index out = 0; out < shape_.out_channels && !state.block.tile.empty(); ++out) {
          context.team.checkpoint();
          compute(state, out);
        }
      }
    });
  }

 private:
  using Scratch = StencilScratch<T>;

  struct Block {
    Index unit;
    Tile tile;
  };

  struct Worker {
    const Operands& operands;
    const Watch* watch;
    const T* weights;
    Scratch scratch;
    Block block;
    Block next;  // Empty if it is not known.
    Window staged = {};
    Upcoming inputs = {};
    Upcoming outputs = {};
  };

  // In the order of a dense array's memory.
  Block block_at(const TileGrid& grid, Index index) const {
    if (shape_.period > 0) return {index % shape_.units, grid.at(index / shape_.units)};
    const auto [unit, tile] = grid.in_memory_order(shape_.units, index);
    return {unit, tile};
  }

  // A ragged last unit reaches back into the one before, to have the same period.
  Index first_group(Index unit) const {
    return std::min(unit * shape_.depth(), problem_.groups - shape_.depth());
  }

  void gather_weights(const Operands& operands, Index filter, T* to) const {
    const Index first = first_group(filter / shape_.out_channels);
    const Index size = shape_.weight_size();
    for (Index lane = 0; lane < shape_.depth(); ++lane) {
      const Planes<const Stored> filters = operands.weight.as<const Stored>().item(
          (first + lane) * shape_.out_channels + filter % shape_.out_channels);
      std::optional<RankOne<Stored>> factors;
      Index factored = -1;
      T* slot = to + lane;
      for (const Tap& tap : program_.taps) {
        if (shape_.separable && std::exchange(factored, tap.channel) != tap.channel) {
          factors.emplace(filters.at(tap.channel), problem_.rows.kernel, problem_.cols.kernel);
        }
        *slot = !factors ? *filters.at(tap.channel, tap.row, tap.col).data
                         : static_cast<T>(tap.col < 0 ? factors->column(tap.row)
                                                      : factors->row(tap.col));
        slot += size;
      }
    }
    for (std::size_t tap = 0; tap < program_.taps.size() && size > 1; ++tap)
      continue_pattern(to + tap * size);
  }

  void continue_pattern(T* pattern) const {
    for (Index i = shape_.depth(); i < shape_.weight_size(); ++i)
      pattern[i] = pattern[i - shape_.period];
  }

  void compute(Worker& worker, Index out) const {
    const Scratch& scratch = worker.scratch;
    const Tile& tile = worker.block.tile;
    const Index depth = shape_.depth();
    const Index first = first_group(worker.block.unit);
    const Index own = worker.block.unit * depth - first;
    const Index width = shape_.summed_cols(tile.cols.count) * depth;
    const Planes<Stored> image = outputs_of(worker.operands, worker.block, out);
    const Rows<T> target = own == 0 ? rows_of(image, tile) : Rows<T>();
    const T* filter =
        worker.weights + (worker.block.unit * shape_.out_channels + out) * shape_.filter_weights();
    const SweepArgs<T> staged{.input = {scratch.stage, shape_.row_pitch()},
                              .period = shape_.period,
                              .pattern_pitch = shape_.weight_size(),
                              .to = {scratch.sums, width},
                              .rows = whole_sweep_rows(tile.rows.count),
                              .width = width,
                              .upcoming = {&worker.inputs, &worker.outputs}};
    const Index vectors = staged.rows * width / shape_.lanes;
    expect_outputs(worker, out, target.data != nullptr, vectors);
    SweepArgs<T> args = shape_.separable ? folded(staged, tile.rows.count, scratch) : staged;
    for (const Pass& pass : program_.passes) {
      if (out == 0 || program_.passes.size() > 1) stage(worker, pass, vectors);
      if (shape_.separable) sum_vertically(staged, pass, filter, scratch);
      for (const Columns& columns : pass.sweeps) {
        if (&columns == &program_.passes.back().sweeps.back()) {
          args.bias = gather_bias(worker.operands, first, out, scratch);
          args.plain_nans = !shape_.separable;
          if (target.data != nullptr) {
            args.to = target;
            args.to_gap = image.stride.col * tile.cols.step - depth;
            args.rows = tile.rows.count;
            args.width = tile.cols.count * depth;
          }
        }
        sweep(args, columns, filter);
      }
    }
    if (target.data != nullptr) return;
    if (worker.watch != nullptr && !scan_.all_finite(scratch.sums, 1, tile.rows.count * width)) {
      for (Index group = first + own; group < first + depth; ++group)
        worker.watch->discard(tile, group);
      return;
    }
    store_window(store_, {scratch.sums + own, {1, width, depth}},
                 {{own, depth - own}, tile.rows, tile.cols}, image);
  }

  SweepArgs<T> folded(SweepArgs<T> args, Index rows, const Scratch& scratch) const {
    const Index width = shape_.fold() * shape_.depth();
    args.rows = whole_sweep_rows(rows * args.width / width);
    args.input = {scratch.between, width};
    args.to.pitch = args.width = width;
    return args;
  }

  void stage(Worker& worker, const Pass& pass, Index vectors) const {
    const auto [image, window] = inputs_of(worker.operands, worker.block, pass.source);
    const Planes<T> stage{worker.scratch.stage,
                          shape_.period == 0
                              ? Strides{shape_.channel_pitch(), shape_.row_pitch(), 1}
                              : Strides{1, shape_.row_pitch(), shape_.period}};
    // Small planes all have their border in the same place, and it is a good part of them.
    const Window before = std::exchange(worker.staged, window);
    const bool zeroed = before.rows == window.rows && before.cols == window.cols &&
                        before.channels.count >= window.channels.count;
    load_window(load_, image, window, stage, zeroed);

    const bool last = &pass == &program_.passes.back();
    const Block& then = last ? worker.next : worker.block;
    if (then.tile.empty()) return;
    const Source& source = (last ? program_.passes.data() : &pass + 1)->source;
    worker.inputs = std::apply(upcoming_window<Stored>, inputs_of(worker.operands, then, source));
    worker.inputs.during(vectors * static_cast<Index>(pass.vertical.size() + pass.sweeps.size()));
  }

  // Sweeps that write the output themselves must look a block ahead.
  void expect_outputs(Worker& worker, Index out, bool ahead, Index vectors) const {
    if (ahead) out = (out + 1) % shape_.out_channels;
    const Block& block = ahead && out == 0 ? worker.next : worker.block;
    if (block.tile.empty()) return;
    const Bordered<Stored> image{outputs_of(worker.operands, block, out).read_only(),
                                 problem_.rows.output(), problem_.cols.output(), Border::zeros};
    worker.outputs =
        upcoming_window(image, {{0, shape_.depth()}, block.tile.rows, block.tile.cols});
    worker.outputs.during(vectors * program_.sweeps);
  }

  // With the groups in the place of channels.
  Planes<Stored> outputs_of(const Operands& operands, const Block& block, Index out) const {
    Planes<Stored> image = operands.output.as<Stored>()
                               .item(block.tile.image)
                               .at(first_group(block.unit) * shape_.out_channels + out);
    image.stride.channel *= shape_.out_channels;
    return image;
  }

  // Later sweeps add to what this one writes.
  void sweep(SweepArgs<T>& args, const Columns& columns, const T* filter) const {
    args.offsets = columns.offsets.data();
    args.columns = static_cast<Index>(columns.offsets.size());
    args.height = columns.height;
    args.weights = filter + columns.first_tap * shape_.weight_size();
    sweep_(args);
    args.from = {args.to.data, args.to.pitch};
  }

  void sum_vertically(SweepArgs<T> args, const Pass& pass, const T* filter,
                      const Scratch& scratch) const {
    args.to.data = scratch.between;
    for (const Columns& columns : pass.vertical) sweep(args, columns, filter);
    // The folded sum runs on past the end. Stale values there could be slow denormals.
    std::fill_n(scratch.between + args.rows * args.width,
                (kSweepRows * shape_.fold() + shape_.grid.cols.taps()) * shape_.depth(), T{0});
  }

  // The tile's part of the output, if the last sweep can write it; else null.
  Rows<T> rows_of(Planes<Stored> image, const Tile& tile) const {
    if constexpr (std::is_same_v<Stored, T>) {
      const Index depth = shape_.depth();
      if (!shape_.separable && tile.cols.count * depth >= shape_.lanes &&
          (image.stride.col * tile.cols.step == depth ||
           (shape_.period > 0 && depth % shape_.lanes == 0)) &&
          (depth == 1 || image.stride.channel == 1)) {
        return {image.at(0, tile.rows.first, tile.cols.first).data,
                image.stride.row * tile.rows.step};
      }
    }
    return {};
  }

  std::pair<Bordered<Stored>, Window> inputs_of(const Operands& operands, const Block& block,
                                                const Source& source) const {
    const Tile& tile = block.tile;
    Window window = shape_.grid.inputs_of(tile, source);
    window.rows.count += whole_sweep_rows(tile.rows.count) - tile.rows.count;
    window.cols.count = shape_.staged_cols(tile.cols.count);
    Bordered<Stored> image =
        input_of<Stored>(problem_, operands, tile.image, first_group(block.unit));
    if (shape_.period == 0) return {image, window};
    image.planes = image.planes.at(source.channels.first);
    image.planes.stride.channel *= problem_.in_channels;
    window.channels = {0, shape_.period};
    return {image, window};
  }

  const T* gather_bias(const Operands& operands, Index group, Index out,
                       const Scratch& scratch) const {
    if (operands.bias == nullptr) return nullptr;
    for (Index lane = 0; lane < shape_.depth(); ++lane) {
      load_bias<Stored>(operands, {(group + lane) * shape_.out_channels + out, 1},
                        scratch.bias + lane);
    }
    continue_pattern(scratch.bias);
    return scratch.bias;
  }

  Problem problem_;
  StencilShape shape_;
  Rooms rooms_ = rooms_of(problem_, shape_);
  Program program_;
  Sweep<T> sweep_ = sweep_kernel<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

}  // namespace

std::unique_ptr<Executable> make_stencil(const Problem& problem, const StencilShape& shape) {
  return make_typed<Stencil>(problem, shape);
}

}  // namespace faltung::cpu
