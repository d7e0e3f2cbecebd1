#include "api/filters/window_moments.h"

#include <algorithm>
#include <utility>

namespace faltung {
namespace {

// Merges `window` neighbours along a line, each the moments of `each` values.
struct Merge {
  Index window;
  double each;

  // The sums are of deviations from the anchor, and of the spreads about it.
  void add(double mean, double spread, double anchor, double& first, double& second) const {
    const double gap = mean - anchor;
    first += gap;
    second += spread + each * gap * gap;
  }

  void finish(double anchor, double first, double second, double& mean, double& spread) const {
    const double shift = first * share;
    mean = anchor + shift;
    spread = second - each * first * shift;
  }

  double share = 1 / static_cast<double>(window);
};

void slide_line(const Merge merge, Moments from, Moments to, Index outputs) {
  for (Index start = 0; start < outputs; start += merge.window) {
    const Index last = start + merge.window - 1;
    const double anchor = from.means[last];
    double first = 0;
    double second = 0;
    for (Index i = last; i >= start; --i) {
      merge.add(from.means[i], from.spreads[i], anchor, first, second);
      if (i >= outputs) continue;
      to.means[i] = first;
      to.spreads[i] = second;
    }
    first = second = 0;
    for (Index i = start; i < std::min(last + 1, outputs); ++i) {
      const Index end = i + merge.window - 1;
      if (i > start) merge.add(from.means[end], from.spreads[end], anchor, first, second);
      merge.finish(anchor, to.means[i] + first, to.spreads[i] + second, to.means[i], to.spreads[i]);
    }
  }
}

template <bool AreValues>
void add_row(const Merge merge, const double* __restrict means, const double* __restrict spreads,
             const double* __restrict anchors, double* __restrict firsts,
             double* __restrict seconds, Index width) {
  for (Index x = 0; x < width; ++x)
    merge.add(means[x], AreValues ? 0 : spreads[x], anchors[x], firsts[x], seconds[x]);
}

void finish_row(const Merge merge, const double* __restrict anchors,
                const double* __restrict firsts, const double* __restrict seconds,
                double* __restrict means, double* __restrict spreads, Index width) {
  for (Index x = 0; x < width; ++x)
    merge.finish(anchors[x], means[x] + firsts[x], spreads[x] + seconds[x], means[x], spreads[x]);
}

// The same for `width` lines side by side.
void slide_rows(const Merge merge, Moments from, Moments to, Index outputs, Index width,
                double* firsts) {
  double* const seconds = firsts + width;
  for (Index start = 0; start < outputs; start += merge.window) {
    const Index last = start + merge.window - 1;
    const double* const anchors = from.means + last * width;
    const auto add = [&](Index row) {
      (merge.each == 1 ? add_row<true> : add_row<false>)(merge, from.means + row * width,
                                                         from.spreads + row * width, anchors,
                                                         firsts, seconds, width);
    };
    std::fill_n(firsts, 2 * width, 0);
    for (Index row = last; row >= start; --row) {
      add(row);
      if (row >= outputs) continue;
      std::copy_n(firsts, width, to.means + row * width);
      std::copy_n(seconds, width, to.spreads + row * width);
    }
    std::fill_n(firsts, 2 * width, 0);
    for (Index row = start; row < std::min(last + 1, outputs); ++row) {
      if (row > start) add(row + merge.window - 1);
      finish_row(merge, anchors, firsts, seconds, to.means + row * width, to.spreads + row * width,
                 width);
    }
  }
}

}  // namespace

Moments window_moments(Moments values, Moments spare, double* sums, Box3 size, const Box3& window) {
  double each = 1;
  Index lines = 1;
  for (std::size_t axis = 0; axis < size.size(); lines *= size[axis++]) {
    const Index width = count_of(size) / lines / size[axis];
    const Index outputs = size[axis] - window[axis] + 1;
    if (window[axis] == 1 && axis + 1 < size.size()) continue;
    if (each == 1 && width == 1) std::fill_n(values.spreads, count_of(size), 0);
    const Merge merge{window[axis], each};
    for (Index line = 0; line < lines; ++line) {
      const Index source = line * size[axis] * width;
      const Moments from{values.means + source, values.spreads + source};
      const Moments to{spare.means + line * outputs * width,
                       spare.spreads + line * outputs * width};
      width == 1 ? slide_line(merge, from, to, outputs)
                 : slide_rows(merge, from, to, outputs, width, sums);
    }
    std::swap(values, spare);
    size[axis] = outputs;
    each *= static_cast<double>(window[axis]);
  }
  return values;
}

}  // namespace faltung
