"""Stand-ins for the convolutions of ``scipy.signal``.

They have the originals' arguments, results and errors. A NaN stays within its own windows whatever
the function or method, and integers are summed exactly. SciPy itself gets the calls with four
convolved axes, empty arrays, long doubles or objects.
"""

import operator
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array
from ._conv import Border
from ._dropin import sums
from ._dropin.originals import borrowed, call_original, is_ordinary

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
    gains = [0, *(second.shape[axis] - first.shape[axis] for axis in axes)]
    if min(gains) < 0 < max(gains):
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension, "
            f"but the shapes are {first.shape} and {second.shape}"
        )
    return max(gains) > 0


def _has_direct_sum(first: Array, second: Array) -> bool:
    """SciPy sums booleans and float16 in some cases only, which are left to it."""
    return is_ordinary(first, second) and np.result_type(first, second).char not in "?e"


def _of_signals(kernel: Array, mode: Mode, axes: Any, flip: bool) -> sums.Options:
    centre = [(kernel.shape[axis] - flip) // 2 for axis in axes]
    fixed = {"commutes": True, "skip_zero_taps": False, "truncate": True}
    return {"axes": tuple(axes), "mode": mode, "centre": centre, "flip": flip, **fixed}


def _long_in_both(first: Array, second: Array, axes: Any) -> list[int]:
    return [axis for axis in sorted(axes) if first.shape[axis] > 1 and second.shape[axis] > 1]


def _by_method(name: str, in1: ArrayLike, in2: ArrayLike, mode: Mode, method: Method) -> Any:
    first, second = np.asarray(in1), np.asarray(in2)
    _check_ranks(first, second)
    axes = _long_in_both(first, second, range(first.ndim))
    if len(axes) > 3 or not _has_direct_sum(first, second):
        return call_original("scipy.signal", name, in1, in2, mode, method)
    _check_mode(mode)
    if method not in ("auto", "direct", "fft"):
        raise ValueError(f"Acceptable method flags are 'auto', 'direct', or 'fft', not {method!r}")
    if mode == "valid":
        _second_is_larger(first, second, range(first.ndim))
    options = _of_signals(second, mode, range(first.ndim), name == "convolve")
    options["algorithm"] = "direct" if method == "direct" else "auto"
    kernel = second.conj() if name == "correlate" and second.dtype.kind == "c" else second
    return sums.convolve(first, kernel, np.result_type(first, second), options)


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
        return call_original("scipy.signal", name, in1, in2, mode, axes)
    chosen = _chosen_axes(axes, first.ndim)
    convolved = _long_in_both(first, second, chosen)
    if len(convolved) > 3:
        return call_original("scipy.signal", name, in1, in2, mode, chosen)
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
    options = _of_signals(second, mode, sorted(set(range(first.ndim)) - paired), True)
    return sums.convolve(first, second, np.result_type(*types, np.float32), options)


def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", axes: Any = None) -> Any:
    """As ``scipy.signal.fftconvolve``, by whichever algorithm is fastest."""
    return _along_axes("fftconvolve", in1, in2, mode, axes)


def oaconvolve(in1: ArrayLike, in2: ArrayLike, mode: Mode = "full", axes: Any = None) -> Any:
    """As ``scipy.signal.oaconvolve``, by whichever algorithm is fastest."""
    return _along_axes("oaconvolve", in1, in2, mode, axes)


def _fill_value(value: Any, dtype: np.dtype[Any]) -> Any:
    if type(value) is int and value == 0:
        return 0
    complaint = f"could not cast `fillvalue` directly to the output type: {value!r} to {dtype}"
    if np.iscomplexobj(value) and dtype.kind != "c":
        raise ValueError(complaint)
    try:
        array = np.array(value, dtype)
    except (OverflowError, TypeError, ValueError):
        raise ValueError(complaint) from None
    if array.size != 1:
        raise ValueError(f"`fillvalue` must be scalar or an array with one element, not {value!r}")
    return array.item()


def _on_planes(
    name: str, in1: ArrayLike, in2: ArrayLike, mode: Mode, boundary: str, fillvalue: Any
) -> Any:
    image, kernel = np.asarray(in1), np.asarray(in2)
    if not image.ndim == kernel.ndim == 2:
        raise ValueError(
            f"{name} inputs must both be 2-D arrays, not {image.shape} and {kernel.shape}"
        )
    if not _has_direct_sum(image, kernel):
        return call_original("scipy.signal", name, in1, in2, mode, boundary, fillvalue)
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
    options: sums.Options = {
        "axes": (0, 1),
        "mode": mode,
        "centre": [(taps - 1) // 2 for taps in kernel.shape],
        "flip": name == "convolve2d",
        "border": _BORDERS[boundary],
        "skip_zero_taps": False,
        "truncate": True,
    }
    if options["border"] == "zeros":
        options["fill"] = _fill_value(fillvalue, dtype) or None
    if name == "convolve2d":
        return sums.convolve(image, kernel, dtype, options)
    result = sums.convolve(image, kernel.conj(), dtype, options)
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
