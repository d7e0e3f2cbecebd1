"""The weight's gradient as a correlation. The gradients are both float32, or both float64."""

import math
from collections.abc import Callable
from typing import TypeAlias

from torch import Tensor

from .. import _core
from ._geometry import Geometry, recycled

# Takes an input, a weight, a bias, the output to fill, and the options.
Correlate: TypeAlias = Callable[[Tensor, Tensor, Tensor | None, Tensor, _core.Conv2dOptions], None]

# Up to this many values a plane, the CPU gains by a copy that makes channels of the batch: there is
# one inverse transform for all items, and fewer outputs with so few terms that they need mending.
_SMALL_PLANE = 1024


def weight_gradient(
    correlate: Correlate, gradient: Tensor, input: Tensor, out: Tensor, geometry: Geometry
) -> None:
    """The output's gradient is the kernel, stride and dilation change places, and so do the batch
    and the channels."""
    stride, sides, dilation, groups = geometry
    image = input.unflatten(1, (groups, -1))
    swapped = Geometry(dilation, sides, stride, groups)
    small = not input.is_cuda and math.prod(input.shape[2:]) <= _SMALL_PLANE
    if image.size(2) > 1 or len(input) == 1 or groups == 1 or small:
        image = image.transpose(0, 2).flatten(1, 2)
        correlate(image, gradient.transpose(0, 1), None, out.transpose(0, 1), swapped.options())
        return
    # Depthwise, each item of the batch is a further set of groups, which spares a copy of it.
    parts = recycled(out.new_empty(len(input), *out.shape))
    correlate(
        image.reshape(1, -1, *image.shape[3:]),
        gradient.reshape(-1, 1, *gradient.shape[2:]),
        None,
        parts.view(1, -1, *out.shape[2:]),
        swapped._replace(groups=groups * len(input)).options(),
    )
    out.copy_(parts.sum(0))
