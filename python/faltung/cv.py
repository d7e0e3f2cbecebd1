"""A stand-in for ``cv2.filter2D``, which needs no OpenCV."""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array
from ._conv import Border
from ._dropin import sums
from ._dropin.originals import borrowed

BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_WRAP, BORDER_REFLECT_101 = range(5)
BORDER_DEFAULT = BORDER_REFLECT101 = BORDER_REFLECT_101
BORDER_ISOLATED = 16
CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F, CV_16F = range(8)

_BORDERS: tuple[Border, ...] = "zeros", "edge", "symmetric", "wrap", "reflect"
_MIDDLE = -1, -1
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
    array = np.asarray(value) if value.ndim > 1 else np.atleast_2d(np.asarray(value))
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


@functools.lru_cache
def _result_type(source: np.dtype[Any], code: int) -> np.dtype[Any]:
    if code >= 0:
        depth = code if code < 16 else code % 8  # CV_32FC3 and the like have channels above that.
        if depth not in _DEPTHS:
            raise _refusal(f"ddepth must be -1, or from CV_8U (0) to CV_16F (7), not {code}")
        return np.dtype(_DEPTHS[depth])
    dtype = np.dtype(np.int32 if source.name == "int64" else source.name)
    if dtype.str[1:] not in _DEPTHS.values():
        raise _refusal(f"src of {dtype} needs a ddepth other than -1")
    return dtype


def _border(border_type: Any) -> Border:
    code = BORDER_DEFAULT if border_type is None else _integer("borderType", border_type)
    if not 0 <= code & ~BORDER_ISOLATED < len(_BORDERS):
        raise _refusal(
            f"borderType must be from BORDER_CONSTANT (0) to BORDER_DEFAULT (4), not {code}"
        )
    return _BORDERS[code & ~BORDER_ISOLATED]


def _centre(kernel: Array, anchor: Any) -> list[int]:
    if anchor is None or anchor is _MIDDLE:
        return []
    if np.shape(anchor) != (2,):
        raise _refusal(f"anchor must be (x, y), not {anchor!r}")
    given = [_integer("anchor", each) for each in anchor][::-1]
    if not all(-1 <= at < taps for at, taps in zip(given, kernel.shape, strict=True)):
        raise _refusal(f"anchor {tuple(anchor)} is outside the kernel {kernel.shape[::-1]}")
    return [taps // 2 if at == -1 else at for at, taps in zip(given, kernel.shape, strict=True)]


def filter2D(
    src: Array,
    ddepth: int,
    kernel: Array,
    dst: Array | None = None,
    anchor: Sequence[int] | None = _MIDDLE,
    delta: float | None = 0,
    borderType: int | None = BORDER_DEFAULT,
) -> Array:
    """As ``cv2.filter2D``: a correlation, whose integer results are rounded and saturate.

    What OpenCV does for some kernel sizes only, this does for all: it skips a NaN under a zero tap,
    and takes ``BORDER_WRAP`` and every pair of depths.
    """
    image, taps = _matrix("src", src, 3), _matrix("kernel", kernel, 2)
    dtype = _result_type(image.dtype, _integer("ddepth", ddepth))
    options: sums.Options = {"axes": (0, 1), "flip": False, "border": _border(borderType)}
    options["centre"] = _centre(taps, anchor)
    try:
        options["bias"] = 0.0 if delta is None else float(delta)
    except (TypeError, ValueError):
        raise _refusal(f"delta must be a number, not {delta!r}") from None
    # From so many taps on OpenCV takes a DFT, which is in float64 for data wider than 8 bits.
    most = 130 if image.dtype == dtype == np.float32 else 50
    if taps.size >= most and image.itemsize > 1 and dtype != np.float64:
        options["precision"] = "high"
    # Like OpenCV, this returns a new array in place of a `dst` that does not fit.
    if not isinstance(dst, np.ndarray) or (dst.shape, dst.dtype) != (image.shape, dtype):
        return sums.convolve(image, taps, dtype, options)
    if not dst.flags.writeable:
        raise _refusal("dst is read-only")
    return sums.convolve(image, taps, dst, options)


def __getattr__(name: str) -> Any:
    return borrowed(__name__, "cv2", name)
