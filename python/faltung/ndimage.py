"""Stand-ins for the linear filters of ``scipy.ndimage``.

They have the originals' arguments, results and errors. SciPy itself gets the calls whose weights
extend along four axes or are infinite, those with empty arrays, long doubles or objects, and those
in which its own rounding decides whether an integer wraps round.
"""

import operator
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Array
from ._dropin import sums
from ._dropin.ndimage_arguments import BORDERS, chosen_axes, for_each_axis, output_of
from ._dropin.originals import borrowed, call_original, is_ordinary
from ._dropin.separable import (
    convolve1d,
    correlate1d,
    gaussian_filter,
    gaussian_filter1d,
    gaussian_gradient_magnitude,
    gaussian_laplace,
    laplace,
    prewitt,
    sobel,
    uniform_filter,
    uniform_filter1d,
)

__all__ = [
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "laplace",
    "prewitt",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
]

_EPSILON = sys.float_info.epsilon


def _placed(kernel: Array, origin: Any, axes: list[int], rank: int) -> tuple[Array, list[int]]:
    """The kernel at the image's rank, and the tap that its origin names."""
    if kernel.ndim != len(axes):
        raise RuntimeError(f"weights.ndim ({kernel.ndim}) must match len(axes) ({len(axes)})")
    if len(axes) == rank and type(origin) is int and origin == 0:
        return kernel, [taps // 2 for taps in kernel.shape]
    origins = for_each_axis(origin, len(axes))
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


def _significant(part: Array) -> Array:
    """SciPy skips the taps that are not above float64's epsilon."""
    part = part if part.dtype == np.float32 else part.astype(np.float64, copy=False)
    return np.where(np.abs(part) > _EPSILON, part, part.dtype.type(0))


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
        return call_original(
            "scipy.ndimage", name, input, weights, output, mode, cval, origin, **options
        )

    image, kernel = np.asarray(input), np.asarray(weights)
    if (
        output is axes is None
        and (type(mode), type(origin)) == (str, int)
        and type(cval) in (int, float)
        and cval == origin == 0
        and mode in BORDERS
        and image.ndim == 2
        and (kind := image.dtype.char) in "fd"
    ):
        settings = BORDERS[mode], name == "convolve", kind == "f", image.dtype, np.empty
        if (result := _core.filter_shortcut(image, kernel, *settings)) is not None:
            return result
    if not is_ordinary(image, kernel) or image.dtype.char == "e":
        return by_scipy()
    if not (is_plain := _core.has_plain_taps(kernel)) and np.isinf(kernel).any():
        return by_scipy()
    is_complex = "c" in (image.dtype.kind, kernel.dtype.kind)
    dtype, out = output_of(output, image, is_complex)
    chosen = chosen_axes(axes, image.ndim)
    kernel, centre = _placed(kernel, origin, chosen, image.ndim)
    if kernel.ndim - kernel.shape.count(1) > 3 or dtype.char not in (
        "FD" if is_complex else "bBhHiIlLqQfd"
    ):
        return by_scipy()
    if not isinstance(mode, str) and isinstance(mode, Iterable):
        raise RuntimeError("A sequence of modes is not supported")
    if mode not in BORDERS:
        raise RuntimeError(f"boundary mode not supported: {mode!r}")
    if type(cval) is not float and np.iscomplexobj(cval) and image.dtype.kind != "c":
        error = ValueError if is_complex else TypeError
        raise error("Cannot provide a complex-valued cval when the input is real.")

    if kernel.dtype.kind == "c":
        turn = 1j if name == "convolve" else -1j
        kernel = _significant(kernel.real) + turn * _significant(kernel.imag)
    elif not is_plain:
        kernel = _significant(kernel)
    options: sums.Options = {
        "axes": tuple(range(image.ndim)),
        "centre": centre,
        "flip": name == "convolve",
        "border": BORDERS[mode],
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
