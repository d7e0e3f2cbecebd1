// Winograd's F(4x4, 3x3), which does a 3x3 layer in a quarter of the multiplications, and its
// like for a stride of 2, which needs nine sixteenths.
//
// The filters are transformed once. A task transforms the inputs of a few blocks, and then, for
// each panel of output channels, does one matrix product for each of a filter's 36 values and
// inverts.
#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/workspace.h"
#include "cpu/guard/watch.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"
#include "cpu/kernels/sums/winograd_tile.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/panels.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 3;

// The inverse transform magnifies the sums' rounding errors, so these are kept short.
constexpr Index kPassChannels = 32;
constexpr Index kMostChannels = 2048;

constexpr Index kMostTaskTiles = 72;

// Sizes count scalars. A block of the grid is several of Winograd's tiles.
struct WinogradShape {
  TileGrid grid;
  WinogradAxes axes;
  Panels panels;
  Index scalar_bytes;
  Index task_blocks;
  Index task_panels;

  static Index tiles_of(Index outputs) { return ceil_div(outputs, kWinogradOutputs); }
  Index rows() const { return tiles_of(grid.rows.tile_outputs()); }
  Index cols() const { return tiles_of(grid.cols.tile_outputs()); }
  Index tiles() const { return task_blocks * rows() * cols(); }
  Index runs() const { return ceil_div(grid.tiles(), task_blocks); }
  Index panel_runs() const { return ceil_div(panels.count(), task_panels); }

  Index spread(Index size) const {
    const Index line = kCacheLine / scalar_bytes;
    return odd(ceil_div(size, line)) * line;
  }
  Index passes() const { return ceil_div(grid.in_channels, kPassChannels); }
  Index tile_pitch() const {
    return std::min(kPassChannels, round_up(grid.in_channels, panels.lanes));
  }
  // Each pass has tiles of its own, so that the products read the inputs from end to end.
  Index input_pitch() const { return spread(passes() * tiles() * tile_pitch()); }
  Index sum_pitch() const { return spread(tiles() * panels.width()); }
  Index filter_pitch() const { return spread(grid.in_channels * panels.width()); }
  // The guard's energies are one more value, with one more point.
  Index panel_size() const { return (kWinogradValues + 1) * filter_pitch(); }
  Index staged_rows() const { return axes.rows.inputs(kWinogradOutputs * rows()); }
  Index staged_cols() const { return axes.cols.inputs(kWinogradOutputs * cols()); }
  Index stage_size() const {
    return std::max({(staged_rows() * staged_cols() + 1) * kPassChannels,
                     kWinogradOutputs * kWinogradOutputs * rows() * cols() * panels.width(),
                     9 * kPassChannels * panels.width()});
  }
};

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct Scratch {
  Scratch(const WinogradShape& shape, Carver& carver) {
    const Index each = shape.scalar_bytes / static_cast<Index>(sizeof(T));
    stage = carver.take<T>(each * shape.stage_size());
    inputs = carver.take<T>(each * (shape.axes.points() + 1) * shape.input_pitch());
    sums = carver.take<T>(each * (shape.axes.points() + 1) * shape.sum_pitch());
    bias = carver.take<T>(each * shape.panels.width());
  }

  T* stage;  // Pixels or taps, with their channels adjacent.
  T* inputs;
  T* sums;
  T* bias;
};

std::size_t filter_bytes(const Problem& problem, const WinogradShape& shape) {
  return static_cast<std::size_t>(problem.groups * shape.panels.count() * shape.panel_size() *
                                  shape.scalar_bytes);
}

std::size_t workspace_bytes(const Problem& problem, const WinogradShape& shape, int workers) {
  Carver carver;
  Scratch<std::byte>(shape, carver);
  return filter_bytes(problem, shape) + static_cast<std::size_t>(workers) * carver.used();
}

template <class Stored, class T>
class Winograd final : public Watchable {
 public:
  Winograd(const Problem& problem, const WinogradShape& shape) : problem_(problem), shape_(shape) {
    const Index most = shape.tiles() * shape.axes.points_of(kWinogradValues - 1).count;
    for (Index point = 0; point < most; ++point) {
      points_.push_back(static_cast<std::int32_t>(point * shape.tile_pitch()));
    }
    for (std::int32_t channel = 0; channel < kPassChannels; ++channel) channels_.push_back(channel);
  }

  std::size_t workspace_bytes(int workers) const override {
    return cpu::workspace_bytes(problem_, shape_, workers);
  }

  std::size_t prepared_bytes() const override { return filter_bytes(problem_, shape_); }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    const Panels& panels = shape_.panels;
    const Index parts = shape_.passes();
    context.team.for_each(problem_.groups * panels.count() * parts, [&](Index task, int worker) {
      const Scratch<T> scratch = scratch_of(context, worker);
      const Index panel = task / parts;
      const Range outputs = outputs_of(panel / panels.count(), panel % panels.count());
      const Range channels = part_of(problem_.in_channels, kPassChannels, task % parts);
      const Index width = round_up(outputs.count, panels.lanes);
      T* filters = reinterpret_cast<T*>(to) + panel * shape_.panel_size();
      pack_filters(load_, problem_, operands, outputs, channels, width, scratch.stage);
      const Planes<const T> taps{scratch.stage, {1, 3 * width, width}};
      const Extents size{width / panels.lanes, channels.count, 1};
      filters += channels.first * width;
      transform_.filters(taps, {filters, shape_.filter_pitch(), width}, size);
      transform_.filter_energies(taps,
                                 {filters + kWinogradValues * shape_.filter_pitch(), 0, width},
                                 size, static_cast<T>(parts));
    });
  }

  Exposure exposure() const override {
    const double channels = real(problem_.in_channels);
    return exposure_of(shape_.grid,
                       {std::sqrt(900 + 50 * std::min(channels, 40.0)), 0,
                        400 * std::sqrt(1 + channels / 1000), 0},
                       dtype_of<T>(), 256, Sight::spreads);
  }

  void run_watched(const Operands& operands, const Context& context,
                   const Watch* watch) const override {
    const auto* filters = reinterpret_cast<const T*>(prepared_weights(*this, operands, context));
    WinogradShape cut = shape_;
    const auto parts = [&] {
      return context.team.parts_of_each(problem_.groups * cut.panel_runs() * cut.runs());
    };
    cut.task_blocks = ceil_div(cut.task_blocks, parts());
    cut.task_panels = ceil_div(cut.task_panels, parts());
    const Index runs = cut.runs();
    context.team.for_each_with_next(
        problem_.groups * cut.panel_runs() * runs, [&](Index task, Index next, int worker) {
          const Scratch<T> scratch = scratch_of(context, worker);
          const Index group = task / runs / cut.panel_runs();
          const Range blocks = part_of(shape_.grid.tiles(), cut.task_blocks, task % runs);
          const Range panels =
              part_of(shape_.panels.count(), cut.task_panels, task / runs % cut.panel_runs());
          std::array<Peak, kMostTaskTiles> peaks;  // By each block's first tile.
          const Index tiles = for_each_block(blocks, [&](const Tile& block, Index first) {
            Extremes<T> seen;
            transform_inputs(operands, group, block, first, scratch,
                             watch == nullptr ? nullptr : &seen);
            if (watch == nullptr) return;
            peaks.at(first) = seen.of_lanes({0, shape_.panels.lanes});
            watch->admit(block, group, peaks.at(first));
          });
          // Of several blocks, which are then small images, only the first is prefetched.
          const Index work = tiles * shape_.axes.points() * shape_.passes();
          const Tile own = shape_.grid.at(blocks.first);
          Upcoming inputs;
          if (next >= 0) {
            const Tile then = shape_.grid.at(next % runs * cut.task_blocks);
            inputs = upcoming_window(input_of<Stored>(problem_, operands, then.image,
                                                      next / runs / cut.panel_runs()),
                                     inputs_of(then, {0, problem_.in_channels}))
                         .during(work * panels.count);
          }
          for (Index panel = panels.first; panel < panels.end() && tiles > 0; ++panel) {
            Upcoming outputs = upcoming_window(output_of<Stored>(problem_, operands, own.image),
                                               {outputs_of(group, panel), own.rows, own.cols});
            multiply(filters + (group * shape_.panels.count() + panel) * shape_.panel_size(),
                     shape_.panels.vectors_of(panel), tiles, watch != nullptr, scratch,
                     {&inputs, &outputs.during(work)});
            for_each_block(blocks, [&](const Tile& block, Index first) {
              transform_outputs(operands, outputs_of(group, panel), block, first, scratch, watch,
                                peaks.at(first));
            });
          }
        });
  }

 private:
  Scratch<T> scratch_of(const Context& context, int worker) const {
    Carver carver(context.workspace + workspace_bytes(worker));
    return {shape_, carver};
  }

  Range outputs_of(Index group, Index panel) const {
    const Range own = shape_.panels.channels_of(panel);
    return {group * problem_.out_channels + own.first, own.count};
  }

  Window inputs_of(const Tile& block, Range channels) const {
    const auto along = [](const Axis& axis, WinogradAxis own, Samples outputs) -> Samples {
      return {axis.position(outputs.first, 0), axis.dilation, own.inputs(outputs.count)};
    };
    return {channels, along(problem_.rows, shape_.axes.rows, block.rows),
            along(problem_.cols, shape_.axes.cols, block.cols)};
  }

  static Extents tiles_of(const Tile& block, Index vectors) {
    return {vectors, WinogradShape::tiles_of(block.rows.count),
            WinogradShape::tiles_of(block.cols.count)};
  }

  // Calls visit(block, the number of its first tile), and returns the count of all tiles.
  template <class Visit>
  Index for_each_block(Range blocks, const Visit& visit) const {
    Index tiles = 0;
    for (Index index = blocks.first; index < blocks.end(); ++index) {
      const Tile block = shape_.grid.at(index);
      if (block.empty()) continue;
      visit(block, tiles);
      tiles += tiles_of(block, 1).rows * tiles_of(block, 1).cols;
    }
    return tiles;
  }

  void transform_inputs(const Operands& operands, Index group, const Tile& block, Index first,
                        const Scratch<T>& scratch, Extremes<T>* seen) const {
    const Index lanes = shape_.panels.lanes;
    for (Index part = 0; part < shape_.passes(); ++part) {
      const Range channels = part_of(problem_.in_channels, kPassChannels, part);
      const Index depth = round_up(channels.count, lanes);
      const Window window = inputs_of(block, channels);
      const Extents tiles = tiles_of(block, depth / lanes);
      const Index rows = shape_.axes.rows.inputs(kWinogradOutputs * tiles.rows);
      const Index cols = shape_.axes.cols.inputs(kWinogradOutputs * tiles.cols);
      const Planes<T> stage{scratch.stage, {1, cols * depth, depth}};
      // A ragged tile gets zeros, not inputs that none of its outputs should feel.
      if (channels.count < depth) std::fill_n(stage.data, rows * stage.stride.row, T{0});
      load_.fill_zero(stage.at(0, window.rows.count), {depth, rows - window.rows.count, cols});
      load_.fill_zero(stage.at(0, 0, window.cols.count), {depth, rows, cols - window.cols.count});
      load_window(load_, input_of<Stored>(problem_, operands, block.image, group), window, stage);
      if (seen != nullptr) {
        const Index size = rows * stage.stride.row;
        std::fill_n(stage.data + size, lanes, T{0});  // The scan takes pairs of vectors.
        scan_.add_extremes(stage.data, 1, 0, ceil_div(size, 2 * lanes), *seen);
        transform_.input_energies(stage.read_only(),
                                  {scratch.inputs + shape_.axes.points() * shape_.input_pitch(), 0,
                                   shape_.tile_pitch(), part * shape_.tiles() + first},
                                  tiles);
      }
      transform_.inputs(stage.read_only(),
                        {scratch.inputs, shape_.input_pitch(), shape_.tile_pitch(),
                         part * shape_.tiles() + first},
                        tiles);
    }
  }

  void multiply(const T* filters, Index vectors, Index tiles, bool energies,
                const Scratch<T>& scratch, Lookahead upcoming) const {
    for (Index value = 0; value < kWinogradValues + (energies ? 1 : 0); ++value) {
      const Range points =
          value < kWinogradValues ? shape_.axes.points_of(value) : Range{shape_.axes.points(), 1};
      for (Index pass = 0; pass < shape_.passes(); ++pass) {
        const Range channels = part_of(problem_.in_channels, kPassChannels, pass);
        panel_.sum({.input = scratch.inputs + points.first * shape_.input_pitch() +
                             channels.first * shape_.tiles() * points.count,
                    .pixels = points_.data(),
                    .taps = channels_.data(),
                    .weights = filters + value * shape_.filter_pitch() +
                               channels.first * vectors * shape_.panels.lanes,
                    .sums = scratch.sums + points.first * shape_.sum_pitch(),
                    .pixel_count = tiles * points.count,
                    .tap_count = channels.count,
                    .vectors = vectors,
                    .accumulate = channels.first > 0,
                    .bias = nullptr,
                    .upcoming = upcoming});
      }
    }
  }

  void transform_outputs(const Operands& operands, Range channels, const Tile& block, Index first,
                         const Scratch<T>& scratch, const Watch* watch, const Peak& peak) const {
    const Index width = round_up(channels.count, shape_.panels.lanes);
    const Extents tiles = tiles_of(block, width / shape_.panels.lanes);
    std::fill(scratch.bias + channels.count, scratch.bias + width, T{0});
    load_bias<Stored>(operands, channels, scratch.bias);
    const Planes<T> stage{scratch.stage, {1, kWinogradOutputs * tiles.cols * width, width}};
    transform_.outputs({scratch.sums, shape_.sum_pitch(), width, first}, scratch.bias, stage,
                       tiles);
    const Index lanes = shape_.panels.lanes;
    for (Index out = 0; watch != nullptr && out < channels.count; out += lanes) {
      std::array<T, kMaxLanes> energies{};
      for (Index row = 0; row < tiles.rows; ++row) {
        scan_.raise_energies(
            {stage.at(out, kWinogradOutputs * row).data, kWinogradOutputs / 2 * tiles.cols,
             2 * width, kWinogradOutputs, stage.stride.row, width, scratch.bias + out},
            energies.data());
      }
      std::array<T, kMaxLanes> spreads{};
      scan_.raise(scratch.sums + shape_.axes.points() * shape_.sum_pitch() + first * width + out,
                  tiles.rows * tiles.cols, width, spreads.data());
      watch->report(
          block, channels.first / problem_.out_channels, peak,
          {channels.first + out, std::min(lanes, channels.count - out)},
          Sighting<T>{energies.data(), 1, 2 * kWinogradOutputs, HUGE_VAL, spreads.data()});
    }
    store_window(store_, stage.read_only(), {channels, block.rows, block.cols},
                 operands.output.as<Stored>().item(block.image));
  }

  Problem problem_;
  WinogradShape shape_;
  std::vector<std::int32_t> points_;  // Offsets of those that share a value, for the product.
  std::vector<std::int32_t> channels_;
  WinogradKernels<T> transform_ = winograd_kernels<T>(shape_.axes);
  PanelKernels<T> panel_ = panel_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

Work work_of(const Machine& machine, const WinogradShape& shape) {
  const Problem& problem = machine.problem;
  const Panels& panels = shape.panels;
  const double bytes = real(shape.axes.points() * shape.scalar_bytes);
  const double inputs = bytes * real(shape.input_pitch());
  const double sums = bytes * real(shape.sum_pitch());
  const double panel = real(shape.panel_size() * shape.scalar_bytes);
  const double filters = real(static_cast<Index>(filter_bytes(problem, shape)));
  const double share = real(panels.count()) / real(shape.panel_runs());
  const double passes = real(shape.passes());
  const double points = real(shape.axes.points() * shape.tiles());
  const Index staged = std::min(problem.in_channels, kPassChannels);

  Work task;
  task.add(machine.transfer({Transfer::Array::input,
                             {staged, shape.staged_rows(), shape.staged_cols()},
                             Packing::channels_last,
                             problem.cols.dilation,
                             1,
                             shape.task_blocks == 1}),
           real(shape.task_blocks) * real(problem.in_channels) / real(staged));
  task.add(Unit::winograd_transform, points * (real(ceil_div(problem.in_channels, machine.lanes)) +
                                               0.7 * share * real(panels.vectors)));
  for (Index value = 0; value < kWinogradValues; ++value) {
    task.add(panels.sums(machine, shape.tiles() * shape.axes.points_of(value).count,
                         real(problem.in_channels) / passes, passes),
             1 / real(shape.panel_runs()));
  }
  task.add(machine.transfer({Transfer::Array::output,
                             {panels.channels_of(0).count, shape.grid.rows.tile_outputs(),
                              shape.grid.cols.tile_outputs()},
                             Packing::channels_last,
                             shape.grid.cols.outputs_of(0).step,
                             1,
                             shape.task_blocks == 1}),
           real(shape.task_blocks) * share);
  task.add(Unit::call, real(shape.task_blocks) * (4 * passes + 2 * share));
  task.add_traffic(inputs + share * (inputs + 2 * sums), inputs + sums + panel);
  task.add(Unit::prefetched_line, share * panel / kCacheLine *
                                      (miss_rate(inputs + sums + share * panel, machine.cache.l2) +
                                       2 * miss_rate(filters, machine.cache.l3)));

  Work filter;
  filter.add(Unit::winograd_transform,
             real(kWinogradValues * problem.in_channels * panels.vectors));
  filter.add_traffic(1.25 * panel, filters);
  Work all;
  all.add_stage(filter, real(problem.groups * panels.count()));
  all.add_stage(task, real(problem.groups * shape.panel_runs()) * real(shape.grid.tiles()) /
                          real(shape.task_blocks));
  return all;
}

}  // namespace

Offer offer_winograd(const Problem& given) {
  Problem problem = given;
  // Few channels do not average out the rare large errors, and are faster by other methods anyway.
  if (problem.in_channels < 4) problem.precision = Precision::high;
  if (problem.rows.kernel != 3 || problem.cols.kernel != 3) return {{}, "the kernel is not 3x3"};
  if (std::max(problem.rows.stride, problem.cols.stride) > 2) return {{}, "the stride is over 2"};
  if (problem.in_channels > kMostChannels) {
    return {{}, message("a group has more than ", kMostChannels, " input channels")};
  }
  const Machine machine(problem);
  const Panels panels(machine);
  const WinogradAxes axes{{Phases(problem.rows).tap_phases()}, {Phases(problem.cols).tap_phases()}};
  Shortlist<WinogradShape> best(kOffered, problem.max_workspace);
  for (const Index tiles : std::initializer_list<Index>{1, 6, 12, 18, 24, 36, 48, kMostTaskTiles}) {
    for (const Index most : {tiles, ceil_div(tiles, 3)}) {
      const Index cols = even_part(WinogradShape::tiles_of(Phases(problem.cols).outputs()), most);
      WinogradShape shape{
          TileGrid::of_outputs(problem, tiles / cols * kWinogradOutputs, cols * kWinogradOutputs),
          axes,
          panels,
          machine.scalar_bytes,
          1,
          1};
      shape.grid.rows.round_tiles_to(kWinogradOutputs);
      shape.grid.cols.round_tiles_to(kWinogradOutputs);
      shape.task_blocks = even_part(shape.grid.tiles(), tiles / shape.tiles());
      for (Index runs = 1; runs <= std::min<Index>(8, panels.count()); runs *= 2) {
        shape.task_panels = ceil_div(panels.count(), runs);
        best.consider(shape, work_of(machine, shape), workspace_bytes(problem, shape, 1));
      }
    }
  }
  Offer offer;
  best.add_to(offer, [&](const WinogradShape& shape) -> Candidate {
    return {.detail = message(shape.task_blocks, "x", shape.rows(), "x", shape.cols(),
                              " tiles at a time, ",
                              std::min(problem.out_channels, shape.task_panels * panels.width()),
                              " outputs a task"),
            .flops = direct_flops(problem) * real(axes.points()) / (9 * 16),
            .build = [problem, shape] { return make_typed<Winograd>(problem, shape); }};
  });
  return offer;
}

}  // namespace faltung::cpu
