// One correlation in float64, and each window's moments. The correlation is with the template's
// deviations, so that an offset cancels term by term.
#include "faltung/match.h"

#include <cmath>
#include <vector>

#include "api/filters/exponent_bands.h"
#include "api/filters/window_moments.h"
#include "api/site.h"
#include "compose/compositions.h"
#include "compose/io.h"
#include "faltung/conv2d.h"

namespace faltung {
namespace {

constexpr std::string_view kMatch = "match_template";
constexpr double kFlat = 1e-20;  // Of a window's squares. Below it the promise says nothing.
constexpr Box3 kLeastTile{1, 16, 384};
constexpr Box3 kWindowsPerTile{1, 1, 4};

// As (channels, depth, rows, columns).
template <class Void>
BasicView<Void> as_planes(const BasicView<Void>& array, bool has_channels) {
  BasicView<Void> planes(array.data, Layout(array.dtype, {1, 1, 1, 1}));
  const int rank = array.shape.size() - (has_channels ? 1 : 0);
  for (int axis = 0; axis < array.shape.size(); ++axis) {
    const int at = axis == rank ? 0 : 4 - rank + axis;
    planes.shape[at] = array.shape[axis];
    planes.strides[at] = array.strides[axis];
  }
  return planes;
}

Dims output_shape(const ConstView& image, const ConstView& pattern, bool has_channels) {
  const int rank = image.shape.size() - (has_channels ? 1 : 0);
  if (rank < 1 || rank > 3)
    Argument{kMatch, "image"}.refuse(image.shape, " must have one to three axes, besides channels");
  bool fits = pattern.shape.size() == image.shape.size() && element_count(pattern.shape) > 0 &&
              (!has_channels || pattern.shape[rank] == image.shape[rank]);
  Dims shape;
  for (int axis = 0; fits && axis < rank; ++axis) {
    shape.push_back(image.shape[axis] - pattern.shape[axis] + 1);
    fits = shape[axis] > 0;
  }
  if (!fits) Argument{kMatch, "template"}.refuse(pattern.shape, " does not fit ", image.shape);
  return shape;
}

struct Pattern {
  Pattern(const ConstView& planes, bool centred)
      : shape(planes.shape), taps(element_count(shape)), size(std::ssize(taps) / shape[0]) {
    compose::Reader(planes.dtype, DType::float64)(planes, View(taps.data(), shape), Team(1));
    for (Index channel = 0; channel < shape[0]; ++channel) {
      const std::span own(taps.data() + channel * size, size);
      const double anchor = own[0];
      double shift = 0;
      for (const double tap : own) shift += tap - anchor;
      shift /= static_cast<double>(size);
      means.push_back(anchor + shift);
      for (double& tap : own) {
        const double deviation = tap - anchor - shift;
        spread += deviation * deviation;
        energy += tap * tap;
        tap = centred ? deviation : tap;
      }
    }
  }

  Box3 window() const { return {shape[1], shape[2], shape[3]}; }

  Dims shape;
  std::vector<double> taps;
  Index size;  // Of one channel.
  std::vector<double> means;
  double spread = 0;
  double energy = 0;
};

void correlate(const ConstView& image, const Pattern& pattern, const View& sums,
               Precision precision, const MatchOptions& options, const Resources& resources) {
  const int rank = image.shape[1] > 1 ? 3 : 2;
  const auto batched = [&]<class Void>(const BasicView<Void>& planes) {
    BasicView<Void> view(planes.data, Layout(planes.dtype, {1}, {0}));
    for (int axis = 0; axis < 4; ++axis) {
      if (axis == 1 && rank == 2) continue;
      view.shape.push_back(planes.shape[axis]);
      view.strides.push_back(planes.strides[axis]);
    }
    return view;
  };
  conv(batched(image), batched(ConstView(pattern.taps.data(), pattern.shape)), std::nullopt,
       batched(sums), {.precision = precision, .threads = options.threads, .rank = rank},
       resources);
}

// Of some windows' sums of squares.
struct Contrast {
  void add(const Contrast& other) {
    // A NaN stays.
    most = other.most > most || std::isnan(other.most) ? other.most : most;
    least = std::min(least, other.least);
  }

  // A transform's error is some 256 roundings of the largest window's norm times the template's.
  bool needs_no_guard() const { return most < 1e200 && least >= 1e-12 * most; }

  double most = 0;
  double least = HUGE_VAL;  // Of those that divide a score.
};

// One worker's way from a tile's correlations to its scores.
class Scorer {
 public:
  Scorer(const Pattern& pattern, const MatchOptions& options, const Box3& tile, Carver& carver)
      : pattern_(pattern), options_(options) {
    Box3 inputs = tile;
    for (std::size_t axis = 0; axis < 3; ++axis) inputs[axis] += pattern_.window()[axis] - 1;
    for (double** each : {&values_.means, &values_.spreads, &spare_.means, &spare_.spreads})
      *each = carver.take<double>(count_of(inputs));
    sums_ = carver.take<double>(2 * inputs[1] * inputs[2]);
    for (double** each : {&spreads_, &levels_, &gaps_}) *each = carver.take<double>(count_of(tile));
  }

  // `sums` has dense rows, and is overwritten.
  Contrast run(const ConstView& inputs, const View& sums, const View& output) const {
    Contrast contrast;
    if (options_.normalised || options_.score == Score::difference) {
      measure(inputs, element_count(sums.shape));
      const Index width = sums.shape[3];
      for (Index line = 0; line < sums.shape[1] * sums.shape[2]; ++line) {
        double* const scores = static_cast<double*>(sums.data) +
                               line / sums.shape[2] * sums.strides[1] +
                               line % sums.shape[2] * sums.strides[2];
        if (options_.score == Score::difference) subtract(scores, {line * width, width});
        if (options_.normalised) contrast.add(normalise(scores, {line * width, width}));
      }
    }
    compose::Writer(DType::float64, output.dtype)(sums, output, Team(1));
    return contrast;
  }

 private:
  void measure(const ConstView& inputs, Index count) const {
    const auto size = static_cast<double>(pattern_.size);
    for (Index channel = 0; channel < inputs.shape[0]; ++channel) {
      const ConstView plane = sliced(inputs, 0, channel, 1);
      compose::Reader(plane.dtype, DType::float64)(plane, View(values_.means, plane.shape),
                                                   Team(1));
      const Moments own =
          window_moments(values_, spare_, sums_, {plane.shape[1], plane.shape[2], plane.shape[3]},
                         pattern_.window());
      const auto gather = [&](double* totals, const auto& term) {
        for (Index i = 0; i < count; ++i) totals[i] = (channel > 0 ? totals[i] : 0) + term(i);
      };
      const auto squares_about = [=](double level) {
        return [=](Index i) { return size * (own.means[i] - level) * (own.means[i] - level); };
      };
      gather(spreads_, [=](Index i) { return own.spreads[i]; });
      gather(levels_, squares_about(0));
      if (options_.score == Score::difference)
        gather(gaps_, squares_about(pattern_.means[channel]));
    }
  }

  // Every comparison in these two lets a NaN through.
  void subtract(double* scores, Range part) const {
    const double own = pattern_.spread;
    for (Index i = 0; i < part.count; ++i) {
      const Index at = part.first + i;
      scores[i] = std::max(spreads_[at] + own - 2 * scores[i] + gaps_[at], 0.0);
    }
  }

  Contrast normalise(double* scores, Range part) const {
    const bool centred = options_.score == Score::covariance;
    const double own_norm = std::sqrt(centred ? pattern_.spread : pattern_.energy);
    const double of_nothing = options_.score == Score::difference ? 1 : 0;
    const double counted = centred ? 0 : 1;
    double* const spreads = spreads_ + part.first;
    double* const levels = levels_ + part.first;
    for (Index i = 0; i < part.count; ++i) {
      const double squares = spreads[i] + counted * levels[i];
      const double norms = std::sqrt(squares) * own_norm;
      const double ratio = std::max(std::min(scores[i] / norms, 1.0), -1.0);
      const bool is_flat = (squares < kFlat * levels[i]) | (norms == 0);
      scores[i] = is_flat ? of_nothing : ratio;
      levels[i] += spreads[i];
      spreads[i] = is_flat ? HUGE_VAL : squares;
    }
    Contrast contrast;
    double total = 0;
    for (Index i = 0; i < part.count; ++i) {
      total += levels[i];
      contrast = {std::max(contrast.most, levels[i]), std::min(contrast.least, spreads[i])};
    }
    contrast.most = std::isnan(total) ? total : contrast.most;
    return contrast;
  }

  const Pattern& pattern_;
  const MatchOptions& options_;
  Moments values_{};
  Moments spare_{};
  double* sums_;
  double* spreads_ = nullptr;  // For each output, over all channels: the squared deviations,
  double* levels_ = nullptr;   // the squared means,
  double* gaps_ = nullptr;     // and their squared distances from the template's.
};

Contrast score_tiles(const ConstView& image, const Pattern& pattern, const View& sums,
                     const View& output, const MatchOptions& options, const Team& team) {
  Box3 tile{};
  Box3 tiles{};
  for (int axis = 0; axis < 3; ++axis) {
    const Index window = pattern.shape[axis + 1];
    tile[axis] =
        std::min(sums.shape[axis + 1],
                 round_up(std::max(kLeastTile[axis], kWindowsPerTile[axis] * window), window));
    tiles[axis] = ceil_div(sums.shape[axis + 1], tile[axis]);
  }
  Carver counter;
  [[maybe_unused]] const Scorer one(pattern, options, tile, counter);
  const Team some = team.at_most(static_cast<int>(
      std::clamp<Index>(static_cast<Index>(Conv2dOptions().max_workspace / counter.used()), 1,
                        std::min<Index>(team.size(), count_of(tiles)))));
  const ArenaLease memory(counter.used() * static_cast<std::size_t>(some.size()));
  std::vector<Contrast> seen(some.size());
  some.for_each(count_of(tiles), [&](Index task, int worker) {
    Carver carver(memory.data() + counter.used() * static_cast<std::size_t>(worker));
    ConstView inputs = image;
    View own = sums;
    View target = output;
    for (int axis = 3; axis > 0; task /= tiles[--axis]) {
      const auto [first, count] = part_of(sums.shape[axis], tile[axis - 1], task % tiles[axis - 1]);
      inputs = sliced(inputs, axis, first, count + pattern.shape[axis] - 1);
      own = sliced(own, axis, first, count);
      target = sliced(target, axis, first, count);
    }
    seen[worker].add(Scorer(pattern, options, tile, carver).run(inputs, own, target));
  });
  for (const Contrast& each : seen) seen[0].add(each);
  return seen[0];
}

// For values whose squares stay in range.
void score(const ConstView& image, const ConstView& pattern, const View& output,
           const MatchOptions& options, const Resources& resources, const Team& team) {
  const Pattern taps(pattern, options.score != Score::correlation);
  const Layout layout(DType::float64, output.shape);
  const ArenaLease memory(compose::bytes_of(layout));
  const View sums(static_cast<void*>(memory.data()), layout);
  const auto attempt = [&](Precision precision) {
    correlate(image, taps, sums, precision, options, resources);
    return score_tiles(image, taps, sums, output, options, team);
  };
  // A normalised score needs less than the promise: an error that is small beside the norms.
  if (!options.normalised || options.score == Score::correlation ||
      !attempt(Precision::fast).needs_no_guard())
    attempt(Precision::automatic);
}

// A window takes its score from the band of its largest value, since lower ones give it NaN.
void score_by_bands(const ConstView& image, const ConstView& pattern, const View& output,
                    const MatchOptions& options, const Resources& resources, const Team& team) {
  const bool is_difference = options.score == Score::difference;
  const bool takes_squares = options.normalised || is_difference;
  const std::set ordinary{Band::ordinary};
  std::set<Band> bands = takes_squares ? bands_of(image, team) : ordinary;
  const Band own = takes_squares ? *bands_of(pattern, team).rbegin() : Band::ordinary;
  if (bands == ordinary && own == Band::ordinary)
    return score(image, pattern, output, options, resources, team);
  // A difference needs one factor for both.
  if (is_difference) {
    bands.insert(own);
    std::erase_if(bands, [&](Band band) { return band < own; });
  }

  std::vector<double> scores(element_count(output.shape), std::nan(""));
  std::vector<double> latest(scores.size());
  for (const Band band : bands) {
    score(ConstView(shifted_to(band, image).data(), image.shape),
          ConstView(shifted_to(is_difference ? band : own, pattern).data(), pattern.shape),
          View(latest.data(), output.shape), options, resources, team);
    const int back = options.normalised ? 0 : -2 * shift_of(band);
    for (std::size_t i = 0; i < scores.size(); ++i)
      if (std::isnan(scores[i])) scores[i] = std::ldexp(latest[i], back);
  }
  compose::Writer(DType::float64, output.dtype)(ConstView(scores.data(), output.shape), output,
                                                team);
}

}  // namespace

void match_template(const ConstView& image, const ConstView& pattern, const View& output,
                    const MatchOptions& options, const Resources& resources) {
  for (const auto& [name, array] : {std::pair{"image", image}, std::pair{"template", pattern}}) {
    check_view({kMatch, name}, array, array.dtype, array.shape);
    check_device({kMatch, name}, array, {});
  }
  check_output({kMatch, "out"}, output, output.dtype,
               output_shape(image, pattern, options.has_channels));
  check_device({kMatch, "out"}, output, {});
  constexpr double kCyclesPerScore = 20;
  const Team team(useful_workers(kCyclesPerScore * compose::elements_of(image.shape),
                                 resolve_threads(kMatch, options.threads)),
                  resources.pool);
  const StandardFloatMode mode;
  on_behalf_of(kMatch, [&] {
    const Site site({}, nullptr);
    site.fill_output(output, may_overlap(output, image), [&](const View& target) {
      score_by_bands(as_planes(image, options.has_channels),
                     as_planes(pattern, options.has_channels), as_planes(target, false), options,
                     resources, team);
    });
  });
}

}  // namespace faltung
