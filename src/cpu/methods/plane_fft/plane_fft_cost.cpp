// Chooses the lanes, tile, slab and tasks of the FFT for planes.
#include <algorithm>
#include <utility>

#include "cpu/fft/fft_tiles.h"
#include "cpu/methods/methods.h"
#include "cpu/methods/plane_fft/plane_fft.h"
#include "runtime/message.h"

namespace faltung::cpu {
namespace {

constexpr std::size_t kOffered = 6;  // For each way of filling the lanes.

// Beyond this many filters in a group, lanes across channels always win.
constexpr Index kMostFilters = 2048;

// The model must not depend on the thread count, so it prices the waiting of a small team.
constexpr int kUsualWorkers = 2;

std::pair<FftAxis, FftAxis> axes_of(const Problem& problem, Index pack) {
  // A longer kernel goes in pieces, so that tiles still give more outputs than they overlap.
  const Phases rows(problem.rows, 3 * kMaxFftLength / 2);
  const Phases cols(problem.cols, 3 * kMaxFftLength / 4);
  return {{rows, 2, rows.shared_zeros(problem.border), false, pack},
          {cols, 1, cols.shared_zeros(problem.border), false, pack}};
}

class Model : public Machine {
 public:
  using Machine::Machine;

  const FftRecipe square_pass = fft_recipe(lanes, lanes);

  PlaneFftShape smallest_shape(const AxisChoice& rows, const AxisChoice& cols,
                               bool across_groups) const {
    const Index vector_bytes = 2 * lanes * scalar_bytes;
    AxisTiling across = cols.tiling;
    if (!across_groups) across.align_tiles_to(lanes);
    if (!across_groups && outputs_overflow()) across.align_tiles_to(kCacheLine / scalar_bytes);
    // The first pass has two rows of the array in flight for each leg, so it should be the
    // smallest.
    FftRecipe column_fft = rows.fft;
    std::sort(column_fft.radices.begin(), column_fft.radices.begin() + column_fft.passes);
    return {.grid = {rows.tiling, across, problem.batch, problem.in_channels},
            .column_fft = column_fft,
            .row_fft = cols.fft,
            .lanes = lanes,
            .vector_bytes = vector_bytes,
            .across_groups = across_groups,
            .units = ceil_div(problem.groups, across_groups ? lanes : 1),
            .out_channels = problem.out_channels,
            .line_points = cache.l1 * 2 / 3 / vector_bytes};
  }

  PlaneFftShape blocked(PlaneFftShape shape) const {
    const Index unit_bytes = shape.filters() * shape.spectrum_size() * shape.vector_bytes;
    const bool channels_last = problem.input_packing == Packing::channels_last ||
                               problem.output_packing == Packing::channels_last;

    if (channels_last && !shape.across_groups &&
        shape.plane_size() * shape.vector_bytes <= 4 * cache.l2) {
      const Index fewest = std::min(problem.in_channels, problem.out_channels);
      shape.repacked_units = std::min(problem.groups, ceil_div(lanes, fewest));
    }
    shape.uncached_outputs =
        !shape.across_groups && shape.repacked_units == 0 && outputs_overflow();
    const auto room =
        static_cast<Index>(std::min<std::size_t>(problem.max_workspace / 2, cache.l3 / 4));
    const Index bundles = ceil_div(shape.units, shape.task_units());
    shape.slab_units = std::min(
        shape.units,
        shape.task_units() *
            even_part(bundles, std::max<Index>(1, room / (unit_bytes * shape.task_units()))));
    return shape;
  }

  SliceWork slice(const PlaneFftShape& shape, double working_set) const {
    const TileGrid& grid = shape.grid;
    const Index groups = shape.across_groups ? std::min(lanes, problem.groups) : 1;
    const Index rows =
        std::min(grid.rows.tile_outputs() + grid.rows.taps() - 1, problem.rows.input);
    const Index cols =
        std::min(grid.cols.tile_outputs() + grid.cols.taps() - 1, problem.cols.input);
    Work filter = one_way(shape, grid.cols.taps(),
                          2 * real(shape.spectrum_size()) * real(shape.vector_bytes));
    filter.add(transfer({Transfer::Array::weight,
                         {groups, grid.rows.taps(), grid.cols.taps()},
                         buffer_of(shape),
                         grid.cols.taps_of(0).step}));
    if (shape.across_groups) filter.add(Unit::vector_copy, real(shape.lines() * shape.vs()));
    Work input = one_way(shape, cols, working_set);
    input.add(moved(shape, {Transfer::Array::input,
                            {groups, rows, cols},
                            buffer_of(shape),
                            grid.cols.inputs_of({}, 0).step,
                            problem.in_channels}));
    Work output = one_way(shape, grid.cols.tile_outputs(), working_set);
    output.add(moved(shape, {Transfer::Array::output,
                             {groups, grid.rows.tile_outputs(), grid.cols.tile_outputs()},
                             buffer_of(shape),
                             grid.cols.outputs_of(0).step,
                             problem.out_channels}));
    return {filter, input, output, point_flops(shape) * real(shape.us() * shape.vs())};
  }

  Work work(const PlaneFftShape& shape) const {
    const TileGrid& grid = shape.grid;
    const double spectrum = real(shape.spectrum_size()) * real(shape.vector_bytes);
    const double unit = spectrum * real(shape.filters());
    const double slab = unit * real(shape.slab_units);
    const double own =
        spectrum * real(shape.fused() ? 1 : 1 + shape.channels()) +
        spectrum * real(shape.repacked_units * (shape.channels() + shape.out_channels));
    const bool whole = problem.input_packing != Packing::channels_last &&
                       shape.owners(kUsualWorkers) == kUsualWorkers &&
                       shape.whole_units(kUsualWorkers) > 0;
    // The tile's inputs and outputs pass through the cache too.
    const double busy = own + (unit + 1.5 * spectrum) * real(shape.task_units());

    auto [filter, input, output, flops] = slice(shape, busy);
    filter.add_traffic(spectrum, whole ? unit : slab);

    Work tile;
    tile.add(input, real(shape.channels()));
    tile.add(output, real(shape.out_channels));
    tile.add(Unit::pointwise, real(shape.filters()) * real(shape.lines() * shape.vs()));
    tile.add_traffic(unit, busy);
    if (!shape.fused()) tile.add_traffic(unit + spectrum * real(shape.channels()), busy);
    // Each worker first fetches a unit's spectra from whoever made them.
    const bool by_tile =
        problem.input_packing == Packing::channels_last && shape.units > shape.task_units();
    if (!whole) {
      tile.add_traffic(unit * (by_tile ? 1 : std::min(1.0, 2 / real(grid.tiles()))),
                       slab + 2 * real(cache.l2));
    }

    const double slabs = real(ceil_div(shape.units, shape.slab_units));
    Work all;
    const double filters = real(shape.units) * real(shape.filters());
    const double tiles = real(shape.units) * real(grid.tiles());
    if (whole) {
      Work task;
      task.add(filter, real(shape.filters()));
      task.add(tile, real(grid.tiles()));
      all.add_stage(task, real(shape.units));
      return all;
    }
    const bool shared = shape.owners(kUsualWorkers) < kUsualWorkers;
    add_stages(all, shape, filter, filters,
               shared || (shape.shareable(kUsualWorkers) && filters < kUsualWorkers) ? 2 : 0,
               slabs);
    Work task;
    task.add(tile, real(shape.task_units()));
    add_stages(
        all, shape, task, tiles / real(shape.task_units()),
        shared ? real(shape.task_units() * (2 * (shape.channels() + shape.out_channels) - 1)) : 0,
        slabs);
    return all;
  }

  double flops(const PlaneFftShape& shape) const {
    const double each = point_flops(shape);
    const double tile =
        real(shape.channels() + shape.out_channels) * each + 8 * real(shape.filters());
    return real(problem.groups) * real(shape.us() * shape.vs()) *
           (real(shape.grid.tiles()) * tile + real(shape.filters()) * each);
  }

 private:
  double point_flops(const PlaneFftShape& shape) const {
    return shape.column_fft.flops + shape.row_fft.flops +
           (shape.across_groups ? 0 : 2 * square_pass.flops);
  }

  static Packing buffer_of(const PlaneFftShape& shape) {
    return shape.across_groups ? Packing::channels_last : Packing::planar;
  }

  // Both axes' transforms, in either direction, where only `cols` columns matter.
  Work one_way(const PlaneFftShape& shape, Index cols, double working_set) const {
    const Index strips = ceil_div(cols, shape.pack());
    const double column_points = real(strips * shape.us());
    const double row_points = real(shape.lines() * shape.vs());
    Work work;
    for (const auto& [fft, points] :
         {std::pair{&shape.column_fft, column_points}, std::pair{&shape.row_fft, row_points}}) {
      work.add(Unit::fft, points * fft->cycles);
      work.add(Unit::fft_uncached, points * fft->cycles * uncached_share(*fft, shape.vector_bytes));
    }
    if (!shape.across_groups) work.add(Unit::square, row_points * square_pass.cycles / 8);
    // The plane is gone over by the columns' passes, and then by the rows', in strides that
    // hardware does not prefetch.
    work.add_traffic((shape.across_groups ? 3 : 1 + shape.column_fft.passes) * column_points *
                         real(shape.vector_bytes),
                     working_set);
    work.add(Unit::strided_line,
             column_points * real(shape.vector_bytes) / kCacheLine *
                 miss_rate(real(shape.plane_size() * shape.vector_bytes), cache.l2));
    work.add(Unit::call,
             4 + real(ceil_div(strips, shape.strips_at_once()) * shape.column_fft.passes +
                      ceil_div(shape.lines(), shape.lines_at_once()) * (shape.row_fft.passes + 1)));
    return work;
  }

  // Long lines leave the first-level cache, and legs that are whole pages apart crowd one set.
  double uncached_share(const FftRecipe& fft, Index vector_bytes) const {
    const bool crowded = fft.passes > 0 && fft.length / fft.radices[0] * vector_bytes % 2048 == 0;
    return miss_rate(real(fft.length * vector_bytes), cache.l1) + (crowded ? 0.3 : 0);
  }

  // Where the lanes are adjacent in the array, the first or last pass does the copying.
  Work in_place(const PlaneFftShape& shape, const Transfer& each) const {
    const bool output = each.array == Transfer::Array::output;
    const Packing packing = output ? problem.output_packing : problem.input_packing;
    const Index step = shape.across_groups ? each.channel_step : each.col_step;
    if (packing != each.buffer || step != 1 || shape.column_fft.passes == 0 ||
        problem.dtype != problem.compute_type()) {
      return transfer(each);
    }
    const Work copied = copy(each.size, packing, packing);
    Work work = output && shape.uncached_outputs ? copied : transfer(each);
    work.add(copied, -0.75);
    work.add(Unit::crowded_row, real(each.size.rows * ceil_div(each.size.cols, shape.pack())) *
                                    real(shape.column_fft.radices[0]) / 4);
    const double edges = partial_strips(shape, output) / real(shape.grid.cols.tiles());
    work.add(Unit::vector_copy, edges * real(each.size.rows) * (output ? 1 : 2));
    work.add(Unit::call, edges * (output ? 2 : 4));
    return work;
  }

  // In a row of tiles. Those that hang over the array's edge are copied after all.
  double partial_strips(const PlaneFftShape& shape, bool output) const {
    const Axis& cols = problem.cols;
    const auto partial = [&](Index end) { return end % shape.pack() == 0 ? 0 : 1; };
    return output ? partial(cols.output())
                  : partial(cols.pad_before) + partial(cols.pad_before + cols.input);
  }

  Work moved(const PlaneFftShape& shape, Transfer each) const {
    each.prefetched = shape.owners(kUsualWorkers) == kUsualWorkers;
    if (shape.repacked_units == 0) return in_place(shape, each);
    Work work = copy(each.size, Packing::planar, Packing::planar);
    const double bytes = real(each.size.rows * each.size.cols * scalar_bytes);
    work.add_traffic(3 * bytes, 2 * bytes * real(shape.repacked_units));
    each.size.channels = shape.repacked_units * std::exchange(each.channel_step, 1);
    work.add(transfer(each), 1 / real(each.size.channels));
    return work;
  }

  // With `steps`, a team shares each task, and hands the plane around that many times.
  void add_stages(Work& all, const PlaneFftShape& shape, const Work& task, double tasks,
                  double steps, double slabs) const {
    if (steps == 0) return all.add_stage(task, tasks, slabs);
    constexpr double kParts = 4 * kUsualWorkers;
    Work part;
    part.add(task, 1 / (steps * kParts));
    part.add_traffic(real(shape.plane_size() * shape.vector_bytes) / kParts, 2 * real(cache.l2));
    all.add_stage(part, tasks * steps * kParts, tasks * steps);
  }
};

}  // namespace

PlaneFftShape plane_fft_shape(const Problem& problem, Index tile_rows, Index tile_cols,
                              bool across_groups) {
  const Model model(problem);
  const auto [rows, cols] = axes_of(problem, across_groups ? 1 : model.lanes);
  return model.smallest_shape(rows.choice(tile_rows), cols.choice(tile_cols), across_groups);
}

void for_each_plane_tile(
    const Problem& problem,
    const std::function<bool(const PlaneFftShape&, const SliceWork&)>& consider) {
  const Model model(problem);
  const auto [rows, cols] = axes_of(problem, model.lanes);
  search_tiles(
      rows.choices(), cols.choices(), [&](const AxisChoice& height, const AxisChoice& width) {
        PlaneFftShape shape = model.smallest_shape(height, width, false);
        shape.grid.batch = shape.grid.in_channels = shape.out_channels = shape.units = 1;
        shape.slab_units = 0;
        shape.uncached_outputs = model.outputs_overflow();
        return consider(shape,
                        model.slice(shape, 3 * real(shape.spectrum_size() * shape.vector_bytes)));
      });
}

Offer offer_plane_fft(const Problem& problem) {
  const auto [down, across] = axes_of(problem, 1);
  if (real(problem.in_channels) * real(problem.out_channels) * real(down.phases.tap_phases()) *
          real(across.phases.tap_phases()) >
      kMostFilters) {
    return {{}, "a group has too many filters to keep their spectra"};
  }
  const Model model(problem);
  Offer offer;
  for (const bool across_groups : {false, true}) {
    if (across_groups && 2 * problem.groups <= model.lanes) break;
    Shortlist<PlaneFftShape> best(kOffered, problem.max_workspace);
    const auto [rows, cols] = axes_of(problem, across_groups ? 1 : model.lanes);
    search_tiles(rows.choices(), cols.choices(),
                 [&](const AxisChoice& height, const AxisChoice& width) {
                   const PlaneFftShape shape =
                       model.blocked(model.smallest_shape(height, width, across_groups));
                   return best.consider(shape, model.work(shape), workspace_bytes(shape));
                 });
    best.add_to(offer, [&](const PlaneFftShape& shape) -> Candidate {
      return {.detail = message("lanes across ", across_groups ? "groups" : "a plane",
                                ", tiles of ", 2 * shape.us(), "x", shape.vs()),
              .flops = model.flops(shape),
              .build = [problem, shape] { return make_plane_fft(problem, shape); }};
    });
  }
  return offer;
}

}  // namespace faltung::cpu
