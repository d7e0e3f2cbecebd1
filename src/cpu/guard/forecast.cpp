#include "cpu/guard/forecast.h"

#include <array>
#include <cmath>

#include "core/dispatch.h"

namespace faltung::cpu {
namespace {

constexpr Index kProbes = 4;

bool is_worth_probes(const MendPlan& plan) {
  return plan.exposure.mixes() && plan.shape.count >= 4 * kProbes;
}

Prospect probe(const TileGrid& grid, Index groups, const Watch& watch, Index number) {
  // Evenly spaced ones would often lie in one column.
  const Index count = groups * grid.tiles();
  const Index at = (count * (2 * number + 1) / (2 * kProbes) + number % 3 + count - 1) % count;
  const Tile tile = grid.at(at % grid.tiles());
  return tile.empty() ? Prospect::calm : watch.foresee(tile, at / grid.tiles());
}

// Of places where a few neighbours are all dark beside the brightest sample, or not finite.
template <class Stored>
double dark_share(const Problem& problem, const Tensor<const Stored>& input, double darkness,
                  bool whole_taps, Index neighbours) {
  constexpr Index kPlaces = 64;
  constexpr Index kColumns = 6;
  const auto value_at = [&](Index place, Index neighbour) {
    // Steps of irrational shares of each axis spread the places well.
    const auto along = [&](Index length, double share) {
      const double turns = real(place) * share + 0.5;
      return static_cast<Index>((turns - std::floor(turns)) * real(length));
    };
    const Index channel = along(problem.groups * problem.in_channels, 0.6289);
    const Index own = channel % problem.in_channels;
    return double{
        *input.item(along(problem.batch, 0.5387))
             .at(channel - own + (own + neighbour) % problem.in_channels,
                 along(problem.rows.input, 0.8567),
                 (along(problem.cols.input, 0.7339) + neighbour % kColumns) % problem.cols.input)
             .data};
  };
  std::array<double, kPlaces> values{};
  for (Index place = 0; place < kPlaces; ++place) values.at(place) = value_at(place, 0);
  double brightest = 0;
  bool whole = whole_taps;
  for (const double value : values) {
    if (std::isfinite(value)) brightest = std::max(brightest, std::abs(value));
    whole = whole && value == std::trunc(value);
  }
  // Rounding puts small whole numbers right, however dark.
  if (whole && brightest * darkness < 4) return 0;
  const auto is_dark = [&](double value) {
    return !std::isfinite(value) || std::abs(value) <= brightest * darkness;
  };
  Index dark = 0;
  for (Index place = 0; place < kPlaces; ++place) {
    Index seen = 0;
    while (seen < neighbours && is_dark(seen == 0 ? values.at(place) : value_at(place, seen)))
      ++seen;
    dark += seen / neighbours;
  }
  return real(dark) / kPlaces;
}

}  // namespace

bool has_common_prospect(const MendPlan& plan) {
  return is_worth_probes(plan) && plan.problem.in_channels * plan.problem.groups <= kProbes;
}

Prospect common_prospect(const MendPlan& plan, const Watch& watch) {
  if (!has_common_prospect(plan)) return Prospect::calm;
  // One star spoils a whole tile, which may be several regions.
  const RegionShape& shape = plan.shape;
  const TileGrid tiles = RegionShape::grid_of(
      plan.problem, std::clamp(plan.exposure.rows, shape.height(), 2 * shape.height()),
      std::clamp(plan.exposure.cols, shape.width(), 2 * shape.width()));
  const Prospect first = probe(tiles, plan.problem.groups, watch, 0);
  for (Index number = 1; number < kProbes && first != Prospect::calm; ++number) {
    if (probe(tiles, plan.problem.groups, watch, number) != first) return Prospect::calm;
  }
  return first;
}

double expected_mending(const MendPlan& plan, const Tensor<const void>& input, const Survey& survey,
                        const Watch& watch) {
  const Problem& problem = plan.problem;
  const double darkness = 16 * Arithmetic(plan.exposure.sums).rounding / tolerance_of(problem);
  const Index neighbours =
      std::clamp<Index>(plan.exposure.vouches ? problem.in_channels : 0, 6, 96);
  const double dark = with_real_type(problem.dtype, [&]<class Stored>(Stored) {
    return dark_share(problem, input.as<const Stored>(), darkness, survey.groups->any_whole,
                      neighbours);
  });
  // The edges of dark areas cost the most, so sparse input is cheap again. In a layer, one dark
  // window fails many outputs.
  const double weight = problem.in_channels > 1 && problem.out_channels > 1 ? 21 : 16;
  const double for_dark = weight * std::min(dark, 1.05 - dark);
  double for_probes = 0;
  for (Index number = 0; number < kProbes && is_worth_probes(plan); ++number)
    for_probes +=
        probe(plan.shape.grid, problem.groups, watch, number) == Prospect::calm ? 0 : 2.5 / kProbes;
  return std::min(kMostMending, for_dark + for_probes);
}

}  // namespace faltung::cpu
