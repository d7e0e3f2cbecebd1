"""The call for people with an array and a kernel."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _arrays, _core, _options, _outputs
from ._arrays import Array, stored
from ._conv import Border, Precision, real_array, result_type

Mode: TypeAlias = Literal["same", "valid", "full"]
Missing: TypeAlias = Literal["spread", "ignore"]
Target: TypeAlias = Array | np.dtype[Any]  # What to fill, or the type of a new array.

_BORDERS = "zeros", "edge", "symmetric", "reflect", "wrap", "constant"
_allocate = partial(_outputs.allocate, "convolve")


def run(image: Array, kernel: Any, target: Target, options: dict[str, Any]) -> Array:
    kernel = tuple(map(stored, kernel)) if type(kernel) is tuple else stored(kernel)
    if not isinstance(target, np.ndarray):
        native = target if target.isnative else target.newbyteorder("=")
        result = _core.convolve(stored(image), kernel, native, _allocate, **options)
        return result if native is target else result.astype(target)
    if _arrays.is_plain(target):
        return _core.convolve(stored(image), kernel, target, _allocate, **options)
    result = run(image, kernel, target.dtype, options)
    if result.shape != target.shape:
        raise ValueError(f"convolve: out must have shape {result.shape}, not {target.shape}")
    target[...] = result
    return target


def kernel_of(kernel: Any) -> Array | tuple[Array, ...]:
    if not isinstance(kernel, tuple) or not any(np.ndim(each) for each in kernel):
        return real_array("convolve: kernel", kernel)
    if any(isinstance(each, tuple) for each in kernel):
        raise TypeError(
            "convolve: kernel is a tuple of tuples, which may be rows or factors; "
            "give rows as a list, or factors as a tuple of arrays"
        )
    factors = tuple(real_array("convolve: kernel", each) for each in kernel)
    if any(factor.ndim != 1 for factor in factors):
        raise ValueError("convolve: kernel is a tuple, whose factors must each have one axis")
    return factors


def _result_type(dtype: Any) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    if name == "bfloat16":
        return _arrays.BFLOAT16
    result: np.dtype[Any] = np.dtype(name if name != str(dtype) else dtype)
    if result != _arrays.BFLOAT16 and (result.kind not in "fiu" or result.itemsize > 8):
        raise TypeError(f"convolve: the result must hold floats or integers, not {result}")
    return result


def mask_for(mask: Any, shape: tuple[int, ...]) -> Any:
    """`mask` is an array of NumPy or Dask."""
    if mask.dtype.kind not in "biu":
        raise TypeError(f"convolve: mask must hold booleans, not {mask.dtype}")
    try:
        return np.broadcast_to(mask.astype(bool, copy=False), shape)
    except ValueError:
        raise ValueError(f"convolve: mask {mask.shape} does not fit the input {shape}") from None


def _hidden(input: Any, mask: Any, shape: tuple[int, ...]) -> Array | None:
    own = np.ma.getmask(input) if isinstance(input, np.ma.MaskedArray) else np.ma.nomask
    given = None if mask is None else mask_for(_arrays.as_array("convolve: mask", mask), shape)
    if own is np.ma.nomask:
        return given
    return np.asarray(own if given is None else own | given)


def _masked_result(
    image: Array, kernel: Any, wanted: np.dtype[Any] | None, out: Any, options: dict[str, Any]
) -> Any:
    keeps_mask = isinstance(out, np.ma.MaskedArray)
    target: Target = result_type(image) if wanted is None else wanted
    if out is not None:
        target = _arrays.as_output("convolve: out", out.data if keeps_mask else out, None, wanted)
    dtype = _result_type(target.dtype if isinstance(target, np.ndarray) else target)
    if dtype == _arrays.BFLOAT16:
        raise TypeError("convolve: a masked array gives no result of bfloat16")
    # Integers cannot show which sums are missing.
    sums = run(image, kernel, target if dtype.kind == "f" else np.dtype(float), options)
    absent = np.isnan(sums)
    if dtype.kind != "f":
        sums = run(sums, np.ones(1), target, {"threads": options["threads"]})
    if not keeps_mask:
        return np.ma.MaskedArray(sums, absent)
    out.mask = absent
    return out


def convolve(
    input: Any,
    kernel: Any,
    *,
    axes: int | Sequence[int] | None = None,
    mode: Mode = "same",
    border: Border | Literal["constant"] = "reflect",
    fill: float = 0,
    flip: bool = True,
    missing: Missing = "spread",
    mask: Any = None,
    dtype: Any = None,
    out: Any = None,
    precision: Precision = "auto",
    threads: int | None = None,
    max_workspace: int | None = None,
) -> Any:
    """Convolve `input` with `kernel` along one to three axes. Its other axes are a batch.

    A tap of zero is no part of the kernel, so a NaN under it counts for nothing.

    Args:
        input: An array on the CPU, of any real type and strides. It is read in place.
        kernel: An array of one to three axes, or a tuple with a vector for each of them.
        axes: Those of `input` that the kernel's meet. By default the last ones.
        mode: "same" puts the tap at ``size // 2`` on the output. Or "valid", or "full".
        border: What lies beyond the input, as ``numpy.pad`` names it, or "zeros".
        fill: The value of a "constant" border.
        flip: False gives a correlation.
        missing: For outputs that read a NaN or a masked value. "spread" makes them NaN. "ignore"
            gives ``sum(kernel)`` times the weighted mean of the values that are present, or NaN if
            none is. It needs taps of one sign. With ``fill=nan`` the border is missing too.
        mask: True where `input` is missing. A masked array's own mask counts too, and its result is
            masked where it would be NaN.
        dtype: Of the result: by default that of `out`, or as for `conv2d`. Integers are rounded to
            nearest, ties to even, and saturate.
        out: An array to fill and return. It may overlap the input, for the price of a copy.
        precision, threads, max_workspace: As for `conv2d`.
    """
    is_masked = isinstance(input, np.ma.MaskedArray)
    image = real_array("convolve: input", input.data if is_masked else input)
    if border not in _BORDERS:
        raise ValueError(f"convolve: border must be one of {', '.join(_BORDERS)}, not {border!r}")
    if fill != 0 and border != "constant":
        raise ValueError(f'convolve: fill is for border="constant", not for {border!r}')
    given = [] if axes is None else axes if isinstance(axes, Sequence | np.ndarray) else [axes]
    options = {
        "axes": [_options.integer("convolve: axes", axis) for axis in given],
        "mode": _options.name("convolve: mode", mode),
        "border": "zeros" if border == "constant" else border,
        "fill": float(fill) or None,
        "flip": _options.switch("convolve: flip", flip),
        "missing": _options.name("convolve: missing", missing),
        "mask": _hidden(input, mask, image.shape) if is_masked or mask is not None else None,
        "precision": _options.name("convolve: precision", precision),
        "threads": _options.thread_count("convolve", threads),
        "max_workspace": _options.byte_count("convolve: max_workspace", max_workspace),
    }
    if axes is not None and not options["axes"]:
        raise ValueError("convolve: axes is empty")
    wanted = None if dtype is None else _result_type(dtype)
    if is_masked:
        return _masked_result(image, kernel_of(kernel), wanted, out, options)
    if out is None:
        if wanted == _arrays.BFLOAT16 and not _arrays.is_tensor(input):
            raise TypeError("convolve: only a PyTorch tensor gives a result of bfloat16")
        target = result_type(image) if wanted is None else wanted
        return _arrays.like(input, run(image, kernel_of(kernel), target, options))
    array = _arrays.as_output("convolve: out", out, None, wanted)
    _result_type(array.dtype)
    run(image, kernel_of(kernel), array, options)
    if _arrays.is_tensor(out):
        _arrays.note_write(out)
    return out
