#include "cpu/guard/watch.h"

#include <cfloat>

#include "core/dispatch.h"
#include "cpu/guard/region_shape.h"

namespace faltung::cpu {
namespace {

// Only then do a few inputs tell of the others, and is a closer look cheap.
bool is_worth_a_glance(const Problem& problem, const Tile& tile) {
  return tile.rows.count * tile.cols.count >= 1024 && problem.in_channels <= 4;
}

// Smear's last two sizes, squared, over the largest input times the filter's norm. Where few inputs
// are that large, their norm gives lower bounds.
std::pair<double, double> input_sizes(const Peak& inputs, const FilterSize& filter, double gain) {
  const double over_norm = 1 / std::max(filter.norm, DBL_MIN);
  double norm = 1;
  gain = std::min(filter.total, gain) * over_norm;
  if (inputs.norm < HUGE_VAL) {
    norm = std::min(norm, inputs.norm / inputs.size * (filter.largest * over_norm));
    gain = std::min(gain, inputs.norm / inputs.size);
  }
  return {norm * norm, gain * gain};
}

}  // namespace

bool Watch::admit(const Tile& tile, Index group, Peak& inputs) const {
  const GroupSize& filters = survey_.groups[group];
  if (inputs.size <= exposure_.ceiling(filters)) {
    if (is_first_run() && filters.any_tallied) tally_->add_inputs(input_, tile, group, inputs);
    if (inputs.clip > 0 || is_promising(tile, group, inputs)) return true;
  }
  discard(tile, group);
  return false;
}

bool Watch::is_promising(const Tile& tile, Index group, Peak& inputs) const {
  constexpr double kEasily = 16;
  const FilterSize& filter = survey_.filters[group * problem_.out_channels];
  if (!(inputs.size > 0 && filter.total > 0 && is_worth_a_glance(problem_, tile))) return true;
  const bool picky = is_first_run();
  const double for_each_tap = 1 / (tolerance_of(problem_) * filter.total);
  const Glance first = glance(tile, group, kEasily * least_error(inputs, filter) * for_each_tap);
  if (!first.is_dark()) return true;
  // Zeros are dark beside any error.
  if (picky && !filter.whole && first.zeros + first.bright == kLooks) return false;
  inputs.norm = measure(tile, group).norm;
  const double error = least_error(inputs, filter);
  // Where terms cancel, only a part of S comes to light.
  const Glance seen =
      glance(tile, group, (inputs.negative || filter.mixed ? 8 : 1) * error * for_each_tap);
  // Rounding puts whole numbers right, however dark.
  return !picky || !seen.is_dark() || (seen.whole && filter.whole && error < 0.1);
}

Prospect Watch::foresee(const Tile& tile, Index group) const {
  const FilterSize& filter = survey_.filters[group * problem_.out_channels];
  if (!is_worth_a_glance(problem_, tile) || !(filter.total > 0)) return Prospect::calm;
  const Peak inputs = measure(tile, group);
  if (!(inputs.size <= exposure_.ceiling(survey_.groups[group]))) return Prospect::unfit;
  if (inputs.size > 0 && inputs.size < arithmetic_.tiny * 0x1p24) return Prospect::unfit;
  if (!(inputs.norm < HUGE_VAL)) return Prospect::calm;
  // Outputs start to fail well before all of them do. Where terms cancel, the lenses find only a
  // part of S, and search long for it. In float32 a lost bet would cost more.
  const bool cancels = inputs.negative || filter.mixed;
  const double early = cancels && exposure_.sums == DType::float64 ? 256 : 4;
  const Glance seen = glance(
      tile, group, early * least_error(inputs, filter) / (tolerance_of(problem_) * filter.total));
  return seen.is_dark() && seen.zeros < kLooks / 4 ? Prospect::glare : Prospect::calm;
}

// Before the sums are seen.
double Watch::least_error(const Peak& inputs, const FilterSize& filter) const {
  const auto [of_norm, of_gain] =
      input_sizes(inputs, filter, filter.mixed ? 3 * filter.norm : HUGE_VAL);
  return arithmetic_.error(arithmetic_.rounding * inputs.size *
                               std::sqrt(exposure_.smear.squared(of_norm, 0, of_norm, of_gain)),
                           filter);
}

// It stops once the tile is not dark.
Watch::Glance Watch::glance(const Tile& tile, Index group, double least) const {
  // Each look has its own output and its own tap, since a window may be far larger than the tile.
  const auto place = [](const Axis& axis, const Samples& outputs, Index look) {
    const auto among = [](Index count, Index at) {
      return count * (2 * (at % kLooks) + 1) / (2 * kLooks);
    };
    return std::clamp<Index>(
        axis.position(outputs.at(among(outputs.count, look)), among(axis.kernel, 5 * look + 2)), 0,
        axis.input - 1);
  };
  return with_real_type(problem_.dtype, [&]<class Stored>(Stored) {
    const Planes<const Stored> image =
        input_.as<const Stored>().item(tile.image).at(group * problem_.in_channels);
    Glance seen;
    for (Index look = 0; look < kLooks && seen.is_dark(); ++look) {
      const Stored value =
          *image
               .at(look * problem_.in_channels / kLooks, place(problem_.rows, tile.rows, look),
                   place(problem_.cols, tile.cols, 7 * look + 3))
               .data;
      if (std::abs(value) >= least) {
        ++seen.bright;
        continue;
      }
      seen.zeros += value == 0 ? 1 : 0;
      seen.whole = seen.whole && value == std::trunc(value);
    }
    return seen;
  });
}

// An algorithm may load up to a vector more of each row than its windows hold.
Peak Watch::measure(const Tile& tile, Index group) const {
  Moments moments;
  with_real_type(problem_.dtype, [&]<class Stored>(Stored) {
    const ScanKernels<Stored> scan = scan_kernels<Stored>();
    const Samples cols{tile.cols.first, tile.cols.step, tile.cols.count + kMaxLanes};
    for_each_line(input_of<Stored>(problem_, {.input = input_, .weight = {}, .output = {}},
                                   tile.image, group),
                  {{0, problem_.in_channels},
                   RegionShape::span_of(problem_.rows, tile.rows),
                   RegionShape::span_of(problem_.cols, cols)},
                  [&](const Stored* first, Index step, Index count) {
                    scan.add_moments(first, step, count, moments);
                    return true;
                  });
  });
  return {std::isfinite(moments.total) ? moments.largest : HUGE_VAL, moments.sum < moments.total,
          moments.squares_hold() ? std::sqrt(moments.squares) : HUGE_VAL};
}

template <class T>
bool Watch::estimate(const Peak& inputs, Range channels, const Sighting<T>& sighting,
                     double* errors) const {
  // Beyond these, squares may have left the range.
  constexpr double kLeast = sizeof(T) == 4 ? 0x1p-40 : 0x1p-400;
  const auto is_moderate = [](double size) { return size >= kLeast && size <= 1 / kLeast; };
  if (inputs.size == 0) {  // Zeros transform exactly.
    std::fill_n(errors, channels.count, 0.0);
    return false;
  }
  const Arithmetic stored(problem_.dtype);
  bool doubted = false;
  for (Index i = 0; i < channels.count; ++i) {
    const FilterSize& filter = survey_.filters[channels.first + i];
    const double unit = inputs.size * filter.norm;
    const bool legible = is_moderate(unit) && is_moderate(filter.norm) && is_moderate(inputs.size);
    auto [of_norm, of_gain] = input_sizes(inputs, filter, legible ? sighting.gain : HUGE_VAL);
    // No sum exceeds the largest input times the filter's total. A NaN gives that too.
    const double total = filter.total / std::max(filter.norm, DBL_MIN);
    double seen = HUGE_VAL;
    if (legible) {
      const double over_square = 1 / (unit * unit);
      seen = sighting.energies[i] * sighting.scale * over_square;
      if (sighting.spreads != nullptr)
        of_norm = std::min(total * total, sighting.spreads[i] * over_square + 0x1p-32);
    } else if (sighting.spreads != nullptr) {
      of_norm = total * total;
    }
    const double error = arithmetic_.rounding * inputs.size *
                         std::sqrt(exposure_.smear.squared(
                             std::min(total * total, seen),
                             std::min(total * total, seen / sighting.sums), of_norm, of_gain));
    errors[i] = std::isnan(error) ? HUGE_VAL : std::max(error, DBL_MIN);
    const double whole = stored.error(errors[i], filter);
    // With more, the error alone could make an output overflow.
    if (whole <= std::min(stored.huge * stored.rounding,
                          tolerance_of(problem_) *
                              Tally::bound(inputs, survey_.tallies[channels.first + i])))
      errors[i] = 0;
    doubted = doubted || errors[i] > 0;
  }
  return doubted;
}

template bool Watch::estimate(const Peak&, Range, const Sighting<float>&, double*) const;
template bool Watch::estimate(const Peak&, Range, const Sighting<double>&, double*) const;

double Watch::least_sum(Index channel, double error) const {
  const FilterSize& filter = survey_.filters[channel];
  const Arithmetic stored(problem_.dtype);
  const double whole = stored.error(error, filter);
  // Whole sums must be exact, which no bound shows.
  return filter.whole || !(whole <= stored.huge * stored.rounding) ? HUGE_VAL
                                                                   : whole / tolerance_of(problem_);
}

}  // namespace faltung::cpu
