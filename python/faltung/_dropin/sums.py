"""Correlations of complex numbers and of integers, and ones that skip zero taps."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._arrays import Array
from . import planes
from .planes import Window

FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)

# While sum|kernel| * max|image| is below these, the promise keeps every error under 0.4.
_EXACT_IN_FLOAT32 = 4e3
EXACT_IN_FLOAT64 = 4e11
# A tile's error is at most about 64 roundings of that product, so here it is under a half.
_CLOSE_IN_FLOAT32 = 2.0**17

_BLOCK = 1 << 16  # Elements that stay in the cache between NumPy's passes.


def filled(image: Array, window: Window, value: Any) -> tuple[Array, Window]:
    """Put `value` in place of a border of zeros, which takes a padded copy."""
    if value == 0 or not window.pads:
        return image, window
    pads = [window.pads.get(axis, (0, 0)) for axis in range(image.ndim)]
    padded = np.pad(image, pads, constant_values=value)
    return padded, replace(window, pads=dict.fromkeys(window.pads, (0, 0)))


def is_finite(array: Array) -> bool:
    if array.dtype.kind not in "fc":
        return True
    with np.errstate(all="ignore"):  # One pass settles the usual case.
        return bool(
            np.isfinite(np.einsum(array, range(array.ndim), ())) or np.isfinite(array).all()
        )


def is_whole(array: Array) -> bool:
    return array.dtype.kind != "f" or bool(
        (np.abs(array.astype(FLOAT64)) < 2.0**63).all() and (array == np.rint(array)).all()
    )


def _total(kernel: Array) -> float:
    return float(np.abs(kernel.astype(FLOAT64)).sum())


def bound(image: Array, kernel: Array) -> float:
    """No sum is larger. The image is read only if its type does not settle the matter."""
    total = _total(kernel)
    if image.dtype.kind != "f" and (by_type := total * 256.0**image.itemsize) < _EXACT_IN_FLOAT32:
        return by_type
    return total * max(float(image.max()), -float(image.min()))


def _real_correlation(
    image: Array, kernel: Array, window: Window, dtype: np.dtype[Any], bias: float, skip: bool
) -> Array:
    if not skip or kernel.all() or is_finite(image) or not is_finite(kernel):
        return planes.correlate(image, kernel, window, dtype, bias)
    result = planes.correlate(np.where(np.isfinite(image), image, 0), kernel, window, dtype, bias)

    def reached(pixels: Array, taps: Array) -> Any:
        return pixels.any() and taps.any() and exactly(pixels, taps, window) > 0.5

    up, down = image == np.inf, image == -np.inf
    rising = reached(up, kernel > 0) | reached(down, kernel < 0)
    falling = reached(up, kernel < 0) | reached(down, kernel > 0)
    np.copyto(result, np.inf, where=rising)
    np.copyto(result, -np.inf, where=falling)
    np.copyto(result, np.nan, where=reached(np.isnan(image), kernel != 0) | (rising & falling))
    return result


def _parts(array: Array) -> Array:
    """With a last axis for the real and imaginary parts, or of length 1."""
    return array[..., None].view(array.real.dtype)


def in_floats(
    image: Array,
    kernel: Array,
    window: Window,
    dtype: np.dtype[Any],
    *,
    bias: float = 0,
    skip_zeros: bool = False,
) -> Array:
    """`dtype` is complex if either array is. `skip_zeros` hides NaNs under zero taps."""
    if dtype.kind != "c":
        return _real_correlation(image, kernel, window, dtype, bias, skip_zeros)

    def with_parts(first: Array, second: Array) -> Array:
        real = np.finfo(dtype).dtype
        parts = _real_correlation(_parts(first), _parts(second), window, real, 0, skip_zeros)
        return parts.view(dtype)[..., 0]

    if image.dtype.kind != kernel.dtype.kind:
        return with_parts(image, kernel)
    result, turned = with_parts(image, kernel.real), with_parts(image, kernel.imag)
    with np.errstate(all="ignore"):
        result.real -= turned.imag
        result.imag += turned.real
    return result


def _digits(array: Array, bits: int) -> Iterator[tuple[int, Array]]:
    """Each digit's shift and values. The last one carries the sign."""
    rest = array.astype(np.uint64 if array.dtype.kind == "u" else np.int64)
    shift = 0
    while max(int(rest.max()), -int(rest.min())) >> bits:
        yield shift, rest & ((1 << bits) - 1)
        rest >>= bits
        shift += bits
    yield shift, rest


def exactly(image: Array, kernel: Array, window: Window) -> Array:
    """For whole numbers: floats that round to the sums, or the sums modulo 2**64 as int64."""
    largest = bound(image, kernel)
    if largest < EXACT_IN_FLOAT64:
        dtype = FLOAT32 if largest < _EXACT_IN_FLOAT32 else FLOAT64
        return planes.correlate(image, kernel, window, dtype)
    room = math.log2(EXACT_IN_FLOAT64)
    result = np.zeros(window.output_shape(image, kernel), np.int64)
    for tap_shift, taps in _digits(kernel, int(room - math.log2(kernel.size)) // 2):
        for shift, digits in _digits(image, int(room - math.log2(max(1, _total(taps))))):
            if shift + tap_shift < 64:
                part = planes.correlate(digits, taps, window, FLOAT64)
                result += np.rint(part, out=part).astype(np.int64) << shift + tap_shift
    return result


def closely(image: Array, kernel: Array, window: Window, bias: float = 0) -> Array:
    """For an integer image and result: floats that are within a half of the sums."""
    narrow = bound(image, kernel) + abs(bias) < _CLOSE_IN_FLOAT32
    return planes.correlate(image, kernel, window, FLOAT32 if narrow else FLOAT64, bias)


def blocks(values: Array, out: Array) -> Iterator[tuple[Array, Array]]:
    """Matching pieces of two arrays of one shape, for converting the one to the other."""
    if values.flags.c_contiguous and out.flags.c_contiguous:
        values, out = values.reshape(-1), out.reshape(-1)
    step = max(1, _BLOCK * len(values) // values.size)
    for start in range(0, len(values), step):
        yield values[start : start + step], out[start : start + step]


def store_wrapping(values: Array, out: Array, *, truncate: bool = False) -> None:
    """Round or truncate `values`, which this spoils, and overflow as C's integers do."""
    wide = np.int32 if values.dtype == FLOAT32 and out.itemsize < 4 else np.int64
    # Or a flat area would be speckled, with sums that fall just short of a whole number.
    nudge = 1 + 32 * np.finfo(values.dtype).eps if truncate else 1
    with np.errstate(all="ignore"):
        for block, target in blocks(values, out):
            if truncate:
                block *= nudge
            elif block.dtype.kind == "f":
                np.rint(block, out=block)
            target[...] = block if out.dtype.kind == "f" else block.astype(wide, copy=False)
