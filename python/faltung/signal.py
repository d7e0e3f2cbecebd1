"""Stand-ins for the convolutions of ``scipy.signal``.

They have the originals' arguments, results and errors. A NaN stays within its own windows whatever
the function or method, and integers are summed exactly. SciPy itself gets the calls with three
convolved axes, empty arrays, long doubles or objects.
"""

import operator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _outputs
from ._arrays import Array
from ._conv import Algorithm, Border
from ._dropin import sums
from ._dropin.originals import borrowed, call_scipy, is_ordinary
from ._dropin.planes import Window, sliding

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d", "fftconvolve", "oaconvolve"]

Mode: TypeAlias = Literal["full", "same", "valid"]
Method: TypeAlias = Literal["auto", "direct", "fft"]

_BORDERS: dict[str, Border] = {
    "fill": "zeros",
    "pad": "zeros",
    "wrap": "wrap",
    "circular": "wrap",
    "symm": "symmetric",
    "symmetric": "symmetric",
}


def _check_mode(mode: Any, opening: str = "Acceptable") -> None:
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"{opening} mode flags are 'valid', 'same', or 'full', not {mode!r}")


def _check_ranks(first: Array, second: Array) -> None:
    if first.ndim != second.ndim:
        raise ValueError(
            f"in1 and in2 should have the same dimensionality, not {first.ndim} and {second.ndim}"
        )


def _second_is_larger(first: Array, second: Array, axes: Any) -> bool:
    """In "valid" mode one must hold the other."""
    signs = {np.sign(second.shape[axis] - first.shape[axis]) for axis in axes}
    if signs >= {-1, 1}:
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension, "
            f"but the shapes are {first.shape} and {second.shape}"
        )
    return 1 in signs


def _has_direct_sum(first: Array, second: Array) -> bool:
    """SciPy sums booleans and float16 in some cases only, which are left to it."""
    return is_ordinary(first, second) and np.result_type(first, second).char not in "?e"


def _correlation(image: Array, kernel: Array, window: Window, dtype: np.dtype[Any]) -> Array:
    whole = image.dtype.kind in "biu" and kernel.dtype.kind in "biu"
    if not whole or (dtype.kind == "f" and sums.bound(image, kernel) >= 2.0**63):
        return sums.in_floats(image, kernel, window, dtype)
    values = sums.exactly(image, kernel, window)
    result = _outputs.allocate("convolve", values.shape, dtype)
    sums.store_wrapping(values, result)
    return result


def _convolution(
    first: Array,
    second: Array,
    mode: Mode,
    axes: list[int],
    dtype: np.dtype[Any],
    algorithm: Algorithm = "auto",
) -> Array:
    """A part of the full convolution along `axes`, on each of which both arrays exceed 1."""
    kept = {}  # The part's first index and its length.
    for axis, (one, other) in enumerate(zip(first.shape, second.shape, strict=True)):
        full = one + other - 1 if axis in axes else max(one, other)
        valid = abs(one - other) + 1 if axis in axes else full
        length = {"full": full, "same": one, "valid": valid}[mode]
        start = (full - length) // 2
        if axis in axes:
            kept[axis] = start, length
        elif length < full:
            second = second.take([start], axis)
    # The sum is symmetric, but a kernel costs more than an image, and its NaNs meet the padding.
    image, kernel = (second, first) if second.size > first.size else (first, second)
    if not sums.is_finite(kernel) and sums.is_finite(image):
        image, kernel = kernel, image
    pads = {
        axis: (kernel.shape[axis] - 1 - start, start + length - image.shape[axis])
        for axis, (start, length) in kept.items()
    }
    # Negative padding cuts the image.
    for axis, (before, after) in pads.items():
        inside = slice(max(0, -before), image.shape[axis] - max(0, -after))
        image = image[(slice(None),) * axis + (inside,)]
        pads[axis] = max(0, before), max(0, after)
    return _correlation(
        image, np.flip(kernel, tuple(axes)), Window(pads, algorithm=algorithm), dtype
    )


def _long_in_both(first: Array, second: Array, axes: Any) -> list[int]:
    return [axis for axis in sorted(axes) if first.shape[axis] > 1 and second.shape[axis] > 1]


def _by_method(name: str, in1: ArrayLike, in2: ArrayLike, mode: Mode, method: Method) -> Any:
    first, second = np.asarray(in1), np.asarray(in2)
    _check_ranks(first, second)
    axes = _long_in_both(first, second, range(first.ndim))
    if len(axes) > 2 or not _has_direct_sum(first, second):
        return call_scipy("signal", name, in1, in2, mode, method)
    _check_mode(mode)
    if method not in ("auto", "direct", "fft"):
        raise ValueError(f"Acceptable method flags are 'auto', 'direct', or 'fft', not {method!r}")
    if mode == "valid":
        _second_is_larger(first, second, range(first.ndim))
    if name == "correlate":
        second = np.flip(second).conj() if second.dtype.kind == "c" else np.flip(second)
    algorithm: Algorithm = "direct" if method == "direct" else "auto"
    return _convolution(first, second, mode, axes, np.result_type(first, second), algorithm)


def convolve(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", method: Method = "auto") -> Any:
    """As ``scipy.signal.convolve``. With "fft", as with "auto", the fastest algorithm runs."""
    return _by_method("convolve", in1, in2, mode, method)


def correlate(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", method: Method = "auto") -> Any:
    """As ``scipy.signal.correlate``. With "fft", as with "auto", the fastest algorithm runs."""
    return _by_method("correlate", in1, in2, mode, method)


def _chosen_axes(axes: Any, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    try:
        given = [operator.index(axis) for axis in (axes if np.iterable(axes) else [axes])]
    except TypeError:
        raise ValueError(f"axes must be a scalar or iterable of integers, not {axes!r}") from None
    if not given:
        raise ValueError("when provided, axes cannot be empty")
    if not all(-rank <= axis < rank for axis in given):
        raise ValueError(f"axes exceeds dimensionality of input: {given} with {rank} axes")
    if len({axis % rank for axis in given}) < len(given):
        raise ValueError(f"all axes must be unique, not {given}")
    return [axis % rank for axis in given]


def _along_axes(name: str, in1: ArrayLike, in2: ArrayLike, mode: Mode, axes: Any) -> Any:
    first, second = np.asarray(in1), np.asarray(in2)
    _check_ranks(first, second)
    if not is_ordinary(first, second):
        return call_scipy("signal", name, in1, in2, mode, axes)
    chosen = _chosen_axes(axes, first.ndim)
    convolved = _long_in_both(first, second, chosen)
    if len(convolved) > 2:
        return call_scipy("signal", name, in1, in2, mode, chosen)
    paired = set(_long_in_both(first, second, range(first.ndim))) - set(convolved)
    if any(first.shape[axis] != second.shape[axis] for axis in paired):
        raise ValueError(f"incompatible shapes for in1 and in2: {first.shape} and {second.shape}")
    _check_mode(mode, "acceptable")  # Programs match SciPy's text, which differs here.
    if mode == "valid":
        _second_is_larger(first, second, convolved)
    if not convolved:  # A product, which keeps any type.
        if mode == "same":
            extents = zip(first.shape, second.shape, strict=True)
            second = second[np.ix_(*([(b - 1) // 2] if a < b else range(b) for a, b in extents))]
        return first * second
    types = [each.dtype if each.dtype.kind in "fc" else np.float64 for each in (first, second)]
    return _convolution(first, second, mode, convolved, np.result_type(*types, np.float32))


def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", axes: Any = None) -> Any:
    """As ``scipy.signal.fftconvolve``, by whichever algorithm is fastest."""
    return _along_axes("fftconvolve", in1, in2, mode, axes)


def oaconvolve(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", axes: Any = None) -> Any:
    """As ``scipy.signal.oaconvolve``, by whichever algorithm is fastest."""
    return _along_axes("oaconvolve", in1, in2, mode, axes)


def _fill_value(value: Any, dtype: np.dtype[Any]) -> Any:
    complaint = f"could not cast `fillvalue` directly to the output type: {value!r} to {dtype}"
    if np.iscomplexobj(value) and dtype.kind != "c":
        raise ValueError(complaint)
    try:
        array = np.array(value, dtype)
    except (OverflowError, TypeError, ValueError):
        raise ValueError(complaint) from None
    if array.size != 1:
        raise ValueError(f"`fillvalue` must be scalar or an array with one element, not {value!r}")
    return array.flat[0]


def _on_planes(
    name: str, in1: ArrayLike, in2: ArrayLike, mode: Mode, boundary: str, fillvalue: Any
) -> Any:
    image, kernel = np.asarray(in1), np.asarray(in2)
    if not image.ndim == kernel.ndim == 2:
        raise ValueError(
            f"{name} inputs must both be 2-D arrays, not {image.shape} and {kernel.shape}"
        )
    if not _has_direct_sum(image, kernel):
        return call_scipy("signal", name, in1, in2, mode, boundary, fillvalue)
    _check_mode(mode)
    if boundary not in _BORDERS:
        raise ValueError(
            "Acceptable boundary flags are 'fill', 'circular' (or 'wrap'), and 'symmetric' "
            f"(or 'symm'), not {boundary!r}"
        )
    dtype = np.result_type(image, kernel)
    swapped = mode == "valid" and _second_is_larger(image, kernel, (0, 1))
    if swapped:
        image, kernel = kernel, image
    flip = name == "convolve2d"
    pads = {}
    for axis, taps in enumerate(kernel.shape):
        before = taps // 2 if flip else (taps - 1) // 2
        same = before, taps - 1 - before
        pads[axis] = {"full": (taps - 1, taps - 1), "same": same, "valid": (0, 0)}[mode]
    window = Window(sliding(pads, kernel), _BORDERS[boundary])
    if window.border == "zeros" and (value := _fill_value(fillvalue, dtype)) != 0:
        image, window = sums.filled(image.astype(dtype, copy=False), window, value)
    if flip:
        return _correlation(image, np.flip(kernel), window, dtype)
    result = _correlation(image, kernel.conj(), window, dtype)
    return np.flip(result) if swapped else result


def convolve2d(
    in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    """As ``scipy.signal.convolve2d``."""
    return _on_planes("convolve2d", in1, in2, mode, boundary, fillvalue)


def correlate2d(
    in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", boundary: str = "fill", fillvalue: Any = 0
) -> Any:
    """As ``scipy.signal.correlate2d``."""
    return _on_planes("correlate2d", in1, in2, mode, boundary, fillvalue)


def __getattr__(name: str) -> Any:
    return borrowed(__name__, "scipy.signal", name)
