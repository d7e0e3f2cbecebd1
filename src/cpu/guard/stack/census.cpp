#include "cpu/guard/stack/census.h"

#include <algorithm>
#include <cmath>

#include "core/dispatch.h"
#include "cpu/cost/cost.h"
#include "cpu/kernels/guard/scan.h"

namespace faltung::cpu {
namespace {

void widen(Range& range, Range other) {
  if (other.count <= 0) return;
  const Index first = range.count == 0 ? other.first : std::min(range.first, other.first);
  range = {first, std::max(range.end(), other.end()) - first};
}

}  // namespace

void StackCensus::take(const void* input, bool tests_whole, const Team& team) {
  const Index rows = problem_.rows.input;
  const Index cols = problem_.cols.input;
  with_real_type(problem_.dtype, [&]<class Stored>(Stored) {
    const StackKernels<Stored> kernels = stack_kernels<Stored>();
    const ScanKernels<Stored> scan = scan_kernels<Stored>();
    team.for_each_apart(problem_.stack_planes(), [&](Index index, int /*worker*/) {
      const Stored* const values = static_cast<const Stored*>(input) + index * rows * cols;
      Extent* const own = extents_ + index * rows;
      Plane plane{kernels.survey_plane(values, rows, cols, own),
                  {},
                  {},
                  tests_whole && scan.all_whole(values, 1, rows * cols)};
      for (Index row = 0; row < rows; ++row) {
        if (own[row].end == 0) continue;
        widen(plane.rows, {row, 1});
        widen(plane.cols, {own[row].first, own[row].end - own[row].first});
      }
      planes_[index] = plane;
      for (Index cell = 0; cell < cells.count(); ++cell) {
        const Stored* const first = values + cells.rows.start_of(cell / cells.cols.blocks) * cols +
                                    cells.cols.start_of(cell % cells.cols.blocks);
        // One with a NaN may be wrong, but then all its outputs are NaN.
        credits_[index * cells.count() + cell] =
            plane.rows.count == 0
                ? Credit{}
                : Credit::of(kernels, first, cols, cells.rows.cell, cells.cols.cell);
      }
    });
    whole = true;
    for (Index index = 0; index < problem_.stack_planes(); ++index) {
      const Plane& plane = planes_[index];
      contents.add(plane.contents);
      whole = whole && plane.whole;
      widen(box_[0], {index, std::min<Index>(1, plane.rows.count)});
      widen(box_[1], plane.rows);
      widen(box_[2], plane.cols);
    }
    if (contents.values > 0) sample(static_cast<const Stored*>(input));
  });
}

template <class Stored>
void StackCensus::sample(const Stored* input) {
  constexpr Index kNeighbours = 6;
  // Steps of irrational shares of each axis spread the places well.
  constexpr std::array kShares{0.8191725, 0.6710436, 0.5497005};
  std::array turns{0.5, 0.5, 0.5};
  for (double& mean : samples_) {
    std::array<Index, 3> at{};
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      turns.at(axis) += kShares.at(axis) - (turns.at(axis) + kShares.at(axis) >= 1 ? 1 : 0);
      at.at(axis) = std::min(static_cast<Index>(turns.at(axis) * real(box_.at(axis).count)),
                             box_.at(axis).count - 1);
    }
    const Stored* const row =
        input +
        ((box_[0].first + at[0]) * problem_.rows.input + box_[1].first + at[1]) *
            problem_.cols.input +
        box_[2].first;
    const Index count = std::min(kNeighbours, box_[2].count);
    const Index first = std::min(at[2], box_[2].count - count);
    for (Index col = first; col < first + count; ++col)
      mean += std::abs(double{row[col]}) / real(count);
  }
}

double StackCensus::faint_level(double share) const {
  auto means = samples_;
  for (double& mean : means) mean = mean > 0 ? mean : HUGE_VAL;
  const auto place = static_cast<std::size_t>(share * real(std::ssize(means)));
  std::ranges::nth_element(means, means.begin() + place);
  return means.at(place);
}

bool StackCensus::has_voids() const {
  // Planes of zeros transform exactly, so only a wide margin within the planes counts.
  const auto has_margin = [](Range live, const Axis& axis) {
    return std::max(live.first, axis.input - live.end()) > axis.kernel;
  };
  return has_margin(box_[1], problem_.rows) || has_margin(box_[2], problem_.cols) ||
         std::ranges::count(samples_, 0.0) > 2;
}

}  // namespace faltung::cpu
