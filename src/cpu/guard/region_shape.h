// The guard judges and mends one region at a time: a rectangle of one phase of one group's outputs.
#pragma once

#include "core/promise.h"
#include "cpu/cost/cost.h"
#include "cpu/kernels/guard/lone_sums.h"

namespace faltung::cpu {

// Sizes count scalars of the type that the problem's sums are formed in.
struct RegionShape {
  // With up to this many outputs.
  RegionShape(const Problem& problem, Index rows, Index cols)
      : grid(grid_of(problem, rows, cols)),
        part(problem),
        lanes(Machine(problem).lanes),
        count(problem.groups * grid.tiles()) {
    part.dtype = problem.compute_type();
    part.precision = Precision::fast;
    part.share_of_error = 1;
    part.share_of_error = tolerance_of(problem) / tolerance_of(part);
    part.batch = part.groups = 1;
    part.rows = part_axis(problem.rows, grid.rows.tile_outputs());
    part.cols = part_axis(problem.cols, grid.cols.tile_outputs());
    part.border = Border::zeros;
    part.input_packing = part.output_packing = Packing::planar;
  }

  static TileGrid grid_of(const Problem& problem, Index rows, Index cols) {
    return {tiling_of(problem.rows, rows), tiling_of(problem.cols, cols), problem.batch,
            problem.in_channels};
  }

  Index height() const { return grid.rows.tile_outputs(); }
  Index width() const { return grid.cols.tile_outputs(); }
  Index taps() const { return part.in_channels * part.rows.kernel * part.cols.kernel; }

  Index input_pitch() const { return odd(ceil_div(part.cols.input, lanes)) * lanes; }
  Index input_plane() const { return part.rows.input * input_pitch(); }
  Index output_pitch() const { return round_up(width(), spot_cols(lanes)); }
  Index output_plane() const { return height() * output_pitch(); }

  // A kernel of one row would meet one row of a spot. So spots read each row of such a region, and
  // the kernel, as folded into rows of their own width.
  bool is_folded() const {
    return part.rows.kernel == 1 && part.cols.stride == 1 &&
           part.cols.kernel >= kSpotRows * kMostSpotCols;
  }
  Index folds(Index cols) const { return ceil_div(cols, spot_cols(lanes)); }
  Index spots() const {
    return is_folded() ? height() * ceil_div(folds(width()), kSpotRows)
                       : ceil_div(height(), kSpotRows) * folds(width());
  }

  // As in lone_sums.h. Short runs leave out more of what is negligible, and take longer to choose.
  Index run_cols() const {
    return round_up(is_folded() ? 1 : (part.cols.kernel > 64 ? 16 : 8), spot_cols(lanes));
  }
  Index runs_across() const { return is_folded() ? 1 : ceil_div(part.cols.kernel, run_cols()); }
  Index spare_rows() const { return (kSpotRows - 1) * part.rows.stride; }
  Index runs_down() const {
    return round_up((is_folded() ? folds(part.cols.kernel) : part.rows.kernel) + spare_rows(),
                    lanes);
  }
  Strides turned() const {
    const Index pitch = round_up(part.cols.kernel, lanes) + lanes;
    return {(part.rows.kernel + spare_rows()) * pitch, pitch, 1};
  }
  // [channel][the spot in whose column a run starts][row], or [channel][row][fold]
  Strides peaks() const {
    const Index across = folds(input_pitch());
    const Index pitch = (is_folded() ? across + 1 : part.rows.input) + spare_rows() + lanes;
    return {(is_folded() ? part.rows.input : across) * pitch, pitch, 1};
  }

  // The inputs that some outputs of one phase meet, which the part has side by side.
  static Samples span_of(const Axis& axis, const Samples& outputs) {
    return {axis.position(outputs.first, 0), axis.kernel == 1 ? axis.stride : axis.dilation,
            part_axis(axis, outputs.count).input};
  }

  TileGrid grid;
  Problem part;  // One region as a problem of its own, with no padding or dilation.
  Index lanes;
  Index count;

 private:
  static AxisTiling tiling_of(const Axis& axis, Index outputs) {
    const Phases phases(axis);
    AxisTiling tiling(phases, phases.outputs() + phases.taps() - 1);
    tiling.cut_tiles(phases.outputs(), outputs);
    return tiling;
  }

  static Axis part_axis(const Axis& axis, Index outputs) {
    const Index stride = axis.kernel == 1 ? 1 : lattice_of(axis).period;
    return {(outputs - 1) * stride + axis.kernel, axis.kernel, stride};
  }
};

// Calls visit(part) for parts of [0, count) that are worth a task each, if one weighs this much.
template <class Visit>
void for_each_share(const Team& team, Index count, Index weight, const Visit& visit) {
  constexpr Index kTaskWeight = 1 << 14;
  const Index size = std::max<Index>(1, kTaskWeight / weight);
  if (count <= size) return visit(Range{0, count});
  team.for_each(ceil_div(count, size),
                [&](Index task, int /*worker*/) { visit(part_of(count, size, task)); });
}

}  // namespace faltung::cpu
