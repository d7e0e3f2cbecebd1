#include "cpu/guard/mend/lenses.h"

#include <cmath>

#include "cpu/kernels/guard/bounds.h"

namespace faltung::cpu {

namespace {

// For each vector of outputs, until their bounds on standard-normal values reach `least`. The least
// of d such magnitudes is about exponential, with a mean of 1.25 / (d + 1).
double cycles_on_noise(const RegionShape& shape, const Lens& lens, double least, bool cornered) {
  const double mean = 1.25 / real(lens.depth() + 1) * 0.8 * real(lens.pooled);
  const auto reaches = [&](double taps, double live) {
    const double bound = live * taps * mean * (1 + std::log(real(lens.candidates()) / taps));
    return bound >= least * (1 + 4 / std::sqrt(live * taps * real(lens.pooled)));
  };
  if (!reaches(real(std::min(lens.capacity, lens.candidates())), cornered ? 0.25 : 0.6))
    return HUGE_VAL;
  double taps = kWitnessesAtOnce;
  while (!reaches(taps, cornered ? 0.7 : 1) && taps < real(lens.capacity)) taps *= 1.2;
  const double staged = real(lens.planes * lens.plane() * lens.pooled) /
                        real(shape.part.out_channels * shape.output_plane());
  return (5 + taps) / real(lens.band) + (lens.pooled > 1 ? 12 : 9) * staged;
}

}  // namespace

Lens::Lens(const RegionShape& shape, Index rows, Index pooled_rows, Index most_candidates,
           Index most_taps)
    : band(rows), pooled(pooled_rows), tap_cols(shape.grid.cols.taps()) {
  const TileGrid& grid = shape.grid;
  const Index spare = grid.rows.taps() - depth();
  const Index fitting = spare / band + 1;
  first_row = band - 1 + spare % band / 2;
  row_step = ceil_div(fitting * tap_cols * grid.phases(), 16 * most_candidates);
  tap_rows = ceil_div(fitting, row_step);
  channels =
      std::min(grid.in_channels, ceil_div(most_candidates, tap_rows * tap_cols * grid.phases()));
  planes = channels * grid.phases();
  staged_rows = ceil_div(shape.height(), band) + (tap_rows - 1) * row_step;
  pitch = odd(ceil_div(shape.output_pitch() + tap_cols - 1, shape.lanes)) * shape.lanes;
  capacity = round_up(std::clamp<Index>(std::max<Index>(std::min(candidates() / 2, most_taps), 16),
                                        1, candidates()),
                      kWitnessesAtOnce);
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

Lenses lenses_for(const Problem& problem, const RegionShape& shape, double least, double cycles) {
  constexpr Index kMostCandidates = 8192;
  constexpr Index kMostImages = 8;
  const TileGrid& grid = shape.grid;
  // A network's channels are mostly zeros, which takes longer lists.
  const bool many = grid.in_channels > 4;
  // A real kernel fades, and little is left of it under a deep lens.
  const Index deepest =
      std::max(grid.rows.taps() / 2, std::min<Index>(grid.rows.taps(), many ? 1 : 4));
  const auto affordable = [&](double share) {
    return static_cast<Index>(std::min(share * cycles, real(kMostCandidates)));
  };
  // Ranking a filter's taps must cost little beside its outputs.
  const double vectors = real(grid.tiles()) * real(shape.output_plane()) / real(shape.lanes);
  const auto candidates =
      static_cast<Index>(std::clamp(cycles * vectors / (many ? 50 : 100), 128.0, 4096.0));
  // A border of zeros hides most taps from the corners, which then fail many regions of a few.
  const bool cornered = problem.border == Border::zeros &&
                        problem.rows.padded() > problem.rows.input &&
                        grid.rows.tiles() * grid.cols.tiles() <= 16;
  Lens glance(shape, 1, 1, candidates, affordable(many ? 0.6 : 0.3));
  double best = cycles_on_noise(shape, glance, least, cornered);
  for (const Index band : {2, 3, 4, 6, 8, 12, 16, 32}) {
    for (Index pooled = 1; pooled <= band && band + pooled - 1 <= deepest && band <= shape.height();
         pooled *= 2) {
      const Lens lens(shape, band, pooled, candidates, 2048);
      const double own = cycles_on_noise(shape, lens, least, cornered);
      if (own < best) glance = lens;
      best = std::min(best, own);
    }
  }
  if (glance.planes == 1 && grid.tiles() == problem.batch && glance.plane() <= 4096)
    glance.images = even_part(problem.batch, kMostImages);
  const Index pooled =
      std::clamp<Index>(grid.rows.taps() / 6, 1, std::min<Index>(16, shape.height()));
  return {glance, Lens(shape, pooled, pooled, kMostCandidates, affordable(0.3) * pooled),
          Lens(shape, 1, 1, kMostCandidates, affordable(many ? 1 : 0.4))};
}

}  // namespace faltung::cpu
