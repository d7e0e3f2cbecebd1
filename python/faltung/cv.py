"""A stand-in for ``cv2.filter2D``, which needs no OpenCV."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _outputs
from ._arrays import Array
from ._conv import Border
from ._dropin import sums
from ._dropin.originals import borrowed
from ._dropin.planes import Window, sliding

BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_WRAP, BORDER_REFLECT_101 = range(5)
BORDER_DEFAULT = BORDER_REFLECT101 = BORDER_REFLECT_101
BORDER_ISOLATED = 16
CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F, CV_16F = range(8)

_BORDERS: tuple[Border, ...] = "zeros", "edge", "symmetric", "wrap", "reflect"
_DEPTHS = dict(enumerate(["u1", "i1", "u2", "i2", "i4", "f4", "f8", "f2"]))


@functools.cache
def _error_type() -> type[Exception]:
    """Programs catch ``cv2.error``, so where OpenCV is installed the error is that too."""
    try:
        import cv2
    except ImportError:
        return ValueError
    return type("error", (cv2.error, ValueError), {"__module__": __name__})


def _refusal(reason: str) -> Exception:
    return _error_type()(f"filter2D: {reason}")


def _matrix(label: str, value: Any, most_axes: int) -> Array:
    """As OpenCV 5 reads it: a vector is a row, and one channel needs no axis."""
    if not isinstance(value, np.ndarray):
        raise _refusal(f"{label} must be a NumPy array, not {type(value).__name__}")
    array = np.atleast_2d(np.asarray(value))
    array = array[..., 0] if array.shape[2:] == (1,) else array
    if array.size == 0 or array.ndim > most_axes:
        raise _refusal(f"{label} must be non-empty, on at most {most_axes} axes, not {value.shape}")
    if not np.can_cast(array.dtype, np.float64):
        raise _refusal(f"{label} must hold real numbers of up to 64 bits, not {array.dtype}")
    return array


def _integer(label: str, value: Any) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise _refusal(f"{label} must be an integer, not {value!r}") from None


def _result_type(image: Array, ddepth: Any) -> np.dtype[Any]:
    code = _integer("ddepth", ddepth)
    if code >= 0:
        depth = code if code < 16 else code % 8  # CV_32FC3 and the like have channels above that.
        if depth not in _DEPTHS:
            raise _refusal(f"ddepth must be -1, or from CV_8U (0) to CV_16F (7), not {code}")
        return np.dtype(_DEPTHS[depth])
    dtype = np.dtype(np.int32 if image.dtype.name == "int64" else image.dtype.name)
    if dtype.str[1:] not in _DEPTHS.values():
        raise _refusal(f"src of {dtype} needs a ddepth other than -1")
    return dtype


def _window(kernel: Array, anchor: Any, border_type: Any) -> Window:
    code = BORDER_DEFAULT if border_type is None else _integer("borderType", border_type)
    if not 0 <= code & ~BORDER_ISOLATED < len(_BORDERS):
        raise _refusal(
            f"borderType must be from BORDER_CONSTANT (0) to BORDER_DEFAULT (4), not {code}"
        )
    anchor = (-1, -1) if anchor is None else anchor
    if np.shape(anchor) != (2,):
        raise _refusal(f"anchor must be (x, y), not {anchor!r}")
    pads = {}
    for axis, taps in enumerate(kernel.shape):
        before = _integer("anchor", anchor[1 - axis])
        before = taps // 2 if before == -1 else before
        if not 0 <= before < taps:
            raise _refusal(f"anchor {tuple(anchor)} is outside the kernel {kernel.shape[::-1]}")
        pads[axis] = before, taps - 1 - before
    return Window(sliding(pads, kernel), _BORDERS[code & ~BORDER_ISOLATED])


def _store_saturating(values: Array, out: Array, may_be_nan: bool) -> None:
    limits = np.iinfo(out.dtype)
    for block, target in sums.blocks(values, out):
        block = block.astype(np.float64, copy=False) if out.itemsize > 2 else block
        if may_be_nan:
            block[np.isnan(block)] = 0
        target[...] = np.rint(np.clip(block, limits.min, limits.max, out=block), out=block)


def filter2D(
    src: Array,
    ddepth: int,
    kernel: Array,
    dst: Array | None = None,
    anchor: Sequence[int] | None = (-1, -1),
    delta: float | None = 0,
    borderType: int | None = BORDER_DEFAULT,
) -> Array:
    """As ``cv2.filter2D``: a correlation, whose integer results are rounded and saturate.

    What OpenCV does for some kernel sizes only, this does for all: it skips a NaN under a zero tap,
    and takes ``BORDER_WRAP`` and every pair of depths.
    """
    image, taps = _matrix("src", src, 3), _matrix("kernel", kernel, 2).astype(np.float64)
    dtype, window = _result_type(image, ddepth), _window(taps, anchor, borderType)
    taps = taps.reshape(taps.shape + (1,) * (image.ndim - 2))
    try:
        bias = 0.0 if delta is None else float(delta)
    except (TypeError, ValueError):
        raise _refusal(f"delta must be a number, not {delta!r}") from None

    integers = image.dtype.kind != "f" and sums.is_finite(taps) and np.isfinite(bias)
    if integers and sums.is_whole(taps) and sums.bound(image, taps) < 2.0**63:
        values = sums.exactly(image, taps, window)
        if values.dtype.kind != "f":
            values = values + bias
        elif bias or dtype.kind == "f":
            np.rint(values, out=values)
            values = values.astype(np.result_type(values, dtype), copy=False)
            values += bias
    elif integers and dtype.kind != "f":
        values = sums.closely(image, taps, window, bias)
    else:
        working = np.result_type(image, dtype, np.float32)
        values = sums.in_floats(image, taps, window, working, bias=bias, skip_zeros=True)

    # Like OpenCV, this returns a new array in place of a `dst` that does not fit.
    if not isinstance(dst, np.ndarray) or (dst.shape, dst.dtype) != (values.shape, dtype):
        if values.dtype == dtype:
            return values
        dst = _outputs.allocate("filter2D", values.shape, dtype)
    if not dst.flags.writeable:
        raise _refusal("dst is read-only")
    if dtype.kind == "f":
        dst[...] = values
    else:
        _store_saturating(values, dst, not integers)
    return dst


def __getattr__(name: str) -> Any:
    return borrowed(__name__, "cv2", name)
