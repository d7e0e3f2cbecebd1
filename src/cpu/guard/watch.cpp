#include "cpu/guard/watch.h"

#include <cfloat>

#include "core/dispatch.h"

namespace faltung::cpu {

bool Watch::admit(const Tile& tile, Index group, const Peak& inputs) const {
  if (inputs.size <= exposure_.ceiling(survey_.groups[group]) && !is_hopeless(tile, group, inputs))
    return true;
  discard(tile, group);
  return false;
}

// Around a bright star, too few outputs would pass to be worth finishing. A few pixels tell.
bool Watch::is_hopeless(const Tile& tile, Index group, const Peak& inputs) const {
  constexpr Index kLeastOutputs = 1024;
  constexpr Index kMostChannels = 4;
  constexpr Index kLooks = 16;
  constexpr Index kMostBright = 2;
  if (input_ == nullptr || tile.rows.count * tile.cols.count < kLeastOutputs ||
      problem_.in_channels > kMostChannels || inputs.size == 0)
    return false;
  const FilterSize& filter = survey_.filters[group * problem_.out_channels];
  if (filter.total == 0) return false;
  const double gain = filter.gain / filter.norm;
  const double error = arithmetic_.error(
      arithmetic_.rounding * inputs.size * std::sqrt(exposure_.smear.squared(1, 0, gain * gain)),
      filter);
  const double faint = error / tolerance_of(problem_) / filter.total;

  const auto centre = [](const Axis& axis, const Samples& outputs, Index look) {
    const Index output = outputs.at(outputs.count * (2 * look + 1) / (2 * kLooks));
    return std::clamp<Index>(axis.position(output, axis.kernel / 2), 0, axis.input - 1);
  };
  return with_real_type(problem_.dtype, [&]<class Stored>(Stored) {
    const Planes<const Stored> image = input_->as<const Stored>().item(tile.image);
    Index bright = 0;
    bool whole = filter.whole && error < 0.1;  // Rounding then puts everything right.
    for (Index look = 0; look < kLooks && bright <= kMostBright; ++look) {
      const Stored value = *image
                                .at(group * problem_.in_channels + look % problem_.in_channels,
                                    centre(problem_.rows, tile.rows, look),
                                    centre(problem_.cols, tile.cols, (7 * look + 3) % kLooks))
                                .data;
      bright += std::abs(value) >= faint ? 1 : 0;
      whole = whole && value == std::trunc(value);
    }
    return bright <= kMostBright && !whole;
  });
}

template <class T>
void Watch::report(const Tile& tile, Index group, const Peak& inputs, Range channels,
                   const T* largest, Energies energies) const {
  // Below this the squares may have underflowed.
  constexpr double kLeast = sizeof(T) == 4 ? 0x1p-30 : 0x1p-400;
  if (inputs.size == 0) return;  // Zeros transform exactly.
  const double for_each_sum = 1 / energies.sums;
  double worst = 0;
  for (Index i = 0; i < channels.count; ++i) {
    const FilterSize& filter = survey_.filters[channels.first + i];
    if (filter.total == 0) continue;
    const double over_norm = 1 / std::max(filter.norm, DBL_MIN);
    const auto square = [&](double size) { return (size * over_norm) * (size * over_norm); };
    const double unit = inputs.size * filter.norm;
    const double seen = unit >= kLeast ? largest[i] * energies.scale / unit / unit : HUGE_VAL;
    // No sum exceeds the largest input times the filter's total. A NaN gives that too.
    const double most = square(filter.total);
    worst = std::max(worst, exposure_.smear.squared(std::min(most, seen),
                                                    std::min(most, seen * for_each_sum),
                                                    square(filter.gain)));
  }
  const double error = arithmetic_.rounding * std::sqrt(worst) * inputs.size;
  ledger_.note(tile, group, {std::isnan(error) ? HUGE_VAL : std::max(error, DBL_MIN), inputs.negative});
}

template void Watch::report(const Tile&, Index, const Peak&, Range, const float*, Energies) const;
template void Watch::report(const Tile&, Index, const Peak&, Range, const double*, Energies) const;

}  // namespace faltung::cpu
