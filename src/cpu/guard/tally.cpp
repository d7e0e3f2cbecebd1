#include "cpu/guard/tally.h"

#include "cpu/cost/cost.h"
#include "cpu/guard/line_sieve.h"

namespace faltung::cpu {
namespace {

constexpr Index kDeepestPatch = 1 << 12;  // Its sum is good to 3e-4 in float32.
constexpr double kMostTapLack = 0.6;

// The most that so many standard-normal magnitudes lack, in all but one of very many patches.
double lack_on_noise(double count, double clip, double deviations) {
  const double mean = 0.4 * clip;
  return count * mean + deviations * std::sqrt(count * std::max(0.0, 0.267 * clip - mean * mean));
}

// The inputs' clip with which patches of so many terms pass noise, or else 0.
double clip_on_noise(double count, double least) {
  const double tap_clip = 0.8 * kTapClip;
  const double taps = count - lack_on_noise(count, tap_clip, 3.5);
  const double clip = 3 * least / (tap_clip * taps);
  return 2 * taps > count && clip < 1 && 3 * lack_on_noise(count, clip, 5) < 2 * taps ? clip : 0;
}

// Every column is read anyway, and more channels cost less than more rows.
Extents patch_within(Extents most, Index terms, Index lanes) {
  if (most.rows <= 0 || most.cols <= 0) return {};
  const Index cols = std::min(most.cols, kWidestPatch);
  const Index rows = ceil_div(terms, cols * most.channels);
  const Index needed = ceil_div(terms, cols * rows);
  const Index channels =
      std::min(most.channels, 2 * needed > lanes ? round_up(needed, lanes) : needed);
  return rows <= most.rows && channels * rows <= kDeepestPatch ? Extents{channels, rows, cols}
                                                               : Extents{};
}

double terms_of(const Extents& patch) { return real(patch.channels * patch.rows * patch.cols); }

}  // namespace

Tally::Tally(const Problem& problem, Index lanes, double least)
    : rows_(side_of(problem.rows)),
      cols_(side_of(problem.cols)),
      in_channels_(problem.in_channels),
      dtype_(problem.dtype),
      singles_(patch_kernels<float>()),
      doubles_(patch_kernels<double>()) {
  constexpr double kPeakOfNoise = 4;
  // It would read every row, where the sieve reads a few patches.
  if (suits_line_sieve(problem)) return;
  Index terms = 16;
  while (terms <= kDeepestPatch * kWidestPatch && clip_on_noise(real(terms), least) == 0)
    terms += 1 + terms / 16;
  const auto cut = [](const Side& side) {
    return reach_of(side, Phases(side.axis).outputs_of(0)).overlap();
  };
  patch_ = patch_within({in_channels_, cut(rows_), cut(cols_)}, terms, lanes);
  // This one serves only tiles away from the edges.
  if (patch_.rows == 0)
    patch_ = patch_within({in_channels_, rows_.taps.count, cols_.taps.count}, terms, lanes);
  clip_ = clip_on_noise(real(terms), least) / kPeakOfNoise;
  // Each row in which a patch of taps may start spares some of the inputs' rows. A border needs
  // all.
  if (patch_.rows > 0 && problem.rows.padded() == problem.rows.input) {
    const double inputs = real(problem.batch) * real(problem.rows.input) * real(problem.cols.input);
    const double starts = std::sqrt(inputs / real(problem.out_channels * cols_.taps.count));
    const auto rows =
        static_cast<Index>(std::min(real(rows_.taps.count), real(patch_.rows) + 2 * starts));
    rows_.taps = {(problem.rows.kernel - rows) / 2, rows};
  }
}

Tally::Side Tally::side_of(const Axis& axis) {
  constexpr Index kMostTaps = 128;
  return {axis,
          {std::max<Index>(0, axis.kernel - kMostTaps) / 2, std::min(axis.kernel, kMostTaps)},
          axis.kernel == 1 ? axis.stride : axis.dilation,
          axis.kernel == 1 ? 1 : lattice_of(axis).period};
}

Tally::Reach Tally::reach_of(const Side& side, const Samples& outputs) {
  const Index last = (outputs.count - 1) * side.stride;
  const Samples all{side.axis.position(outputs.first, side.taps.first), side.step,
                    last + side.taps.count};
  const Range inside = inside_part(all, side.axis.input);
  return {all.slice(inside), std::min(inside.count, side.taps.count - inside.first),
          std::max<Index>(0, last - inside.first)};
}

template <class Use>
auto Tally::with_kernels(const Use& use) const {
  return dtype_ == DType::float32 ? use(singles_, 0.0F) : use(doubles_, 0.0);
}

TapTally Tally::of_taps(const Tensor<const void>& weight, Index filter,
                        const FilterSize& size) const {
  // Whole sums must be exact, which no bound shows.
  if (patch_.rows == 0 || size.whole) return {};
  const double mean = size.total / real(in_channels_ * rows_.axis.kernel * cols_.axis.kernel);
  const double terms = terms_of(patch_);
  return with_kernels([&]<class Stored>(const PatchKernels<Stored>& kernels, Stored) -> TapTally {
    if (!is_moderate_clip<Stored>(mean)) return {};
    const auto clip = static_cast<Stored>(kTapClip * mean);
    const auto wanted = static_cast<Stored>((1 - kMostTapLack) * terms * clip);
    const Stored sum = kernels.least_sum(
        {weight.as<const Stored>().item(filter).at(0, rows_.taps.first, cols_.taps.first),
         rows_.taps.count, cols_.taps.count, patch_, 0, 1, rows_.taps.count - patch_.rows, clip,
         wanted});
    if (sum < wanted) return {};
    return TapTally::of(clip, terms, sum);
  });
}

void Tally::add_inputs(const Tensor<const void>& input, const Tile& tile, Index group,
                       Peak& inputs) const {
  const Reach rows = reach_of(rows_, tile.rows);
  const Reach cols = reach_of(cols_, tile.cols);
  if (patch_.rows > rows.overlap() || patch_.cols > cols.overlap()) return;
  with_kernels([&]<class Stored>(const PatchKernels<Stored>& kernels, Stored) {
    if (!is_moderate_clip<Stored>(clip_ * inputs.size)) return;
    const auto clip = static_cast<Stored>(clip_ * inputs.size);
    const auto wanted = static_cast<Stored>(0.3 * terms_of(patch_) * clip);
    const Stored sum = kernels.least_sum(
        {input.as<const Stored>()
             .item(tile.image)
             .at(group * in_channels_, rows.inputs.first, cols.inputs.first)
             .every(rows.inputs.safe_step(), cols.inputs.safe_step()),
         rows.inputs.count, cols.inputs.count, patch_, rows.first_end - patch_.rows,
         rows_.taps.count - patch_.rows + 1, rows.last_start, clip, wanted});
    if (sum < wanted) return;
    inputs.clip = clip;
    inputs.clipped_sum = sum;
  });
}

}  // namespace faltung::cpu
