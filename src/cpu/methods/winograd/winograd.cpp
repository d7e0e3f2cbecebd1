#include "cpu/methods/winograd/winograd.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/workspace.h"
#include "cpu/guard/watch.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"

namespace faltung::cpu {
namespace {

constexpr Index kWidestPanel = 4 * kMaxLanes;

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct Scratch {
  Scratch(const WinogradShape& shape, Carver& carver) {
    const Index each = shape.scalar_bytes / static_cast<Index>(sizeof(T));
    stage = carver.take<T>(each * shape.stage_size());
    inputs = carver.take<T>(each * (shape.axes.points() + 1) * shape.input_pitch());
    sums = carver.take<T>(each * (shape.axes.points() + 1) * shape.sum_pitch());
    bias = carver.take<T>(each * shape.panels.width());
    marks = carver.take<T>(each * shape.tiles() * shape.marks_of_tile());
  }

  T* stage;  // Pixels or taps, with their channels adjacent.
  T* inputs;
  T* sums;
  T* bias;
  T* marks;  // [block][row][col][set]
};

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

  std::size_t workspace_bytes(int workers) const override { return rooms_.bytes(workers); }

  std::size_t prepared_bytes() const override { return shape_.filter_bytes(problem_); }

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
      T* const packed = shape_.vouches ? filters + shape_.taps_offset() + channels.first * 9 * width
                                       : scratch.stage;
      pack_filters(load_, problem_, operands, outputs, channels, width, packed);
      const Planes<T> taps{packed, {1, 3 * width, width}};
      const Extents size{width / panels.lanes, channels.count, 1};
      filters += channels.first * width;
      transform_.filters(taps.read_only(), {filters, shape_.filter_pitch(), width}, size);
      transform_.filter_energies(taps,
                                 {filters + kWinogradValues * shape_.filter_pitch(), 0, width},
                                 size, static_cast<T>(parts));
    });
  }

  Exposure exposure() const override {
    const double channels = real(problem_.in_channels);
    // Among a few channels, filters that differ only in sign hide that they are alike.
    const double of_spread = channels < 48 ? 620 : 400 * std::sqrt(1 + channels / 1000);
    Exposure own =
        exposure_of(shape_.grid, {std::sqrt(900 + 50 * std::min(channels, 40.0)), 0, of_spread, 0},
                    dtype_of<T>(), 256, Sight::spreads);
    own.vouches = shape_.vouches;
    return own;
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
    context.team.for_each_with_next(problem_.groups * cut.panel_runs() * runs, [&](Index task,
                                                                                   Index next,
                                                                                   int worker) {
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
        if (!watch->admit(block, group, peaks.at(first))) peaks.at(first) = {};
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
        const T* const own_filters =
            filters + (group * shape_.panels.count() + panel) * shape_.panel_size();
        multiply(own_filters, shape_.panels.vectors_of(panel), tiles, watch != nullptr, scratch,
                 {&inputs, &outputs.during(work)});
        for_each_block(blocks, [&](const Tile& block, Index first) {
          const Range channels = outputs_of(group, panel);
          const Planes<const T> sums = invert(operands, channels, block, first, scratch);
          if (watch != nullptr)
            report(*watch, {sums, channels, block, first, peaks.at(first)}, own_filters, scratch);
          store_window(store_, sums, {channels, block.rows, block.cols},
                       operands.output.as<Stored>().item(block.image));
        });
      }
    });
  }

 private:
  Scratch<T> scratch_of(const Context& context, int worker) const {
    Carver carver(context.workspace + rooms_.start(worker));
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

  Planes<T> marks_of(const Tile& block, Index first, const Scratch<T>& scratch) const {
    const Index pixel = shape_.mark_sets() * shape_.panels.lanes;
    const Index cols = shape_.axes.cols.inputs(kWinogradOutputs * tiles_of(block, 1).cols);
    return {scratch.marks + first * shape_.marks_of_tile(),
            {shape_.panels.lanes, cols * pixel, pixel}};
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
      if (seen != nullptr && shape_.vouches) {
        const Index in_set = channels_in_set(lanes);
        const Planes<T> marks = marks_of(block, first, scratch).at(channels.first / in_set);
        bright_.mark({stage.data, rows * cols, channels.first % in_set, channels.count, marks.data,
                      marks.stride.col});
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

  Planes<const T> invert(const Operands& operands, Range channels, const Tile& block, Index first,
                         const Scratch<T>& scratch) const {
    const Index width = round_up(channels.count, shape_.panels.lanes);
    const Extents tiles = tiles_of(block, width / shape_.panels.lanes);
    std::fill(scratch.bias + channels.count, scratch.bias + width, T{0});
    load_bias<Stored>(operands, channels, scratch.bias);
    const Planes<T> stage{scratch.stage, {1, kWinogradOutputs * tiles.cols * width, width}};
    transform_.outputs({scratch.sums, shape_.sum_pitch(), width, first}, scratch.bias, stage,
                       tiles);
    return stage.read_only();
  }

  // One block's, for one panel.
  struct Outputs {
    Planes<const T> values;
    Range channels;
    Tile block;
    Index first_tile;
    Peak inputs;
  };

  void report(const Watch& watch, const Outputs& outputs, const T* filters,
              const Scratch<T>& scratch) const {
    const Index lanes = shape_.panels.lanes;
    const Range channels = outputs.channels;
    const Index width = outputs.values.stride.col;
    const Extents tiles = tiles_of(outputs.block, 1);
    std::array<double, kWidestPanel> errors;
    bool doubted = false;
    for (Index out = 0; out < channels.count; out += lanes) {
      std::array<T, kMaxLanes> energies{};
      for (Index row = 0; row < tiles.rows; ++row) {
        scan_.raise_energies(
            {outputs.values.at(out, kWinogradOutputs * row).data, kWinogradOutputs / 2 * tiles.cols,
             2 * width, kWinogradOutputs, outputs.values.stride.row, width, scratch.bias + out},
            energies.data());
      }
      std::array<T, kMaxLanes> spreads{};
      scan_.raise(scratch.sums + shape_.axes.points() * shape_.sum_pitch() +
                      outputs.first_tile * width + out,
                  tiles.rows * tiles.cols, width, spreads.data());
      doubted |= watch.estimate(
          outputs.inputs, {channels.first + out, std::min(lanes, channels.count - out)},
          Sighting<T>{energies.data(), 1, 2 * kWinogradOutputs, HUGE_VAL, spreads.data()},
          errors.data() + out);
    }
    if (!doubted) return;
    if (shape_.vouches && watch.is_first_run())
      vouch(watch, outputs, filters + shape_.taps_offset(), scratch, errors.data());
    watch.note(outputs.block, channels.first / problem_.out_channels, outputs.inputs, channels,
               errors.data());
  }

  // Clears the errors of the filters whose outputs all have enough of S.
  void vouch(const Watch& watch, const Outputs& outputs, const T* taps, const Scratch<T>& scratch,
             double* errors) const {
    const Range channels = outputs.channels;
    std::array<T, kWidestPanel> least{};
    for (Index i = 0; i < channels.count; ++i) {
      const double sum = errors[i] > 0 ? watch.least_sum(channels.first + i, errors[i]) : 0;
      least[i] = sum < HUGE_VAL ? static_cast<T>(sum) : 0;
    }
    const std::uint64_t unproven = bright_.unproven(
        {outputs.values, outputs.block.rows.count, outputs.block.cols.count,
         outputs.values.stride.col / shape_.panels.lanes, scratch.bias, least.data(), taps,
         marks_of(outputs.block, outputs.first_tile, scratch).read_only(), shape_.mark_sets(),
         shape_.axes.rows.step, shape_.axes.cols.step});
    for (Index i = 0; i < channels.count; ++i) {
      if (least[i] > 0 && (unproven >> i & 1) == 0) errors[i] = 0;
    }
  }

  Problem problem_;
  WinogradShape shape_;
  Rooms rooms_ = rooms_of(problem_, shape_);
  std::vector<std::int32_t> points_;  // Offsets of those that share a value, for the product.
  std::vector<std::int32_t> channels_;
  WinogradKernels<T> transform_ = winograd_kernels<T>(shape_.axes);
  PanelKernels<T> panel_ = panel_kernels<T>();
  BrightKernels<T> bright_ = bright_kernels<T>();
  ScanKernels<T> scan_ = scan_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

}  // namespace

Rooms rooms_of(const Problem& problem, const WinogradShape& shape) {
  Carver carver;
  Scratch<std::byte>(shape, carver);
  return {shape.filter_bytes(problem), carver.used(), problem.max_workspace};
}

std::unique_ptr<Executable> make_winograd(const Problem& problem, const WinogradShape& shape) {
  return make_typed<Winograd>(problem, shape);
}

}  // namespace faltung::cpu
