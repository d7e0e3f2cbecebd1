#include "faltung/geometry.h"

#include "core/border.h"

namespace faltung {

Axis image_axis(Index input, Index kernel, const Conv2dOptions& options, Index Pair::*along) {
  const Padding& padding = options.padding;
  Axis axis{input,
            kernel,
            options.stride.*along,
            options.dilation.*along,
            padding.before.*along,
            padding.after.*along};
  const Index reach = axis.window() - 1;
  if (padding.rule == Padding::Rule::same) {
    axis.pad_before = reach / 2;
    axis.pad_after = reach - reach / 2;
  } else if (padding.rule == Padding::Rule::full) {
    axis.pad_before = axis.pad_after = reach;
  }
  return axis;
}

Index border_source(Index position, Index length, Border border) {
  return source_index(position, length, border);
}

}  // namespace faltung
