// Reading past the edge of an axis. Borders are index arithmetic: no padded copy is ever built.
#pragma once

#include "core/arithmetic.h"
#include "faltung/options.h"

namespace faltung {

// Evenly spaced positions on an axis, which may lie outside it.
struct Samples {
  Index first = 0;
  Index step = 1;
  Index count = 0;

  bool operator==(const Samples&) const = default;

  constexpr Index at(Index index) const { return first + index * step; }
  // A lone sample's step could overflow a stride, and means nothing.
  constexpr Index safe_step() const { return count > 1 ? step : 1; }
  constexpr Samples slice(Range range) const {
    return {first + range.first * step, step, range.count};
  }
};

// Samples that come from evenly spaced elements of the axis, or that are all zero.
struct Run {
  Index count = 0;
  bool zeros = false;
  Index source = 0;
  Index source_step = 0;
};

// The longest run at the start of `samples`, on an axis of `length` elements.
constexpr Run leading_run(const Samples& samples, Index length, Border border) {
  const Index at = samples.first;
  // How many of the samples lie in the next `distance` positions.
  const auto within = [&](Index distance) {
    const Index count = samples.step == 1 ? distance : ceil_div(distance, samples.step);
    return count < samples.count ? count : samples.count;
  };
  if (at >= 0 && at < length) return {within(length - at), false, at, samples.step};
  if (border == Border::zeros || border == Border::edge || length == 1) {
    return {at < 0 ? within(-at) : samples.count, border == Border::zeros, at < 0 ? 0 : length - 1};
  }
  // The other borders repeat: the axis forwards, then (unless wrapping) backwards.
  Index period = length;
  if (border == Border::symmetric) period = 2 * length;
  if (border == Border::reflect) period = 2 * length - 2;
  const Index phase = (at % period + period) % period;
  if (phase < length) return {within(length - phase), false, phase, samples.step};
  const Index mirrored = period - phase - (border == Border::symmetric ? 1 : 0);
  return {within(period - phase), false, mirrored, -samples.step};
}

// The element that one position reads, or -1 for a zero.
constexpr Index source_index(Index position, Index length, Border border) {
  const Run run = leading_run({position, 1, 1}, length, border);
  return run.zeros ? -1 : run.source;
}

// The samples that lie inside an axis of `length` elements, counted from the first of all.
constexpr Range inside_part(const Samples& samples, Index length) {
  const auto before = [&](Index position) {
    const Index count =
        position <= samples.first ? 0 : ceil_div(position - samples.first, samples.step);
    return count < samples.count ? count : samples.count;
  };
  return {before(0), before(length) - before(0)};
}

// Calls visit(offset, run) for the runs that make up `samples`, in order.
template <class Visit>
void for_each_run(const Samples& samples, Index length, Border border, const Visit& visit) {
  for (Index offset = 0; offset < samples.count;) {
    const Run run = leading_run(samples.slice({offset, samples.count - offset}), length, border);
    visit(offset, run);
    offset += run.count;
  }
}

}  // namespace faltung
