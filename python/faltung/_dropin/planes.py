"""Correlates real arrays of any rank along at most two axes, by arranging them for `conv2d`."""

import math
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .. import _outputs
from .._arrays import Array
from .._conv import Algorithm, Border, conv2d
from . import lines

Pads: TypeAlias = dict[int, tuple[int, int]]


@dataclass(frozen=True)
class Window:
    """How a kernel moves over an image of the same rank."""

    pads: Pads  # (before, after) on each axis that it slides along. The other axes broadcast.
    border: Border = "zeros"
    algorithm: Algorithm = "auto"

    def output_shape(self, image: Array, kernel: Array) -> list[int]:
        return [
            size + sum(self.pads[axis]) - taps + 1 if axis in self.pads else max(size, taps)
            for axis, (size, taps) in enumerate(zip(image.shape, kernel.shape, strict=True))
        ]


def sliding(pads: Pads, kernel: Array) -> Pads:
    """Leave out the axes on which there is nothing to sum or pad."""
    return {axis: pad for axis, pad in pads.items() if kernel.shape[axis] > 1 or pad != (0, 0)}


def _arranged(array: Array, roles: list[list[int]]) -> Array:
    """With one axis for each list of axes. It is a copy if the strides leave no choice."""
    order = [axis for role in roles for axis in role]
    order += [axis for axis in range(array.ndim) if axis not in order]
    return array.transpose(order).reshape(
        [math.prod(array.shape[axis] for axis in role) for role in roles]
    )


def _adjacent_runs(axes: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for axis in axes:
        if runs and runs[-1][-1] == axis - 1:
            runs[-1].append(axis)
        else:
            runs.append([axis])
    return runs


def correlate(
    image: Array, kernel: Array, window: Window, dtype: np.dtype[Any], bias: float = 0
) -> Array:
    """Return a new row-major array of `dtype`, which is float32 or float64."""
    if image.dtype != dtype:
        converted = _outputs.allocate("conv2d", image.shape, dtype)
        converted[...] = image
        image = converted
    if lines.gains_by_folding(image, kernel, window.pads):
        shape, pad = window.output_shape(image, kernel), next(iter(window.pads.values()))
        taps = kernel.astype(dtype, copy=False).reshape(-1)
        options = window.border, window.algorithm
        return lines.correlate(image.reshape(-1), taps, pad, bias, *options).reshape(shape)
    result = _outputs.allocate("conv2d", window.output_shape(image, kernel), dtype)

    others = [axis for axis in range(image.ndim) if axis not in window.pads]
    batch = [axis for axis in others if kernel.shape[axis] == 1 < image.shape[axis]]
    filters = [axis for axis in others if image.shape[axis] == 1 < kernel.shape[axis]]
    groups = [axis for axis in others if 1 < image.shape[axis] == kernel.shape[axis]]
    # A plane needs two axes, and the longest of the batch serves for a missing one.
    runs = sorted(_adjacent_runs(batch), key=lambda run: math.prod(image.shape[a] for a in run))
    plane = [[axis] for axis in window.pads]
    while len(plane) < 2:
        plane.append(runs.pop() if runs else [])
    rows, columns = sorted(plane)
    batch = [axis for axis in batch if axis not in rows + columns]
    # Planes that are interleaved, as colours are, go fastest as channels.
    groups += [axis for axis in batch if axis > columns[-1]]
    batch = [axis for axis in batch if axis not in groups]

    repeats = [image.shape[a] if a in groups else kernel.shape[a] for a in range(image.ndim)]
    weight = np.broadcast_to(kernel.astype(dtype, copy=False), repeats)
    weight = _arranged(weight, [groups + filters, [], rows, columns])
    input = _arranged(image, [batch, groups, rows, columns])
    roles = [batch, groups + filters, rows, columns]
    out = _arranged(result, roles)
    conv2d(
        input,
        weight,
        np.full(len(weight), bias, dtype) if bias else None,
        padding=[window.pads.get(role[0], 0) if role else 0 for role in (rows, columns)],
        groups=input.shape[1],
        border=window.border,
        algorithm=window.algorithm,
        out=out,
    )
    if not np.may_share_memory(out, result):
        target = _arranged(result, [[axis] for role in roles for axis in role])
        target[...] = out.reshape(target.shape)
    return result
