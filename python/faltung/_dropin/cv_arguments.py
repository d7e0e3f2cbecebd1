"""How OpenCV reads the arguments that its filters share."""

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from .._arrays import Array
from .._conv import Border
from .originals import fits, or_original, require

MIDDLE = -1, -1

BORDERS: tuple[Border, ...] = "zeros", "edge", "symmetric", "wrap", "reflect"
_ISOLATED = 16
_DEPTHS = dict(enumerate(["u1", "i1", "u2", "i2", "i4", "f4", "f8", "f2"]))
_Function = TypeVar("_Function", bound=Callable[..., Any])


class ArgumentError(Exception):
    """Users get it as OpenCV's kind of error, with the function's name."""


@functools.cache
def _error_type() -> type[Exception]:
    """Programs catch ``cv2.error``, so where OpenCV is installed the error is that too."""
    try:
        import cv2
    except ImportError:
        return ValueError
    return type("error", (cv2.error, ValueError), {"__module__": "faltung.cv"})


@functools.cache
def _vector_shape() -> tuple[int, int]:
    """An array of one axis is a row, but was a column before OpenCV 5."""
    try:
        import cv2
    except ImportError:
        return 1, -1
    return (1, -1) if cv2.getVersionMajor() >= 5 else (-1, 1)


def stand_in(function: _Function) -> _Function:
    @functools.wraps(function)
    def named(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except ArgumentError as error:
            raise _error_type()(f"{function.__name__}: {error}") from None

    return or_original("cv2")(cast(_Function, named))


def _as_matrix(array: Array) -> Array:
    """A view. One channel needs no axis."""
    if array.ndim < 2:
        return array.reshape(_vector_shape())
    return array[..., 0] if array.shape[2:] == (1,) else array


def matrix(label: str, value: Any, most_axes: int) -> Array:
    if not isinstance(value, np.ndarray):
        require(type(value).__name__ != "UMat" and not isinstance(value, tuple | int | float))
        raise ArgumentError(f"{label} must be a NumPy array, not {type(value).__name__}")
    array = _as_matrix(np.asarray(value))
    if array.size == 0 or array.ndim > most_axes:
        raise ArgumentError(
            f"{label} must be non-empty, on at most {most_axes} axes, not {value.shape}"
        )
    if not fits(array.dtype, float):
        raise ArgumentError(f"{label} must hold real numbers of up to 64 bits, not {array.dtype}")
    return array


def integer(label: str, value: Any) -> int:
    try:
        return 0 if value is None else operator.index(value)
    except TypeError:
        raise ArgumentError(f"{label} must be an integer, not {value!r}") from None


def number(label: str, value: Any) -> float:
    try:
        return 0.0 if value is None else float(value)
    except (TypeError, ValueError):
        raise ArgumentError(f"{label} must be a number, not {value!r}") from None


def rows_and_columns(label: str, point: Any) -> list[int]:
    if not hasattr(point, "__len__") or len(point) != 2:
        raise ArgumentError(f"{label} must be (x, y), not {point!r}")
    return [integer(label, each) for each in point][::-1]


@functools.lru_cache
def result_type(source: np.dtype[Any], code: int) -> np.dtype[Any]:
    if code >= 0:
        depth = code if code < 16 else code % 8  # CV_32FC3 and the like have channels above that.
        if depth not in _DEPTHS:
            raise ArgumentError(f"ddepth must be -1, or from CV_8U (0) to CV_16F (7), not {code}")
        return np.dtype(_DEPTHS[depth])
    dtype = np.dtype(np.int32 if source.name == "int64" else source.name)
    if dtype.str[1:] not in _DEPTHS.values():
        raise ArgumentError(f"src of {dtype} needs a ddepth other than -1")
    return dtype


def _border(border_type: Any) -> Border:
    code = len(BORDERS) - 1 if border_type is None else integer("borderType", border_type)
    if not 0 <= code & ~_ISOLATED < len(BORDERS):
        raise ArgumentError(
            f"borderType must be from BORDER_CONSTANT (0) to BORDER_DEFAULT (4), not {code}"
        )
    return BORDERS[code & ~_ISOLATED]


def _centre(shape: tuple[int, ...], anchor: Any) -> list[int]:
    if anchor is None or anchor is MIDDLE:
        return []
    given = rows_and_columns("anchor", anchor)
    if not all(-1 <= at < taps for at, taps in zip(given, shape, strict=True)):
        raise ArgumentError(f"anchor {tuple(anchor)} is outside the kernel {shape[::-1]}")
    return [taps // 2 if at == -1 else at for at, taps in zip(given, shape, strict=True)]


def correlation(
    shape: tuple[int, ...], anchor: Any, delta: Any, border_type: Any
) -> dict[str, Any]:
    return {
        "axes": (0, 1),
        "flip": False,
        "border": _border(border_type),
        "centre": _centre(shape, anchor),
        "bias": number("delta", delta),
    }


def window(image: Array, ksize: Any, border_type: Any) -> list[int]:
    """OpenCV smooths no axis of one pixel, unless the border is just BORDER_CONSTANT."""
    sizes = zip(rows_and_columns("ksize", ksize), image.shape, strict=False)
    return [1 if length == 1 and border_type != 0 else size for size, length in sizes]


def fitting(dst: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array | None:
    """OpenCV returns a new array in place of a `dst` that does not fit."""
    if not isinstance(dst, np.ndarray) or (_as_matrix(dst).shape, dst.dtype) != (shape, dtype):
        require(type(dst).__name__ != "UMat")
        return None
    if not dst.flags.writeable:
        raise ArgumentError("dst is read-only")
    return _as_matrix(dst)
