#include "cpu/guard/lenses.h"

#include <cstdlib>

#include "cpu/kernels/guard/bounds.h"

namespace faltung::cpu {

Lens::Lens(const RegionShape& shape, Index rows, bool pools, Index most_candidates, Index most_taps)
    : band(rows), pooled(pools ? rows : 1), tap_cols(shape.grid.cols.taps()) {
  const TileGrid& grid = shape.grid;
  const Index spare = grid.rows.taps() - depth();
  const Index fitting = spare / band + 1;
  first_row = band - 1 + spare % band / 2;
  row_step = ceil_div(fitting * tap_cols * grid.phases(), 16 * most_candidates);
  tap_rows = ceil_div(fitting, row_step);
  channels = std::min(grid.in_channels, ceil_div(most_candidates, tap_rows * tap_cols * grid.phases()));
  planes = channels * grid.phases();
  staged_rows = ceil_div(shape.height(), band) + (tap_rows - 1) * row_step;
  pitch = odd(ceil_div(shape.output_pitch() + tap_cols - 1, shape.lanes)) * shape.lanes;
  capacity = round_up(std::min(candidates(), std::max<Index>(most_taps, 8)), kWitnessesAtOnce);
}

void list_offsets(Lens& lens) {
  lens.offsets.reserve(static_cast<std::size_t>(lens.candidates()));
  for (Index row = 0; row < lens.planes * lens.tap_rows; ++row) {
    const Index start =
        row / lens.tap_rows * lens.plane() + row % lens.tap_rows * lens.row_step * lens.pitch;
    for (Index col = 0; col < lens.tap_cols; ++col)
      lens.offsets.push_back(static_cast<std::int32_t>(start + col));
  }
}

static Index knob(const char* name, Index usual) { const char* v = std::getenv(name); return v ? std::atol(v) : usual; }

Lenses lenses_for(const Problem& problem, const RegionShape& shape, double cycles) {
  constexpr Index kMostCandidates = 8192;
  const Index taps = shape.grid.rows.taps();
  // Sorting a filter's taps must cost little beside its outputs.
  const auto candidates = static_cast<Index>(std::clamp(
      real(problem.batch) * real(problem.rows.output()) * real(problem.cols.output()) / real(knob("KC", 4)), 128.0,
      1024.0));
  const auto affordable = [&](double share) {
    return static_cast<Index>(std::min(share * cycles, real(kMostCandidates)));
  };
  const auto band = [&](Index share, Index most) {
    return std::clamp<Index>(taps / share, 1, std::min(most, shape.height()));
  };
  const Lens fine(shape, 1, false, kMostCandidates, affordable(0.5));
  // A pooled tap is worth many, which pays for reading every row once kernels are very tall.
  const bool tall = taps >= knob("KT", 200);
  const Index rows = tall ? band(16, 32) : band(knob("KB", shape.grid.channels() > 2 ? 2 : 3), knob("KM", 8));
  Lenses lenses{Lens(shape, rows, tall, candidates, 2048),
                Lens(shape, band(6, 16), true, kMostCandidates, affordable(0.3) * band(6, 16)),
                fine};
  for (Lens& lens : lenses) {
    if (lens.pooled == 1) continue;
    lens.channels = fine.channels;
    lens.planes = fine.planes;
  }
  lenses[kFine].staged_rows = shape.height() + taps - 1;
  return lenses;
}

}  // namespace faltung::cpu
