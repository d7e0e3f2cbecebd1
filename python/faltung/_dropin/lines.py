"""Folds one long signal into the rows of an image, since the FFT's lanes run across rows."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._arrays import Array
from .._conv import Algorithm, Border, conv2d

_LEAST_TAPS = 64  # Below this a direct sum along the one row is as fast.
_LEAST_PRODUCTS = 1 << 22
_MOST_ROW_TAPS = 512


def gains_by_folding(image: Array, kernel: Array, axes: Mapping[int, object]) -> bool:
    return (
        len(axes) == 1
        and all(each.size == each.shape[axis] for each in (image, kernel) for axis in axes)
        and kernel.size >= _LEAST_TAPS
        and image.size * kernel.size >= _LEAST_PRODUCTS
    )


def correlate(
    signal: Array,
    taps: Array,
    pad: tuple[int, int],
    bias: float,
    border: Border,
    algorithm: Algorithm,
) -> Array:
    """A long kernel is folded too, as far as it fills whole rows: added zeros would spread NaNs."""
    count = len(signal) + sum(pad) - len(taps) + 1
    if len(taps) <= _MOST_ROW_TAPS:
        width, whole = min(4096 - len(taps), max(len(taps), count // 64)), 0
    else:
        width = min(_MOST_ROW_TAPS, 16 * (math.isqrt(len(taps)) // 16 + 1))
        whole = len(taps) // width * width
    rows = -(-count // width)
    ends = pad[0], pad[1] + rows * width - count
    padded = np.pad(signal, ends) if border == "zeros" else np.pad(signal, ends, border)

    def part(first: int, kernel: Array, offset: float) -> Array:
        windows = sliding_window_view(padded[first:], width + kernel.shape[1] - 1)
        image = windows[::width][: rows + len(kernel) - 1]
        return np.asarray(conv2d(image, kernel, offset or None, algorithm=algorithm))

    if not whole:
        return part(0, taps[None], bias).reshape(-1)[:count]
    result = part(0, taps[:whole].reshape(-1, width), bias)
    if whole < len(taps):
        with np.errstate(all="ignore"):
            result += part(whole, taps[None, whole:], 0)
    return result.reshape(-1)[:count]
