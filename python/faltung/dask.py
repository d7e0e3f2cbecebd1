"""The convolutions and `rgb_to_gray` on Dask arrays, lazily."""

import math
import multiprocessing
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import dask.array as da
import numpy as np
from dask.base import tokenize

from . import _arrays, _conv, _convolve, _core, _gray, _machine, _options
from ._arrays import Array
from ._conv import Algorithm, Border, Precision
from ._dropin import halos
from ._options import Padding, PerAxis

__all__ = ["conv1d", "conv2d", "conv3d", "convolve", "rgb_to_gray"]


def _thread_share(threads: int | None, blocks: int) -> int:
    """Dask runs a task on each core already, so only cores that it cannot fill are ours."""
    if threads is not None:
        return threads
    synchronous = (
        threading.current_thread() is threading.main_thread()
        and multiprocessing.parent_process() is None
    )
    return max(1, _machine.info()["threads"] // (1 if synchronous else blocks))


def _lazy(label: str, value: Any) -> Any:
    if not isinstance(value, da.Array):
        _arrays.check_unmasked(label, value)
        value = da.asarray(value)
    _arrays.check_unmasked(label, da.utils.meta_from_array(value))
    if np.isnan(value.size):
        raise ValueError(f"{label} has unknown chunk sizes; call its compute_chunk_sizes() first")
    return value


def _real(label: str, value: Any) -> Any:
    array = _lazy(label, value)
    _conv.real_array(label, np.empty(0, array.dtype))
    return array


def _parameter(label: str, value: Any) -> Any:
    if isinstance(value, da.Array):
        return _real(label, value)
    array = _conv.real_array(label, value)
    return _real(label, _arrays.plain(array, np.dtype("f4")) if array.dtype.names else array.copy())


def _whole_groups(chunks: Sequence[int], groups: int) -> list[int]:
    """How many groups each block of channels has, keeping near the given chunks."""
    edges = np.cumsum([0, *chunks])
    return [int(count) for count in np.diff(np.unique(edges * groups // edges[-1]))]


def _conv_block(
    rank: int, options: dict[str, Any], threads: int | None, blocks: int, *arrays: Any
) -> Any:
    return _conv.conv(rank, *arrays, threads=_thread_share(threads, blocks), **options)


def _lazy_conv(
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
    algorithm: Algorithm = "auto",
    precision: Precision = "auto",
    tune: bool = False,
    threads: int | None = None,
    max_workspace: int | None = None,
) -> Any:
    name = f"conv{rank}d"
    image, kernel = _real(f"{name}: input", input), _parameter(f"{name}: weight", weight)
    geometry = stride, padding, dilation, groups, border
    settings = _conv.settings(rank, *geometry, algorithm, precision, tune, threads, max_workspace)
    steps, _, dilations, groups, *_ = settings
    checked = _core.Conv2dOptions(*settings)
    dtype = _conv.result_type(np.empty(0, image.dtype))
    zeros = [np.broadcast_to(np.zeros((), dtype), each.shape) for each in (image, kernel)]
    shape, _ = _core.conv_output(zeros[0], zeros[1], checked)
    if bias is not None:
        bias = _parameter(f"{name}: bias", bias)
        bias = bias[None] if bias.ndim == 0 else bias
        _core.check_bias(bias.shape, kernel.shape, checked)
    if 0 in shape:
        return da.zeros(shape, dtype=dtype)

    added = rank + 2 - image.ndim
    image, kernel = image[(None,) * added], kernel[(None,) * (rank + 2 - kernel.ndim)]
    counts = _whole_groups(image.chunks[1], groups)
    image = image.rechunk({1: tuple(count * kernel.shape[1] for count in counts)})
    channels = tuple(count * kernel.shape[0] // groups for count in counts)
    kernel = kernel.rechunk((channels, *[-1] * (rank + 1)))
    bias = None if bias is None else bias.rechunk((channels,))
    axes = {
        2 + i: _core.Axis(image.shape[2 + i], kernel.shape[2 + i], checked, i) for i in range(rank)
    }
    layout = halos.lay_out(
        image, {at: halos.stretches(image.chunks[at], axis, border) for at, axis in axes.items()}
    )
    layout[1] = [
        replace(each, outputs=count) for each, count in zip(layout[1], channels, strict=True)
    ]
    options = {
        "stride": steps,
        "dilation": dilations,
        "algorithm": algorithm,
        "precision": precision,
        "tune": tune,
        "max_workspace": max_workspace,
    }
    blocks = math.prod(map(len, layout))

    def task_for(index: tuple[int, ...]) -> tuple[Any, ...]:
        own = {**options, "groups": counts[index[1]]}
        offsets = None if bias is None else (bias.name, index[1])
        taps = kernel.name, index[1], *[0] * (rank + 1)
        return partial(_conv_block, rank, own, threads, blocks), taps, offsets

    sources = [each for each in (image, kernel, bias) if each is not None]
    name += "-" + tokenize(image, kernel, bias, settings)
    return halos.graph(name, sources, layout, (0, dtype), np.empty(0, dtype), task_for)[
        (0,) * added
    ]


_LAZILY = """As `faltung.conv{}d`, but the result is a Dask array, and nothing is computed yet.

`input` is a Dask array, or anything that ``dask.array.asarray`` takes, such as a Zarr array.
The result's chunks follow the input's. `threads` and `max_workspace` are for each task.
"""
conv1d = _conv.of_rank(1, _lazy_conv, _LAZILY.format(1))
conv2d = _conv.of_rank(2, _lazy_conv, _LAZILY.format(2))
conv3d = _conv.of_rank(3, _lazy_conv, _LAZILY.format(3))


def _convolve_block(
    options: dict[str, Any],
    is_masked: bool,
    threads: int | None,
    blocks: int,
    padded: Array,
    *taps: Array,
) -> Any:
    kernel = taps if len(taps) > 1 else taps[0]
    block = np.ma.MaskedArray(padded) if is_masked else padded
    return _convolve.convolve(block, kernel, threads=_thread_share(threads, blocks), **options)


def _nans_for_mask(block: Any, hidden: Any, dtype: np.dtype[Any]) -> Array:
    return np.where(np.ma.getmask(block) | hidden, dtype.type(np.nan), np.ma.getdata(block))


def _with_nans(input: Any, mask: Any) -> tuple[Any, bool]:
    """The input with NaN where it is masked, and whether it was a masked array."""
    lazy = da.from_array(input) if isinstance(input, np.ma.MaskedArray) else input
    is_masked = isinstance(lazy, da.Array) and np.ma.isMaskedArray(da.utils.meta_from_array(lazy))
    image = _real(
        "convolve: input", da.ma.getdata(lazy).map_blocks(np.asarray) if is_masked else lazy
    )
    if mask is None and not is_masked:
        return image, False
    hidden = _convolve.mask_for(
        _lazy("convolve: mask", False if mask is None else mask), image.shape
    )
    dtype = _conv.result_type(np.empty(0, image.dtype))
    arguments = lazy if is_masked else image, hidden.rechunk(image.chunks), dtype
    return da.map_blocks(
        _nans_for_mask, *arguments, meta=np.empty([0] * image.ndim, dtype)
    ), is_masked


def convolve(
    input: Any,
    kernel: Any,
    *,
    axes: int | Sequence[int] | None = None,
    mode: _convolve.Mode = "same",
    border: Border | Literal["constant"] = "reflect",
    fill: float = 0,
    flip: bool = True,
    missing: _convolve.Missing = "spread",
    mask: Any = None,
    dtype: Any = None,
    precision: Precision = "auto",
    threads: int | None = None,
    max_workspace: int | None = None,
) -> Any:
    """As `faltung.convolve`, but the result is a Dask array, and nothing is computed yet."""
    image, is_masked = _with_nans(input, mask)
    given = kernel if isinstance(kernel, da.Array) else _convolve.kernel_of(kernel)
    taps = [
        _parameter("convolve: kernel", each).rechunk(-1)
        for each in (given if type(given) is tuple else [given])
    ]
    sizes = [size for each in taps for size in each.shape]
    options: dict[str, Any] = {
        "axes": axes,
        "flip": flip,
        "missing": missing,
        "precision": precision,
        "max_workspace": max_workspace,
    }
    # One pixel shows now what is wrong with the arguments.
    pixel, tap = np.zeros([1] * image.ndim, image.dtype), np.ones([min(1, size) for size in sizes])
    edges: dict[str, Any] = {"mode": mode, "border": border, "fill": fill}
    sample = _convolve.convolve(pixel, tap, dtype=dtype, threads=threads, **options, **edges)
    if missing == "ignore" and not isinstance(given, da.Array):
        _convolve.convolve(pixel, given, **options)
    named = np.arange(-len(sizes), 0) if axes is None else np.atleast_1d(axes)
    if len(named) != len(sizes):
        raise ValueError(
            f"convolve: axes must name one axis for each of the kernel's {tuple(sizes)}"
        )
    lengths = dict(zip((named % image.ndim).tolist(), sizes, strict=True))
    shape = _core.convolve_shape(image.shape, sizes, list(lengths), mode)
    if 0 in shape:
        return da.zeros(shape, dtype=sample.dtype)

    def along(axis: int) -> list[halos.Stretch]:
        size = lengths[axis]
        before = {"same": (size - bool(flip)) // 2, "valid": 0, "full": size - 1}[mode]
        after = shape[axis] + size - 1 - image.shape[axis] - before
        line = _conv.settings(
            1, 1, [(before, after)], 1, 1, "zeros", "auto", "auto", False, None, None
        )
        geometry = _core.Axis(image.shape[axis], size, _core.Conv2dOptions(*line), 0)
        return halos.stretches(
            image.chunks[axis], geometry, "zeros" if border == "constant" else border
        )

    layout = halos.lay_out(image, {axis: along(axis) for axis in lengths})
    options |= {"mode": "valid", "dtype": sample.dtype}
    compute = partial(_convolve_block, options, is_masked, threads, math.prod(map(len, layout)))
    task = compute, *((each.name, *[0] * each.ndim) for each in taps)
    held = np.result_type(image.dtype, np.float64) if fill != 0 else image.dtype
    name = "convolve-" + tokenize(image, taps, options, edges, threads, is_masked)
    like = np.ma.MaskedArray(sample) if is_masked else sample
    return halos.graph(name, [image, *taps], layout, (fill, held), like, lambda _: task)


def _gray_block(options: dict[str, Any], threads: int | None, blocks: int, block: Any) -> Any:
    return _gray.rgb_to_gray(block, threads=_thread_share(threads, blocks), **options)


def rgb_to_gray(
    image: Any,
    *,
    weights: str | Sequence[float] = "bt601",
    order: Literal["rgb", "bgr"] = "rgb",
    channel_axis: int = -1,
    threads: int | None = None,
) -> Any:
    """As `faltung.rgb_to_gray`, but the result is a Dask array, and nothing is computed yet."""
    pixels = _lazy("rgb_to_gray: image", image)
    axis = _options.integer("rgb_to_gray: channel_axis", channel_axis)
    options: dict[str, Any] = {"weights": weights, "order": order, "channel_axis": axis}
    # One pixel shows now what is wrong with the arguments.
    shape = [size if axis in (i, i - pixels.ndim) else 1 for i, size in enumerate(pixels.shape)]
    sample = _gray.rgb_to_gray(np.zeros(shape, pixels.dtype), threads=threads, **options)
    pixels = pixels.rechunk({axis: -1})
    return pixels.map_blocks(
        partial(_gray_block, options, threads, pixels.npartitions),
        drop_axis=axis % pixels.ndim,
        meta=np.empty((0,) * sample.ndim, sample.dtype),
        token="rgb_to_gray",
    )
