// The direct sum for many output channels, with SIMD lanes across those.
//
// The weights are packed once, panel by panel. A task stages the inputs of a block of outputs in
// the array's own layout, and multiplies them by some panels. Strides, dilations and narrow rows
// waste nothing here, since inputs are read one scalar at a time. A 1x1 kernel reads each input too
// few times to repay the staging, and reads the array itself where it can.
#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include "core/workspace.h"
#include "cpu/io/planes.h"
#include "cpu/io/typed.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/panels.h"
#include "cpu/methods/sum_limits.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 3;

constexpr Index kMostStaged = Index{1} << 26;

// Every input that some outputs meet, and those in between.
Samples span_of(const Axis& axis, Samples outputs) {
  const Index first = axis.position(outputs.first, 0);
  if (axis.kernel == 1) return {first, axis.stride, outputs.count};
  return {first, 1, (outputs.count - 1) * axis.stride + axis.window()};
}

// Sizes count scalars.
struct PanelShape {
  TileGrid blocks;
  Panels panels;
  Index scalar_bytes;
  Index taps;
  Index pass_taps;
  Index task_panels;
  Extents staged;
  Strides stage;
  bool in_place;  // Whether blocks that need no border are left in the array.

  Index pixels() const { return blocks.rows.tile_outputs() * blocks.cols.tile_outputs(); }
  Index stage_size() const {
    return std::max(staged.channels * stage.channel, staged.rows * stage.row);
  }
  Index panel_size() const { return taps * panels.width(); }
  Index panel_runs() const { return ceil_div(panels.count(), task_panels); }
};

// `T` is the scalar type, or std::byte to count bytes alone.
template <class T>
struct Scratch {
  Scratch(const PanelShape& shape, Carver& carver) {
    const Index each = shape.scalar_bytes / static_cast<Index>(sizeof(T));
    stage = carver.take<T>(each * shape.stage_size());
    sums = carver.take<T>(each * shape.pixels() * shape.panels.width());
    bias = carver.take<T>(each * shape.panels.width());
    pixels = carver.take<std::int32_t>(shape.pixels());
    channels = carver.take<std::int32_t>(shape.in_place ? shape.taps : 0);
  }

  T* stage;
  T* sums;
  T* bias;
  std::int32_t* pixels;
  std::int32_t* channels;  // Their offsets in the array.
};

std::size_t weight_bytes(const Problem& problem, const PanelShape& shape) {
  return static_cast<std::size_t>(round_up(
      problem.groups * shape.panels.count() * shape.panel_size() * shape.scalar_bytes, kCacheLine));
}

Rooms rooms_of(const Problem& problem, const PanelShape& shape) {
  Carver carver;
  Scratch<std::byte>(shape, carver);
  return {weight_bytes(problem, shape), carver.used(), problem.max_workspace};
}

template <class Stored, class T>
class PanelDirect final : public Executable {
 public:
  PanelDirect(const Problem& problem, const PanelShape& shape) : problem_(problem), shape_(shape) {
    for (Index channel = 0; channel < problem.in_channels; ++channel) {
      for (Index row = 0; row < problem.rows.kernel; ++row) {
        for (Index col = 0; col < problem.cols.kernel; ++col) {
          taps_.push_back(static_cast<std::int32_t>(channel * shape.stage.channel +
                                                    row * problem.rows.dilation * shape.stage.row +
                                                    col * problem.cols.dilation * shape.stage.col));
        }
      }
    }
  }

  std::size_t workspace_bytes(int workers) const override { return rooms_.bytes(workers); }

  std::size_t prepared_bytes() const override { return weight_bytes(problem_, shape_); }

  void prepare(const Operands& operands, const Context& context, std::byte* to) const override {
    const Panels& panels = shape_.panels;
    const Team team = context.team.at_most(
        useful_workers(real(static_cast<Index>(prepared_bytes())) / 2, context.team.size()));
    const Index tasks = problem_.groups * panels.count();
    const Index together =
        round_up(ceil_div(problem_.in_channels, team.parts_of_each(tasks)), panels.lanes);
    const Index parts = ceil_div(problem_.in_channels, together);
    team.for_each(tasks * parts, [&](Index task, int /*worker*/) {
      const Index panel = task / parts;
      Range outputs = panels.channels_of(panel % panels.count());
      outputs.first += panel / panels.count() * problem_.out_channels;
      const Index width = round_up(outputs.count, panels.lanes);
      const Range channels = part_of(problem_.in_channels, together, task % parts);
      const Index first_tap = channels.first * problem_.rows.kernel * problem_.cols.kernel;
      pack_filters(load_, problem_, operands, outputs, channels, width,
                   reinterpret_cast<T*>(to) + panel * shape_.panel_size() + first_tap * width);
    });
  }

  void run(const Operands& operands, const Context& context) const override {
    const auto* weights = reinterpret_cast<const T*>(prepared_weights(*this, operands, context));
    const Index each_block = problem_.groups * shape_.panel_runs();
    TileGrid grid = shape_.blocks;
    grid.rows.cut_tiles(context.team.parts_of_each(each_block * grid.tiles()), 1);
    const Index blocks = grid.tiles();
    const Index task_panels =
        ceil_div(shape_.task_panels, context.team.parts_of_each(each_block * blocks));
    const Index runs = ceil_div(shape_.panels.count(), task_panels);
    context.team.for_each_with_next(problem_.groups * runs * blocks, [&](Index task, Index next,
                                                                         int worker) {
      Carver carver(context.workspace + rooms_.start(worker));
      const Scratch<T> scratch(shape_, carver);
      const Tile tile = grid.at(task % blocks);
      const Index group = task / blocks / runs;
      const Range panels = part_of(shape_.panels.count(), task_panels, task / blocks % runs);
      const Staged inputs = stage(operands, tile, group, scratch);
      Upcoming upcoming;
      if (next >= 0) {
        const Tile then = grid.at(next % blocks);
        upcoming =
            upcoming_window(input_of<Stored>(problem_, operands, then.image, next / blocks / runs),
                            inputs_of(then));
        upcoming.during(panels.count * ceil_div(shape_.taps, shape_.pass_taps) * shape_.pixels());
      }
      for (Index panel = panels.first; panel < panels.end(); ++panel) {
        context.team.checkpoint();
        multiply(operands, tile, group, panel, inputs,
                 weights + (group * shape_.panels.count() + panel) * shape_.panel_size(), scratch,
                 upcoming);
      }
    });
  }

 private:
  struct Staged {
    const T* values;
    const std::int32_t* taps;
  };

  Window inputs_of(const Tile& tile) const {
    return {{0, problem_.in_channels},
            span_of(problem_.rows, tile.rows),
            span_of(problem_.cols, tile.cols)};
  }

  static bool is_readable(const Bordered<Stored>& image, const Window& window) {
    const Strides& stride = image.planes.stride;
    const auto reach = [](Index count, Index pitch) { return real(count) * std::abs(real(pitch)); };
    return inside_part(window.rows, image.rows).count == window.rows.count &&
           inside_part(window.cols, image.cols).count == window.cols.count &&
           reach(window.channels.count, stride.channel) < 0x1p31 &&
           reach(image.rows, stride.row) + reach(image.cols, stride.col) < 0x1p31;
  }

  Staged stage(const Operands& operands, const Tile& tile, Index group,
               const Scratch<T>& scratch) const {
    const Window window = inputs_of(tile);
    const Bordered<Stored> image = input_of<Stored>(problem_, operands, tile.image, group);
    if constexpr (std::is_same_v<Stored, T>) {
      if (shape_.in_place && is_readable(image, window)) {
        const Planes<const T> first = image.planes.at(0, window.rows.first, window.cols.first);
        for (Index channel = 0; channel < shape_.taps; ++channel)
          scratch.channels[channel] = static_cast<std::int32_t>(channel * first.stride.channel);
        // A lone sample's step could overflow the stride, and means nothing.
        locate_pixels(tile, tile.rows.count > 1 ? window.rows.step * first.stride.row : 0,
                      tile.cols.count > 1 ? window.cols.step * first.stride.col : 0, scratch);
        return {first.data, scratch.channels};
      }
    }
    load_window(load_, image, window, {scratch.stage, shape_.stage});
    locate_pixels(tile, problem_.rows.stride / window.rows.step * shape_.stage.row,
                  problem_.cols.stride / window.cols.step * shape_.stage.col, scratch);
    return {scratch.stage, taps_.data()};
  }

  static void locate_pixels(const Tile& tile, Index row_step, Index col_step,
                            const Scratch<T>& scratch) {
    std::int32_t* pixel = scratch.pixels;
    for (Index row = 0; row < tile.rows.count; ++row) {
      for (Index col = 0; col < tile.cols.count; ++col) {
        *pixel++ = static_cast<std::int32_t>(row * row_step + col * col_step);
      }
    }
  }

  void multiply(const Operands& operands, const Tile& tile, Index group, Index panel,
                const Staged& staged, const T* weights, const Scratch<T>& scratch,
                Upcoming& inputs) const {
    Range channels = shape_.panels.channels_of(panel);
    channels.first += group * problem_.out_channels;
    const Index width = round_up(channels.count, shape_.panels.lanes);
    std::fill(scratch.bias + channels.count, scratch.bias + width, T{0});
    load_bias<Stored>(operands, channels, scratch.bias);
    const Window window{channels, tile.rows, tile.cols};
    Upcoming outputs = upcoming_window(output_of<Stored>(problem_, operands, tile.image), window);
    outputs.during(ceil_div(shape_.taps, shape_.pass_taps) * shape_.pixels());
    for_each_part(shape_.taps, shape_.pass_taps, [&](Range taps) {
      const bool last = taps.end() == shape_.taps;
      kernels_.sum({.input = staged.values,
                    .pixels = scratch.pixels,
                    .taps = staged.taps + taps.first,
                    .weights = weights + taps.first * width,
                    .sums = scratch.sums,
                    .pixel_count = tile.rows.count * tile.cols.count,
                    .tap_count = taps.count,
                    .vectors = shape_.panels.vectors_of(panel),
                    .accumulate = taps.first > 0,
                    .bias = last && operands.bias != nullptr ? scratch.bias : nullptr,
                    .plain_nans = last,
                    .upcoming = {&inputs, &outputs}});
    });
    store_window(store_, {scratch.sums, {1, tile.cols.count * width, width}}, window,
                 operands.output.as<Stored>().item(tile.image));
  }

  Problem problem_;
  PanelShape shape_;
  Rooms rooms_ = rooms_of(problem_, shape_);
  std::vector<std::int32_t> taps_;
  PanelKernels<T> kernels_ = panel_kernels<T>();
  CopyKernels<Stored, T> load_ = copy_kernels<Stored, T>();
  CopyKernels<T, Stored> store_ = copy_kernels<T, Stored>();
};

PanelShape shape_of(const Machine& machine, const Panels& panels, Index height, Index width) {
  const Problem& problem = machine.problem;
  const TileGrid blocks = TileGrid::of_blocks(problem, height, width);
  const Extents staged{problem.in_channels,
                       span_of(problem.rows, {0, 1, blocks.rows.tile_outputs()}).count,
                       span_of(problem.cols, {0, 1, blocks.cols.tile_outputs()}).count};
  const Index line = kCacheLine / machine.scalar_bytes;
  const auto spread = [line](Index size) {
    return size < 4 * line ? size : odd(ceil_div(size, line)) * line;
  };
  const Index pixel = spread(staged.channels);
  const Strides stage = problem.input_packing == Packing::channels_last
                            ? Strides{1, staged.cols * pixel, pixel}
                            : Strides{spread(staged.rows * staged.cols), staged.cols, 1};
  const Index taps = problem.in_channels * problem.rows.kernel * problem.cols.kernel;
  // Planes crowd into a few cache sets, badly if they are whole pages apart. That costs less than
  // staging only if they are read once.
  const bool crowded = problem.input_packing != Packing::channels_last &&
                       (panels.count() > 1 ||
                        problem.rows.input * problem.cols.input * machine.scalar_bytes % 4096 == 0);
  const bool in_place = taps == problem.in_channels && !crowded && problem.cols.stride == 1 &&
                        problem.dtype == problem.compute_type();
  // A narrow panel takes each tap too quickly to wait for the second-level cache, so a pass's lines
  // of weights and of inputs must stay in the first. A wide one gains by that too, unless
  // it makes the passes very short.
  const bool narrow = panels.width() * machine.scalar_bytes <= kCacheLine;
  const Index cached = machine.cache.l1 / (8 * kCacheLine);
  const Index pass_taps = narrow || cached > kMostPassTerms / 4 ? cached : kMostPassTerms;
  return {blocks,
          panels,
          machine.scalar_bytes,
          taps,
          even_part(taps, std::clamp(pass_taps, kMostPassTerms / 4, kMostPassTerms)),
          panels.count(),
          staged,
          stage,
          in_place};
}

Work work_of(const Machine& machine, const PanelShape& shape) {
  const Problem& problem = machine.problem;
  const Panels& panels = shape.panels;
  const double bytes = real(shape.scalar_bytes);
  const double weights = real(static_cast<Index>(weight_bytes(problem, shape)));
  const double stage = real(shape.stage_size()) * bytes;
  const double panel = real(shape.panel_size()) * bytes;
  const double share = real(panels.count()) / real(shape.panel_runs());
  const double passes = real(ceil_div(shape.taps, shape.pass_taps));
  const double sums = real(shape.pixels() * panels.width()) * bytes;

  const Packing packing = shape.stage.col == 1 ? Packing::planar : Packing::channels_last;
  const Transfer input{
      Transfer::Array::input,    shape.staged, packing, span_of(problem.cols, {}).step, 1,
      shape.blocks.tiles() >= 16};
  Work task = shape.in_place ? machine.lines(input) : machine.transfer(input);
  // Two blocks, and their outputs, share the cache with what is prefetched.
  task.add_traffic(stage, 2 * (stage + share * sums));
  task.add(Unit::call, 3);
  task.add(panels.sums(machine, shape.pixels(), real(shape.taps) / passes, passes),
           1 / real(shape.panel_runs()));
  task.add(machine.transfer({Transfer::Array::output,
                             {panels.channels_of(0).count, shape.blocks.rows.tile_outputs(),
                              shape.blocks.cols.tile_outputs()},
                             Packing::channels_last,
                             1,
                             1,
                             true}),
           share);
  task.add_traffic(share * (stage + passes * sums), stage + sums + panel);
  task.add(Unit::prefetched_line,
           share * panel / kCacheLine * miss_rate(stage + share * panel, machine.cache.l2));

  Work all;
  all.add_stage(task, real(problem.groups * shape.panel_runs()) * real(shape.blocks.tiles()));
  all.add(Unit::transposing_copy, weights / bytes / real(machine.lanes));
  all.add(Unit::call, 2 * real(problem.groups * panels.count()));
  all.add_traffic(2 * weights, 2 * weights);
  return all;
}

}  // namespace

Offer offer_panel_direct(const Problem& problem) {
  const Machine machine(problem);
  if (2 * problem.out_channels <= machine.lanes) return {{}, "a group has too few output channels"};
  if (real(problem.in_channels) * real(problem.rows.kernel) * real(problem.cols.kernel) >
      kMostTerms) {
    return {{}, "an output has too many terms"};
  }
  if (real(problem.in_channels) * real(problem.rows.window()) * real(problem.cols.window()) >
      kMostStaged) {
    return {{}, "the kernel spans too many inputs"};
  }
  const Panels panels(machine);
  Shortlist<PanelShape> best(kOffered, problem.max_workspace);
  for (Index pixels = 24; pixels <= 1536; pixels *= 2) {
    for (const Index most : {pixels, ceil_div(pixels, 8)}) {
      const Index width = even_part(problem.cols.output(), most);
      PanelShape shape = shape_of(machine, panels, pixels / width, width);
      if (real(shape.staged.channels) * real(shape.staged.rows) * real(shape.staged.cols) >
          kMostStaged)
        continue;
      for (Index runs = 1; runs <= std::min<Index>(16, panels.count()); runs *= 2) {
        shape.task_panels = ceil_div(panels.count(), runs);
        best.consider(shape, work_of(machine, shape), rooms_of(problem, shape).bytes(1));
      }
    }
  }
  Offer offer{{}, "the kernel spans too many inputs"};
  best.add_to(offer, [&](const PanelShape& shape) -> Candidate {
    return {
        .detail = message("lanes across outputs, blocks of ",
                          std::min(problem.out_channels, shape.task_panels * panels.width()), "x",
                          shape.blocks.rows.tile_outputs(), "x", shape.blocks.cols.tile_outputs()),
        .flops = direct_flops(problem),
        .build = [problem, shape] { return make_typed<PanelDirect>(problem, shape); }};
  });
  return offer;
}

}  // namespace faltung::cpu
