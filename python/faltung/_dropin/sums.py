"""One call of the library, or a few for complex numbers and for sums of over 4e11."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._arrays import Array, stored
from .._convolve import Target, run

Options: TypeAlias = dict[str, Any]  # Those of `_core.convolve`.

_EXACT_BITS = 38  # Of a sum, below 4e11.


def is_whole(array: Array) -> bool:
    return array.dtype.kind != "f" or bool(
        (np.abs(array.astype(float)) < 2.0**63).all() and (array == np.rint(array)).all()
    )


def in_exact_range(image: Array, kernel: Array, options: Options) -> bool:
    if kernel.size > image.size and options.get("commutes"):
        image, kernel = kernel, image
    return _core.in_exact_range(stored(image), stored(kernel), options.get("fill") or 0)


def _largest(array: Array) -> int:
    return max(int(array.max()), -int(array.min()))


def _digits(array: Array, bits: int) -> Iterator[tuple[int, Array]]:
    """Each digit's shift and values. The last one carries the sign."""
    rest = array.astype(np.uint64 if array.dtype.kind == "u" else np.int64)
    shift = 0
    while _largest(rest) >> bits:
        yield shift, rest & ((1 << bits) - 1)
        rest >>= bits
        shift += bits
    yield shift, rest


def _modular_sums(image: Array, kernel: Array, options: Options) -> Array:
    """As int64, modulo 2**64."""
    terms = min(image.size, kernel.size) if options.get("commutes") else kernel.size
    room, result = _EXACT_BITS - math.ceil(math.log2(terms)), np.zeros((), np.int64)

    def sums(values: Array, taps: Array, fill: int | None) -> Array:
        return run(values, taps, result.dtype, options | {"fill": fill, "bias": 0})

    for tap_shift, taps in _digits(kernel, room // 2):
        for shift, digits in _digits(image, room - _largest(taps).bit_length()):
            if shift + tap_shift < 64:
                result = result + (sums(digits, taps, None) << shift + tap_shift)
        if fill := options.get("fill"):
            outside = sums(np.broadcast_to(False, image.shape), taps, 1) << tap_shift
            result += outside * np.array(int(fill) % 2**64, np.uint64).view(np.int64)
    return result


def _delivered(values: Array, target: Target) -> Array:
    if not isinstance(target, np.ndarray):
        return values.astype(target, copy=False)
    target[...] = values
    return target


def _real(image: Array, kernel: Array, target: Target, options: Options) -> Array:
    if image.dtype.kind == "f" or in_exact_range(image, kernel, options):
        return run(image, kernel, target, options)
    dtype = target.dtype if isinstance(target, np.ndarray) else target
    fill = np.asarray(options.get("fill") or 0)
    wraps = dtype.kind != "f" and options.get("truncate")
    if not (is_whole(kernel) and is_whole(fill)) or not (
        wraps or np.abs(kernel.astype(float)).sum() * max(_largest(image), _largest(fill)) < 2.0**63
    ):
        return run(image, kernel, target, options)
    values = _modular_sums(image, kernel, options)
    if wraps:
        return _delivered(values, target)
    one = np.ones(1)  # The library adds the bias, rounds and saturates.
    return run(values.astype(float), one, target, {"bias": options.get("bias", 0)})


def may_wrap_by_rounding(
    image: Array, kernel: Array, dtype: np.dtype[Any], options: Options
) -> bool:
    """Whether a sum that is not exact can come near an end of an integer type's range."""
    fill = options.get("fill", 0.0 if options["border"] == "zeros" else None)
    if image.dtype.kind != "f" and is_whole(kernel) and float(fill or 0).is_integer():
        return False
    ends = [float(image.min()), float(image.max()), *([] if fill is None else [fill])]
    terms = np.multiply.outer(ends, kernel.ravel())
    limits = np.iinfo(dtype)
    return bool(terms.min(0).sum() < limits.min - 0.5 or terms.max(0).sum() > limits.max + 0.5)


def truncated(image: Array, kernel: Array, target: Target, options: Options) -> Array | None:
    """For sums that may wrap round. None if one does so or not by the order of its terms alone."""
    dtype = target.dtype if isinstance(target, np.ndarray) else target
    fill = options.get("fill", 0)
    # Binary fractions have exact sums in any order.
    scaled = kernel.astype(float) * 2**16
    exact = image.dtype.kind != "f" and is_whole(scaled) and float(fill).is_integer()
    exact = exact and in_exact_range(image, scaled, options)
    values = run(image, scaled, np.dtype(float), options | {"precision": "auto"})

    def shifted(shift: float, to: Target) -> Array:
        return run(values, np.full(1, 2.0**-16), to, {"truncate": True, "bias": shift})

    error = 1e-10 * float(np.abs(kernel).sum()) * max(_largest(image) + 1, abs(fill))
    if not exact and (shifted(error, dtype) < shifted(-error, dtype)).any():
        return None
    return shifted(0, target)


def _parts(array: Array) -> Array:
    """With a last axis for the real and imaginary parts, or of length 1."""
    return array[..., None].view(array.real.dtype)


def _one_complex(image: Array, kernel: Array, dtype: np.dtype[Any], options: Options) -> Array:
    real, fill = np.finfo(dtype).dtype, complex(options.get("fill") or 0)
    if fill and image.dtype.kind == "c":
        parts = (image.real, fill.real), (image.imag, fill.imag)
        each = [run(part, kernel, real, options | {"fill": value}) for part, value in parts]
        return np.stack(each, -1).view(dtype)[..., 0]
    options = options | {"fill": fill.real or None}
    return run(_parts(image), _parts(kernel), real, options).view(dtype)[..., 0]


def convolve(image: Array, kernel: Array, target: Target, options: Options) -> Array:
    """If either array is complex, so is `target`, and the options name the axes of one rank."""
    if "c" not in (image.dtype.kind, kernel.dtype.kind):
        return _real(image, kernel, target, options)
    dtype = np.result_type(target.dtype if isinstance(target, np.ndarray) else target)
    if np.imag(options.get("fill") or 0) and image.dtype.kind != "c":
        image = image.astype(dtype)
    if image.dtype.kind != kernel.dtype.kind:
        return _delivered(_one_complex(image, kernel, dtype, options), target)
    wide = np.promote_types(dtype, image.dtype)
    result, turned = (_one_complex(image, k, wide, options) for k in (kernel.real, kernel.imag))
    with np.errstate(all="ignore"):
        result.real -= turned.imag
        result.imag += turned.real
    return _delivered(result, target)
