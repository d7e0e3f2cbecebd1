"""Stand-ins for ``scipy.ndimage.convolve`` and ``correlate``.

They have the originals' arguments, results and errors. SciPy itself gets the calls whose weights
extend along four axes or are infinite, those with empty arrays, long doubles or objects, and those
in which its own rounding decides whether an integer wraps round.
"""

import operator
import sys
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._conv import Border
from ._dropin import sums
from ._dropin.originals import borrowed, call_scipy, is_ordinary

__all__ = ["convolve", "correlate"]

_BORDERS: dict[str, Border] = {
    "constant": "zeros",
    "grid-constant": "zeros",
    "nearest": "edge",
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "wrap": "wrap",
    "grid-wrap": "wrap",
}


def _chosen_axes(axes: Any, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    given = [operator.index(axis) for axis in (axes if isinstance(axes, Iterable) else [axes])]
    for axis in given:
        if not -rank <= axis < rank:
            raise ValueError(f"specified axis: {axis} is out of range")
    if len({axis % rank for axis in given}) < len(given):
        raise ValueError(f"axes must be unique, not {given}")
    return [axis % rank for axis in given]


def _placed(kernel: Array, origin: Any, axes: list[int], rank: int) -> tuple[Array, list[int]]:
    """The kernel at the image's rank, and the tap that its origin names."""
    if kernel.ndim != len(axes):
        raise RuntimeError(f"weights.ndim ({kernel.ndim}) must match len(axes) ({len(axes)})")
    origins = [origin] * len(axes) if type(origin) is int or not np.iterable(origin) else [*origin]
    if len(origins) != len(axes):
        raise RuntimeError(
            f"sequence argument must have length equal to input rank: origin is {origin!r}"
        )
    # As in SciPy, the order of `axes` applies to the origins alone, and only if some are left out.
    shifts = dict(zip(axes if len(axes) < rank else range(rank), origins, strict=True))
    if len(axes) < rank:
        kernel = np.expand_dims(kernel, [axis for axis in range(rank) if axis not in axes])
    centre = [0] * rank
    for axis, shift in shifts.items():
        taps = kernel.shape[axis]
        if not -(taps // 2) <= shift <= (taps - 1) // 2:
            raise ValueError(
                f"Invalid origin {shift} for {taps} weights; origin must satisfy "
                "-(weights.shape[k] // 2) <= origin[k] <= (weights.shape[k]-1) // 2"
            )
        centre[axis] = taps // 2 + operator.index(shift)
    return kernel, centre


def _output(output: Any, image: Array, is_complex: bool) -> tuple[np.dtype[Any], Array | None]:
    """The result's type, and the array to fill if one was given."""
    array = None
    if output is None:
        dtype = np.promote_types(image.dtype, np.complex64 if is_complex else image.dtype)
    elif isinstance(output, (type, np.dtype, str)):
        dtype = np.dtype(output)
        if is_complex and dtype.kind != "c" and not isinstance(output, str):
            warnings.warn("promoting specified output dtype to complex", stacklevel=4)
            dtype = np.promote_types(dtype, np.complex64)
    else:
        array = np.asarray(output)
        dtype = array.dtype
        if array.shape != image.shape:
            raise RuntimeError(f"output shape not correct: {array.shape} is not {image.shape}")
        if not array.flags.writeable:
            raise ValueError("output array is read-only")
    if is_complex and dtype.kind != "c":
        raise RuntimeError(f"output must have complex dtype, not {dtype}")
    return dtype, array


def _significant(part: Array) -> Array:
    """SciPy skips the taps that are not above float64's epsilon."""
    part = part if part.dtype == np.float32 else part.astype(np.float64, copy=False)
    return np.where(np.abs(part) > sys.float_info.epsilon, part, part.dtype.type(0))


def _filter(
    name: str,
    input: ArrayLike,
    weights: ArrayLike,
    output: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    axes: Any,
) -> Any:
    def by_scipy() -> Any:
        options = {} if axes is None else {"axes": axes}
        return call_scipy("ndimage", name, input, weights, output, mode, cval, origin, **options)

    image, kernel = np.asarray(input), np.asarray(weights)
    if not is_ordinary(image, kernel) or image.dtype.char == "e" or np.isinf(kernel).any():
        return by_scipy()
    is_complex = "c" in (image.dtype.kind, kernel.dtype.kind)
    dtype, out = _output(output, image, is_complex)
    chosen = _chosen_axes(axes, image.ndim)
    kernel, centre = _placed(kernel, origin, chosen, image.ndim)
    if kernel.ndim - kernel.shape.count(1) > 3 or dtype.char not in (
        "FD" if is_complex else "bBhHiIlLqQfd"
    ):
        return by_scipy()
    if not isinstance(mode, str) and isinstance(mode, Iterable):
        raise RuntimeError("A sequence of modes is not supported")
    if mode not in _BORDERS:
        raise RuntimeError(f"boundary mode not supported: {mode!r}")
    if type(cval) is not float and np.iscomplexobj(cval) and image.dtype.kind != "c":
        error = ValueError if is_complex else TypeError
        raise error("Cannot provide a complex-valued cval when the input is real.")

    if kernel.dtype.kind == "c":
        turn = 1j if name == "convolve" else -1j
        kernel = _significant(kernel.real) + turn * _significant(kernel.imag)
    else:
        kernel = _significant(kernel)
    options: sums.Options = {
        "axes": tuple(range(image.ndim)),
        "centre": centre,
        "flip": name == "convolve",
        "border": _BORDERS[mode],
        "truncate": True,
    }
    if options["border"] == "zeros" and cval != 0:
        options["fill"] = np.asarray(cval).item()
    if dtype.char not in "dD":
        options["precision"] = "high"  # SciPy sums in float64, whatever the types.
    target = dtype if out is None else out
    if dtype.kind in "iu" and not sums.in_exact_range(image, kernel, options):
        fill = np.asarray(options.get("fill", 0))
        if image.dtype.kind == "f" or not (sums.is_whole(kernel) and sums.is_whole(fill)):
            return by_scipy()  # Only its own order of summing comes within 1 of it.
    elif dtype.kind in "iu" and sums.may_wrap_by_rounding(image, kernel, dtype, options):
        result = sums.truncated(image, kernel, target, options)
        return by_scipy() if result is None else result
    return sums.convolve(image, kernel, target, options)


def correlate(
    input: ArrayLike,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """As ``scipy.ndimage.correlate``. A NaN under a zero weight is skipped, as it is there."""
    return _filter("correlate", input, weights, output, mode, cval, origin, axes)


def convolve(
    input: ArrayLike,
    weights: ArrayLike,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """As ``scipy.ndimage.convolve``. A NaN under a zero weight is skipped, as it is there."""
    return _filter("convolve", input, weights, output, mode, cval, origin, axes)


def __getattr__(name: str) -> Any:
    return borrowed(__name__, "scipy.ndimage", name)
