// Chooses the blocks and the panels that a task of Winograd's takes.
#include "cpu/methods/methods.h"
#include "cpu/methods/winograd/winograd.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 3;
constexpr Index kMostChannels = 2048;

Work work_of(const Machine& machine, const WinogradShape& shape) {
  const Problem& problem = machine.problem;
  const Panels& panels = shape.panels;
  const double bytes = real(shape.axes.points() * shape.scalar_bytes);
  const double inputs = bytes * real(shape.input_pitch());
  const double sums = bytes * real(shape.sum_pitch());
  const double panel = real(shape.taps_offset() * shape.scalar_bytes);
  const double filters = real(static_cast<Index>(shape.filter_bytes(problem)));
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
          given.precision != Precision::fast,
          1,
          1};
      shape.grid.rows.round_tiles_to(kWinogradOutputs);
      shape.grid.cols.round_tiles_to(kWinogradOutputs);
      shape.task_blocks = even_part(shape.grid.tiles(), tiles / shape.tiles());
      for (Index runs = 1; runs <= std::min<Index>(8, panels.count()); runs *= 2) {
        shape.task_panels = ceil_div(panels.count(), runs);
        best.consider(shape, work_of(machine, shape), rooms_of(problem, shape).bytes(1));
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
            .build = [problem, shape] { return make_winograd(problem, shape); }};
  });
  return offer;
}

}  // namespace faltung::cpu
