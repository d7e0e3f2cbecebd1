#include "faltung/geometry.h"

#include <algorithm>
#include <functional>

#include "core/border.h"

namespace faltung {

Axis image_axis(Index input, Index kernel, const Conv2dOptions& options, int from_end) {
  const Padding& padding = options.padding;
  Axis axis{input,
            kernel,
            options.stride.from_end(from_end),
            options.dilation.from_end(from_end),
            padding.before.from_end(from_end),
            padding.after.from_end(from_end)};
  const Index reach = axis.window() - 1;
  if (padding.rule == Padding::Rule::same) {
    axis.pad_before = reach / 2;
    axis.pad_after = reach - reach / 2;
  } else if (padding.rule == Padding::Rule::full) {
    axis.pad_before = axis.pad_after = reach;
  }
  return axis;
}

int rank_of(const Dims& weight, const Conv2dOptions& options, const Dims& input) {
  if (options.rank != 0) return options.rank;
  if (weight.size() != 3) return weight.size() == 1 ? 1 : (weight.size() == 5 ? 3 : 2);
  if (std::max({options.stride.count, options.dilation.count, options.padding.before.count}) == 3)
    return 3;
  const bool only_a_volume = input.size() == 3 && options.groups == 1 && !options.transposed &&
                             weight[1] != input[1] &&
                             std::ranges::equal(weight, input, std::less_equal());
  return only_a_volume ? 3 : 1;
}

Index border_source(Index position, Index length, Border border) {
  return source_index(position, length, border);
}

}  // namespace faltung
