"""Convolution."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, Concatenate, Literal, ParamSpec, TypeAlias

import numpy as np

from . import _arrays, _core, _cuda, _options, _outputs
from ._arrays import Array
from ._options import Padding, PerAxis

Border: TypeAlias = Literal["zeros", "edge", "symmetric", "reflect", "wrap"]
Algorithm: TypeAlias = Literal["auto", "direct", "fft", "winograd", "separable"]
Precision: TypeAlias = Literal["auto", "fast", "high"]

_Arguments = ParamSpec("_Arguments")

_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)


# What _core.Conv2dOptions takes, as plain values that can be pickled.
Settings: TypeAlias = tuple[
    tuple[int, ...],
    tuple[int, ...] | str,
    tuple[int, ...],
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


def parameters(
    name: str, weight: Any, bias: Any, dtype: np.dtype[Any]
) -> tuple[Array, Array | None]:
    kernel = _arrays.plain(real_array(f"{name}: weight", weight), dtype)
    if bias is None:
        return kernel, None
    return kernel, np.atleast_1d(_arrays.plain(real_array(f"{name}: bias", bias), dtype))


def operands(
    input: Any, weight: Any, bias: Any, options: _core.Conv2dOptions
) -> tuple[Array, Array, Array | None]:
    name = options.name
    image, kernel = real_array(f"{name}: input", input), real_array(f"{name}: weight", weight)
    dtype = result_type(image)
    if not (image.dtype == kernel.dtype == dtype and _arrays.is_plain(image)):
        # A call that will be refused should not first convert its arrays.
        zero = np.zeros((), dtype)
        shapes = np.broadcast_to(zero, image.shape), np.broadcast_to(zero, kernel.shape)
        _core.conv_output(*shapes, options)
    return input_array(image, options), *parameters(name, kernel, bias, dtype)


def rank_for(name: str, rank: Any, weight: Any, bias: Any, per_axis: Sequence[Any]) -> int:
    """0 where a weight of three axes may be a signal's or a volume's, and the input must decide."""
    if rank is not None:
        if (number := _options.integer(f"{name}: rank", rank)) not in (1, 2, 3):
            raise ValueError(f"{name}: rank must be 1, 2 or 3, not {number}")
        return number
    shape = (weight if hasattr(weight, "ndim") else real_array(f"{name}: weight", weight)).shape
    if len(shape) != 3:
        return _core.rank_of(shape[: _core.MAX_RANK])
    lengths = {len(each) for each in per_axis if isinstance(each, (tuple, list)) or np.ndim(each)}
    if 3 in lengths or (bias is not None and math.prod(np.shape(bias)) == 1 < shape[0]):
        return 3
    return 1 if lengths else 0


def options_for(rank: int, plain: Settings) -> _core.Conv2dOptions:
    options = _core.Conv2dOptions(*plain)
    if rank == 0:
        options.leave_rank_to_shapes()
    return options


def of_rank(
    rank: int, function: Callable[Concatenate[int, _Arguments], Any], description: str
) -> Callable[_Arguments, Any]:
    """Make ``conv1d``, ``conv2d`` or ``conv3d`` of a function that takes the rank first."""

    @functools.wraps(function)
    def ranked(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> Any:
        return function(rank, *arguments, **options)

    signature = inspect.signature(function)
    vars(ranked)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values()][1:]
    )
    ranked.__name__, ranked.__doc__ = f"conv{rank}d", description
    ranked.__qualname__ = function.__qualname__.removesuffix(function.__name__) + ranked.__name__
    return ranked


def settings(
    rank: int,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: int,
    border: Border,
    algorithm: Algorithm,
    precision: Precision,
    tune: bool,
    threads: int | None,
    max_workspace: int | None,
) -> Settings:
    name = f"conv{rank}d"
    return (
        _options.per_axis(f"{name}: stride", stride, rank),
        _options.sides(f"{name}: padding", padding, rank),
        _options.per_axis(f"{name}: dilation", dilation, rank),
        _options.integer(f"{name}: groups", groups),
        _options.name(f"{name}: border", border),
        _options.name(f"{name}: algorithm", algorithm),
        _options.name(f"{name}: precision", precision),
        _options.switch(f"{name}: tune", tune),
        _options.thread_count(name, threads),
        _options.byte_count(f"{name}: max_workspace", max_workspace),
    )


def produce(
    input: Any,
    out: Any,
    layout: tuple[list[int], bool],
    dtype: np.dtype[Any],
    options: _core.Conv2dOptions,
    compute: Callable[[Array], None],
) -> Any:
    """Have `compute` fill `out`, or a new array of `input`'s kind, and return that."""
    shape, channels_last = layout
    if out is not None:
        _arrays.fill(out, _arrays.as_output(f"{options.name}: out", out, shape, dtype), compute)
        return out
    if channels_last:
        channel = -1 - options.rank
        stored = [*shape[:channel], *shape[channel + 1 :], shape[channel]]
        result = np.moveaxis(_outputs.allocate(options.name, stored, dtype), -1, channel)
    else:
        result = _outputs.allocate(options.name, shape, dtype)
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
    layout = _core.conv_output(image, kernel, options)
    return produce(
        input,
        out,
        layout,
        kernel.dtype,
        options,
        lambda to: convolve(image, kernel, offsets, to, options),
    )


def conv(
    rank: int,
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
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
    geometry = stride, padding, dilation, groups, border
    choices = algorithm, precision, tune, threads, max_workspace
    options = _core.Conv2dOptions(*settings(rank, *geometry, *choices))
    if _cuda.holds(input):
        return _cuda.conv(input, weight, bias, out, options)
    return on_cpu(_core.conv, input, weight, bias, out, options)


conv1d = of_rank(
    1,
    conv,
    """As `conv2d`, for signals.

    `input` is (N, C, L) or (C, L), and `weight` (K, C / groups, k); or they are (L,) and (k,).
    `padding` may be ((left, right),).
    """,
)
conv3d = of_rank(
    3,
    conv,
    """As `conv2d`, for volumes.

    `input` is (N, C, D, H, W) or (C, D, H, W), and `weight` (K, C / groups, kd, kh, kw); or they
    are (D, H, W) and (kd, kh, kw). Options take one value, or one for each of the three axes.
    """,
)


def conv2d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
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
    return conv(
        2,
        input,
        weight,
        bias,
        stride,
        padding,
        dilation,
        groups,
        border=border,
        out=out,
        algorithm=algorithm,
        precision=precision,
        tune=tune,
        threads=threads,
        max_workspace=max_workspace,
    )


def explain(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    border: Border = "zeros",
    out: Any = None,
    algorithm: Algorithm = "auto",
    precision: Precision = "auto",
    tune: bool = False,
    threads: int | None = None,
    max_workspace: int | None = None,
    rank: int | None = None,
) -> _core.Explanation:
    """Say how `conv1d`, `conv2d` or `conv3d` would compute this call, without computing it.

    The shapes say which, unless `rank` does. Arrays of three axes are `conv1d`'s, unless only a
    volume and its kernel fit them.

    The result has ``algorithm``, ``workspace_bytes``, ``threads``, ``tuned`` and ``candidates``,
    and prints as a table of the candidates and their costs. With `tune`, this tunes as the call
    would.
    """
    geometry = stride, padding, dilation, groups, border
    choices = algorithm, precision, tune, threads, max_workspace
    rank = rank_for("explain", rank, weight, bias, geometry[:3])
    options = options_for(rank, settings(max(1, rank), *geometry, *choices))
    # Nothing is computed, so a layer's own parameters are welcome.
    input, weight, bias = map(_arrays.detached, (input, weight, bias))
    if _cuda.holds(input):
        return _cuda.explain(input, weight, options)
    image, kernel, offsets = operands(input, weight, bias, options)
    if offsets is not None:
        _core.check_bias(offsets.shape, kernel.shape, options)
    if out is not None:
        shape, _ = _core.conv_output(image, kernel, options)
        out = _arrays.plain(
            _arrays.as_output(f"{options.name}: out", out, shape, kernel.dtype), kernel.dtype
        )
    return _core.explain(image, kernel, out, options)
