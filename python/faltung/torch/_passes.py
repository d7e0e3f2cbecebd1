"""Each pass of a convolution, as correlations. Here all tensors are float32, or all are float64."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from torch import Tensor

from ._geometry import Geometry, Two, recycled

# Takes an input, a weight, a bias, the output to fill, and the geometry.
Correlate: TypeAlias = Callable[[Tensor, Tensor, Tensor | None, Tensor, Geometry], None]


class _Window(NamedTuple):
    """Which of an axis's values a correlation reads, and the zeros around them."""

    part: slice
    padding: Two


def _window(size: int, first: int, end: int) -> _Window | None:
    """For the positions from `first` to `end`, unless none of them is on the axis."""
    inside = slice(max(first, 0), min(end, size))
    if inside.start >= inside.stop:
        return None
    return _Window(inside, (inside.start - first, end - inside.stop))


class _Phase(NamedTuple):
    """Inputs that are a stride apart all meet the same taps."""

    inputs: slice
    taps: slice  # Of the reversed kernel.
    dilation: int
    outputs: _Window


def _phases(
    inputs: int, taps: int, outputs: int, stride: int, before: int, dilation: int
) -> Iterator[_Phase]:
    common = math.gcd(stride, dilation)
    tap_step, gap = stride // common, dilation // common
    for first_tap in range(min(tap_step, taps)):
        shift, first_input = divmod((taps - 1 - first_tap) * dilation - before, stride)
        count = len(range(first_input, inputs, stride))
        reach = (len(range(first_tap, taps, tap_step)) - 1) * gap
        if count and (window := _window(outputs, -shift, count + reach - shift)):
            own = slice(first_input, None, stride)
            yield _Phase(own, slice(first_tap, None, tap_step), gap, window)


def input_gradient(
    correlate: Correlate, gradient: Tensor, weight: Tensor, out: Tensor, geometry: Geometry
) -> None:
    groups = geometry.groups
    turned = weight.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).flip(2, 3)
    rows, columns = (
        list(_phases(out.size(2 + i), weight.size(2 + i), gradient.size(2 + i), step, pad[0], gap))
        for i, (step, pad, gap) in enumerate(zip(*geometry[:3], strict=True))
    )
    if (len(rows), len(columns)) != geometry.stride:
        out.zero_()
    for row, column in itertools.product(rows, columns):
        padding = row.outputs.padding, column.outputs.padding
        correlate(
            gradient[:, :, row.outputs.part, column.outputs.part],
            turned[:, :, row.taps, column.taps],
            None,
            out[:, :, row.inputs, column.inputs],
            Geometry((1, 1), padding, (row.dilation, column.dilation), groups),
        )


def weight_gradient(
    correlate: Correlate, gradient: Tensor, input: Tensor, out: Tensor, geometry: Geometry
) -> None:
    """The output's gradient is the kernel, stride and dilation change places, and so do the batch
    and the channels."""
    stride, padding, dilation, groups = geometry
    rows, columns = (
        _window(
            input.size(2 + i),
            -padding[i][0],
            (gradient.size(2 + i) - 1) * stride[i]
            + (out.size(2 + i) - 1) * dilation[i]
            + 1
            - padding[i][0],
        )
        for i in range(2)
    )
    if rows is None or columns is None:
        out.zero_()
        return
    image = input[:, :, rows.part, columns.part].unflatten(1, (groups, -1))
    swapped = Geometry(dilation, (rows.padding, columns.padding), stride, groups)
    if image.size(2) > 1 or len(input) == 1 or groups == 1:
        image = image.permute(2, 1, 0, 3, 4).flatten(1, 2)
        correlate(image, gradient.transpose(0, 1), None, out.transpose(0, 1), swapped)
        return
    # Depthwise, each item of the batch is a further set of groups, which spares a copy of it.
    parts = recycled(out.new_empty(len(input), *out.shape))
    correlate(
        image.reshape(1, -1, *image.shape[3:]),
        gradient.reshape(-1, 1, *gradient.shape[2:]),
        None,
        parts.view(1, -1, *out.shape[2:]),
        swapped._replace(groups=groups * len(input)),
    )
    out.copy_(parts.sum(0))
