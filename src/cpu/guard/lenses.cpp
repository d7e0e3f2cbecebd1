#include "cpu/guard/lenses.h"

#include <cmath>
#include <cstdlib>

#include "cpu/io/typed.h"
#include "cpu/kernels/guard/bounds.h"

namespace faltung::cpu {

Lens::Lens(const RegionShape& shape, Index rows, Index pooled_rows, Index most_candidates, Index most_taps)
    : band(rows), pooled(pooled_rows), tap_cols(shape.grid.cols.taps()) {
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
  capacity = round_up(std::clamp<Index>(std::max<Index>(std::min(candidates() / 2, most_taps), 16), 1, candidates()), kWitnessesAtOnce);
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
  constexpr Index kMostImages = 8;
  const TileGrid& grid = shape.grid;
  const Index taps = grid.rows.taps();
  const auto affordable = [&](double share) {
    return static_cast<Index>(std::min(share * cycles, real(kMostCandidates)));
  };
  const auto band = [&](Index rows) { return std::clamp<Index>(rows, 1, shape.height()); };
  // Sorting a filter's taps must cost little beside its outputs.
  const double vectors = real(grid.tiles()) * real(shape.output_plane()) / real(shape.lanes);
  const auto candidates = static_cast<Index>(std::clamp(cycles * vectors / real(knob("KC", 100)), 128.0, 4096.0));
  // On noise, bands of R rows find about 1 / R^2 of S, and 1 / sqrt(taps) of it is enough. A border
  // of zeros hides most of it from the corners.
  const bool cornered = problem.border == Border::zeros && problem.rows.padded() > problem.rows.input &&
                        grid.rows.tiles() * grid.cols.tiles() <= 16;
  const auto fitting = static_cast<Index>(std::sqrt(std::sqrt(real(shape.taps())) * real(knob("KB", 10)) / 10 * (cornered ? 0.6 : 1.5)));
  const Index rows = band(taps >= 96 ? std::min<Index>(taps / 8, 32) : std::min({fitting, taps / 2, Index{8}}));
  Lens glance(shape, rows, taps >= 96 ? ceil_div(rows, 8) + 1 : 1, candidates, rows > 1 ? 2048 : affordable(0.3));
  if (glance.planes == 1 && grid.tiles() == problem.batch && glance.plane() <= 4096)
    glance.images = even_part(problem.batch, kMostImages);
  const Index pooled = band(std::min<Index>(taps / 6, 16));
  return {glance, Lens(shape, pooled, pooled, kMostCandidates, affordable(0.3) * pooled),
          Lens(shape, 1, 1, kMostCandidates, affordable(grid.channels() > 4 ? 2 : 0.4))};
}

Index even_channels(const Problem& problem, const RegionShape& shape) {
  const Problem& part = shape.part;
  const Index taps = part.rows.kernel * part.cols.kernel;
  const Index channels = std::max(part.in_channels / 8, ceil_div(512, taps));
  // Zeros make the inputs uneven.
  const bool padded = problem.border == Border::zeros &&
                      (problem.rows.padded() > problem.rows.input || problem.cols.padded() > problem.cols.input);
  const bool pays = part.rows.stride * part.cols.stride * (channels + part.rows.kernel + part.cols.kernel) <
                    2 * part.out_channels;
  return !padded && pays && part.in_channels >= std::max<Index>(4, channels) && shape.width() >= kMaxLanes
             ? channels
             : 0;
}

}  // namespace faltung::cpu
