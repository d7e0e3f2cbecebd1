"""Convolution."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _arrays, _core, _cuda, _options, _outputs
from ._arrays import Array
from ._options import Padding, Pair

Border: TypeAlias = Literal["zeros", "edge", "symmetric", "reflect", "wrap"]
Algorithm: TypeAlias = Literal["auto", "direct", "fft", "winograd", "separable"]
Precision: TypeAlias = Literal["auto", "fast", "high"]

_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)


# What _core.Conv2dOptions takes, as plain values that can be pickled.
Settings: TypeAlias = tuple[
    tuple[int, int],
    tuple[int, ...] | str,
    tuple[int, int],
    int,
    str,
    str,
    str,
    bool,
    int,
    int | None,
]


def real_array(label: str, value: Any) -> Array:
    array = _arrays.as_array(label, value, real=True)
    if array.dtype.kind not in "fiub" and array.dtype != _arrays.BFLOAT16:
        raise TypeError(f"{label} must hold real numbers, not {array.dtype}")
    _arrays.check_rank(label, array)
    return array


def result_type(array: Array) -> np.dtype[Any]:
    return _FLOAT64 if _arrays.needs_float64(array.dtype.kind == "f", array.itemsize) else _FLOAT32


def input_array(image: Array, options: _core.Conv2dOptions) -> Array:
    converts = image.itemsize > 8 or not options.stages_well
    return _arrays.plain(image, result_type(image)) if converts else _arrays.stored(image)


def parameters(weight: Any, bias: Any, dtype: np.dtype[Any]) -> tuple[Array, Array | None]:
    kernel = _arrays.plain(real_array("conv2d: weight", weight), dtype)
    if bias is None:
        return kernel, None
    return kernel, np.atleast_1d(_arrays.plain(real_array("conv2d: bias", bias), dtype))


def operands(
    input: Any, weight: Any, bias: Any, options: _core.Conv2dOptions
) -> tuple[Array, Array, Array | None]:
    image, kernel = real_array("conv2d: input", input), real_array("conv2d: weight", weight)
    dtype = result_type(image)
    if not (image.dtype == kernel.dtype == dtype and _arrays.is_plain(image)):
        # A call that will be refused should not first convert its arrays.
        zero = np.zeros((), dtype)
        shapes = np.broadcast_to(zero, image.shape), np.broadcast_to(zero, kernel.shape)
        _core.conv2d_output(*shapes, options)
    return input_array(image, options), *parameters(kernel, bias, dtype)


def settings(
    stride: Pair,
    padding: Padding,
    dilation: Pair,
    groups: int,
    border: Border,
    algorithm: Algorithm,
    precision: Precision,
    tune: bool,
    threads: int | None,
    max_workspace: int | None,
) -> Settings:
    return (
        _options.pair("conv2d: stride", stride),
        _options.sides("conv2d: padding", padding),
        _options.pair("conv2d: dilation", dilation),
        _options.integer("conv2d: groups", groups),
        _options.name("conv2d: border", border),
        _options.name("conv2d: algorithm", algorithm),
        _options.name("conv2d: precision", precision),
        _options.switch("conv2d: tune", tune),
        _options.thread_count("conv2d", threads),
        _options.byte_count("conv2d: max_workspace", max_workspace),
    )


def produce(
    input: Any,
    out: Any,
    layout: tuple[list[int], bool],
    dtype: np.dtype[Any],
    compute: Callable[[Array], None],
) -> Any:
    """Have `compute` fill `out`, or a new array of `input`'s kind, and return that."""
    shape, channels_last = layout
    if out is not None:
        _arrays.fill(out, _arrays.as_output("conv2d: out", out, shape, dtype), compute)
        return out
    if channels_last:
        *batch, channels, height, width = shape
        result = _outputs.allocate("conv2d", [*batch, height, width, channels], dtype)
        result = result.transpose((0, 3, 1, 2) if batch else (2, 0, 1))
    else:
        result = _outputs.allocate("conv2d", shape, dtype)
    compute(result)
    return _arrays.like(input, result)


def _large_result(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    return _outputs.allocate("conv2d", shape, dtype)


def on_cpu(
    convolve: Callable[[Array, Array, Array | None, Array, _core.Conv2dOptions], None],
    input: Any,
    weight: Any,
    bias: Any,
    out: Any,
    options: _core.Conv2dOptions,
) -> Any:
    image, kernel, offsets = operands(input, weight, bias, options)
    layout = _core.conv2d_output(image, kernel, options)
    return produce(
        input, out, layout, kernel.dtype, lambda to: convolve(image, kernel, offsets, to, options)
    )


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    border: Border = "zeros",
    out: Any = None,
    algorithm: Algorithm = "auto",
    precision: Precision = "auto",
    tune: bool = False,
    threads: int | None = None,
    max_workspace: int | None = None,
) -> Any:
    """Cross-correlate `input` with `weight`, as ``torch.nn.functional.conv2d`` does.

    Args:
        input: (N, C, H, W), (C, H, W) or (H, W). A NumPy array, a PyTorch tensor or another DLPack
            array, with any strides. float32 and float64 are kept, integers wider than 16 bits
            become float64, and other real types float32.
        weight: (K, C / groups, kh, kw), or (kh, kw) for an (H, W) input.
        bias: (K,), or a number if K is 1.
        stride: A number, or (rows, columns).
        padding: A number, (rows, columns), ((top, bottom), (left, right)), "valid", "same" or
            "full".
        dilation: A number, or (rows, columns).
        groups: How many independent groups the channels form.
        border: What fills the padding, as ``numpy.pad`` names it.
        out: An array to fill and return. It may overlap the input, for the price of a copy.
        algorithm: "auto" lets a cost model choose; see `explain`.
        precision: "auto" keeps each output's error within 1e-4 (float64: 1e-10) of the sum of its
            terms' magnitudes, and whole numbers exact. "fast" skips the guard that sees to this.
            "high" sums float32 in float64 and rounds once, and holds float64 to 1e-12.
        tune: Choose the plan by the clock, and remember it in the file that `tuning_file` names.
        threads: Overrides `set_threads` for this call.
        max_workspace: Bytes of scratch memory, 1 GiB by default.

    Returns:
        The same kind of array as `input` on the same device, channels-last if that is.

    Raises:
        ValueError, TypeError, MemoryError: `out` is then untouched.
    """
    if type(input) is np.ndarray and out is threads is max_workspace is None and tune is False:
        plain = stride, padding, dilation, groups, border, algorithm, precision
        result = _core.conv2d_shortcut(
            input, weight, bias, plain, input.dtype, np.empty, _large_result
        )
        if result is not None:
            return result
    options = _core.Conv2dOptions(
        *settings(
            stride,
            padding,
            dilation,
            groups,
            border,
            algorithm,
            precision,
            tune,
            threads,
            max_workspace,
        )
    )
    if _cuda.holds(input):
        return _cuda.conv2d(input, weight, bias, out, options)
    return on_cpu(_core.conv2d, input, weight, bias, out, options)


def explain(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Pair = 1,
    padding: Padding = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    border: Border = "zeros",
    out: Any = None,
    algorithm: Algorithm = "auto",
    precision: Precision = "auto",
    tune: bool = False,
    threads: int | None = None,
    max_workspace: int | None = None,
) -> _core.Explanation:
    """Say how `conv2d` would compute this call, without computing it.

    The result has ``algorithm``, ``workspace_bytes``, ``threads``, ``tuned`` and ``candidates``,
    and prints as a table of the candidates and their costs. With `tune`, this tunes as `conv2d`
    would.
    """
    options = _core.Conv2dOptions(
        *settings(
            stride,
            padding,
            dilation,
            groups,
            border,
            algorithm,
            precision,
            tune,
            threads,
            max_workspace,
        )
    )
    # Nothing is computed, so a layer's own parameters are welcome.
    input, weight, bias = map(_arrays.detached, (input, weight, bias))
    if _cuda.holds(input):
        return _cuda.explain(input, weight, options)
    image, kernel, offsets = operands(input, weight, bias, options)
    if offsets is not None:
        _core.check_bias(offsets.shape, kernel.shape)
    if out is not None:
        shape, _ = _core.conv2d_output(image, kernel, options)
        out = _arrays.plain(
            _arrays.as_output("conv2d: out", out, shape, kernel.dtype), kernel.dtype
        )
    return _core.explain(image, kernel, out, options)
