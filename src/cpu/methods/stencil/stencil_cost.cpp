// Chooses the blocks of the direct and separable sums for planes.
#include <algorithm>
#include <cmath>
#include <vector>

#include "cpu/methods/methods.h"
#include "cpu/methods/stencil/stencil.h"
#include "cpu/methods/sum_limits.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 4;  // With interleaved groups, and without.

constexpr Index kMostPasses = 256;
constexpr Index kMostStaged = Index{1} << 28;  // Offsets have 32 bits.

class Model : public Machine {
 public:
  using Machine::Machine;

  StencilShape blocked(StencilShape shape) const {
    if (shape.period == 0 && !shape.separable) {
      const Index taps = shape.grid.rows.taps() * shape.grid.cols.taps();
      const Index cached = cache.l2 / 4 / (shape.channel_pitch() * scalar_bytes);
      // Several outputs can share a stage only if it holds all channels.
      const Index most =
          problem.out_channels > 1 ? cached : std::min(cached, kMostRunningTerms / taps);
      shape.pass_channels = even_part(problem.in_channels, std::max<Index>(1, most));
    }
    return shape;
  }

  Work work(const StencilShape& shape) const {
    const TileGrid& grid = shape.grid;
    const Index rows = whole_sweep_rows(grid.rows.tile_outputs());
    const Index cols = grid.cols.tile_outputs();
    const Packing buffer = shape.period > 0 ? Packing::channels_last : Packing::planar;
    const double vectors = real(rows) * real(shape.summed_cols(cols) * shape.depth()) / real(lanes);
    const double stage = real(shape.pass_channels * shape.channel_pitch() * scalar_bytes);
    const double sums = vectors * real(lanes * scalar_bytes);
    // The prefetched inputs and outputs pass through the cache too.
    const double working_set = 2 * stage + (shape.separable ? 3 : 2) * sums;

    // For one output channel.
    Work sweeps;
    const double height = real(problem.rows.kernel) / real(grid.rows.tap_phases());
    const double width = real(problem.cols.kernel) / real(grid.cols.tap_phases());
    const double passes = real(shape.passes());
    if (shape.separable) {
      const double fold = std::min(width, real(shape.fold()));
      add_sweeps(sweeps, vectors * passes, rows, height, 1, passes);
      add_sweeps(sweeps, vectors * passes, kSweepRows, width / fold, fold, passes);
      sweeps.add_traffic(passes * (stage + 6 * sums), working_set);
    } else {
      add_sweeps(sweeps, vectors * passes, rows, height, width * real(grid.channels()) / passes,
                 passes);
      sweeps.add_traffic(passes * stage, working_set);
    }
    // Each band of rows reads its halo again, one row from each page.
    const double band = real(kSweepRows + grid.rows.taps() - 1);
    sweeps.add(Unit::strided_line, passes * real(shape.pass_channels) * sums / kCacheLine * band /
                                       kSweepRows * miss_rate(stage + 2 * sums, cache.l2));
    // Patterns of weights are loaded anew for each vector of a band.
    if (shape.period > 0) {
      const double patterns = real(shape.filter_weights() * scalar_bytes);
      sweeps.add_traffic(
          3 * sums / kSweepRows * patterns / real(shape.weight_size() * scalar_bytes),
          2 * patterns + band * real(shape.row_pitch() * scalar_bytes));
    }
    const Index col_step = grid.cols.outputs_of(0).step;
    const bool written =
        !shape.separable && problem.dtype == problem.compute_type() && col_step == 1 &&
        problem.output_packing == buffer && cols * shape.depth() >= lanes &&
        (shape.period == 0 || (problem.out_channels == 1 &&
                               (shape.period == problem.groups || shape.period % lanes == 0)));
    const Extents outputs{shape.depth(), grid.rows.tile_outputs(), cols};
    const Transfer output{
        Transfer::Array::output,         outputs, buffer, col_step, problem.out_channels,
        shape.units * grid.tiles() >= 16};
    sweeps.add(written ? lines(output) : transfer(output));

    Work staging = transfer({Transfer::Array::input,
                             {shape.period > 0 ? shape.period : shape.pass_channels,
                              rows + grid.rows.taps() - 1, shape.staged_cols(cols)},
                             buffer,
                             grid.cols.inputs_of({}, 0).step,
                             shape.period > 0 ? problem.in_channels : 1,
                             shape.passes() > 1 || shape.units * grid.tiles() >= 16});
    staging.add_traffic(stage, working_set);
    staging.add(Unit::call, 2);

    Work block;
    block.add(sweeps, real(problem.out_channels));
    block.add(staging, passes * (shape.passes() > 1 ? real(problem.out_channels) : 1));
    Work all;
    all.add_stage(block, real(shape.units) * real(grid.tiles()));
    all.add(Unit::scalar_copy,
            2 * real(shape.units * problem.out_channels) * real(shape.filter_weights()));
    return all;
  }

  double flops(const StencilShape& shape) const {
    const double rows = real(problem.rows.kernel);
    const double cols = real(problem.cols.kernel);
    return direct_flops(problem) * (shape.separable ? (rows + cols) / (rows * cols) : 1);
  }

 private:
  // `columns` columns of `height` taps, for each of `vectors` vectors in blocks of `rows` rows.
  void add_sweeps(Work& work, double vectors, Index rows, double height, double columns,
                  double passes) const {
    const double parts = std::ceil(height / kMaxSweepHeight);
    const double count = real(std::min(rows, kSweepRows));
    // Few rows cannot hide a multiply-add's latency.
    const double slowed = rows == 1 ? 4 : (rows < kSweepRows ? 1.3 : 1);
    work.add(Unit::sweep_sum, vectors * columns * height * multiply_add * slowed);
    work.add(Unit::sweep_load, vectors * columns * (parts * (count - 1) + 2 * height) / count);
    work.add(Unit::sum_end, vectors * std::min(parts, 2.0));
    work.add(Unit::call, passes * std::min(parts, 2.0));
  }
};

// Whole rows, and their halves down to a few vectors.
std::vector<Index> widths_of(const Problem& problem, Index depth, const Model& model) {
  const Index most = std::max<Index>(8, 4096 / depth);
  std::vector<Index> widths = {even_part(Phases(problem.cols).outputs(), most)};
  while (widths.back() > 8 && widths.back() * depth > 8 * model.lanes) {
    widths.push_back(ceil_div(widths.back(), 2));
  }
  return widths;
}

Offer offer_sweeps(const Problem& problem, bool separable) {
  const TileGrid whole = TileGrid::of_outputs(problem, 1, 1);
  const double rows = real(whole.rows.taps());
  const double cols = real(whole.cols.taps());
  if (real(problem.in_channels) * real(whole.phases()) * (separable ? rows + cols : rows * cols) >
          kMostTerms ||
      (separable ? whole.channels() : whole.phases()) > kMostPasses) {
    return {{}, "an output has too many terms"};
  }
  const Model model(problem);
  std::vector<Index> periods = {0};
  if (problem.groups > 1 && whole.channels() <= kMostPasses) {
    for (const Index period : {problem.groups, 8 * model.lanes, 4 * model.lanes, 2 * model.lanes}) {
      if (period <= problem.groups && period <= 32 * model.lanes) periods.push_back(period);
    }
  }
  Shortlist<StencilShape> best[2] = {{kOffered, problem.max_workspace},
                                     {kOffered, problem.max_workspace}};
  for (const Index period : periods) {
    for (const Index width : widths_of(problem, std::max<Index>(1, period), model)) {
      for (Index height = kSweepRows; height < 512; height *= 2) {
        const StencilShape shape =
            model.blocked(stencil_shape(problem, height, width, period, separable));
        if (shape.channel_pitch() > kMostStaged) break;
        best[period > 0 ? 1 : 0].consider(shape, model.work(shape),
                                          rooms_of(problem, shape).bytes(1));
        if (height >= whole.rows.outputs()) break;
      }
    }
  }
  Offer offer{{}, "the kernel is too large"};
  for (const Shortlist<StencilShape>& list : best) {
    list.add_to(offer, [&](const StencilShape& shape) -> Candidate {
      return {.detail = message("sweeps over ", shape.depth(), "x", shape.grid.rows.tile_outputs(),
                                "x", shape.grid.cols.tile_outputs(), " outputs"),
              .flops = model.flops(shape),
              .build = [problem, shape] { return make_stencil(problem, shape); }};
    });
  }
  return offer;
}

}  // namespace

StencilShape stencil_shape(const Problem& problem, Index rows, Index cols, Index period,
                           bool separable) {
  const Machine machine(problem);
  StencilShape shape{.grid = TileGrid::of_outputs(problem, rows, cols),
                     .lanes = machine.lanes,
                     .scalar_bytes = machine.scalar_bytes,
                     .separable = separable,
                     .period = period,
                     .units = ceil_div(problem.groups, std::max<Index>(1, period)),
                     .out_channels = problem.out_channels};
  shape.grid.rows.round_tiles_to(kSweepRows);
  shape.grid.cols.round_tiles_to(shape.fold());
  return shape;
}

Offer offer_stencil(const Problem& problem) { return offer_sweeps(problem, false); }

Offer offer_separable(const Problem& problem) {
  if (!problem.separable) return {{}, "a filter is not a column times a row"};
  if (is_long_line(problem)) return {{}, "the kernel is one long line"};
  return offer_sweeps(problem, true);
}

}  // namespace faltung::cpu
