"""`conv2d` and `rgb_to_gray` on Dask arrays, lazily."""

import itertools
import multiprocessing
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from . import _arrays, _conv, _core, _gray, _machine, _options
from ._arrays import Array
from ._conv import Algorithm, Border, Precision
from ._options import Padding, Pair

__all__ = ["conv2d", "rgb_to_gray"]


@dataclass(frozen=True)
class _Piece:
    """What one chunk gives to a block's padded input, along one axis."""

    chunk: int
    source: slice
    order: Array | None  # Indices into `source`, where a border repeats or mirrors it.
    target: slice


@dataclass(frozen=True)
class _Stretch:
    """One block, along one axis."""

    outputs: int
    inputs: int
    pieces: list[_Piece]


def _pieces(sources: Array, edges: Array) -> list[_Piece]:
    """`sources` has the input index at each position, or -1 for a zero."""
    chunks = np.searchsorted(edges, sources, "right") - 1
    cuts = [0, *(np.flatnonzero(np.diff(chunks)) + 1).tolist(), len(sources)]
    pieces = []
    for start, end in itertools.pairwise(cuts):
        if (chunk := int(chunks[start])) >= 0:
            local = sources[start:end] - edges[chunk]
            source = slice(int(local.min()), int(local.max()) + 1)
            order = None if (np.diff(local) == 1).all() else local - source.start
            pieces.append(_Piece(chunk, source, order, slice(start, end)))
    return pieces


def _stretches(chunks: Sequence[int], axis: _core.Axis, border: Border) -> list[_Stretch]:
    """An output belongs with the chunk under its window's middle."""
    edges = np.cumsum([0, *chunks])
    indices, pad = np.arange(edges[-1]), (axis.pad_before, axis.pad_after)
    if border == "zeros":
        sources = np.pad(indices, pad, constant_values=-1)
    else:
        sources = np.pad(indices, pad, border)
    firsts = -((axis.position(0, 0) + axis.span(1) // 2 - edges[1:-1]) // axis.stride)
    cuts = sorted({0, *firsts.clip(0, axis.outputs).tolist(), axis.outputs})
    stretches = []
    for first, end in itertools.pairwise(cuts):
        window = sources[first * axis.stride :][: axis.span(end - first)]
        stretches.append(_Stretch(end - first, len(window), _pieces(window, edges)))
    return stretches


def _thread_share(threads: int | None, blocks: int) -> int:
    """Dask runs a task on each core already, so only cores that it cannot fill are ours."""
    if threads is not None:
        return threads
    synchronous = (
        threading.current_thread() is threading.main_thread()
        and multiprocessing.parent_process() is None
    )
    return max(1, _machine.info()["threads"] // (1 if synchronous else blocks))


def _cut(rows: slice, columns: slice, chunk: Any) -> Array:
    """A copy, so that only a halo travels between workers, and its chunk can be dropped."""
    return _conv.real_array("conv2d: input", chunk)[..., rows, columns].copy()


@dataclass(frozen=True)
class _Block:
    """Computes one block from the weight, the bias, and a part for each pair of pieces."""

    shape: tuple[int, ...]  # Of its padded input.
    dtype: np.dtype[Any]
    rows: list[_Piece]
    columns: list[_Piece]
    options: dict[str, Any]
    threads: int | None
    blocks: int

    def __call__(self, weight: Array, bias: Array | None, *parts: Any) -> Any:
        padded = np.zeros(self.shape, self.dtype)
        pairs = itertools.product(self.rows, self.columns)
        for (row, column), given in zip(pairs, parts, strict=True):
            part = _conv.real_array("conv2d: input", given)
            part = _arrays.plain(part, self.dtype) if part.dtype == _arrays.BFLOAT16 else part
            part = part if row.order is None else part.take(row.order, -2)
            part = part if column.order is None else part.take(column.order, -1)
            padded[..., row.target, column.target] = part
        threads = _thread_share(self.threads, self.blocks)
        return _conv.conv2d(padded, weight, bias, threads=threads, **self.options)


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
    algorithm: Algorithm = "auto",
    precision: Precision = "auto",
    tune: bool = False,
    threads: int | None = None,
    max_workspace: int | None = None,
) -> Any:
    """As `faltung.conv2d`, but the result is a Dask array, and nothing is computed yet.

    `input` is a Dask array, or anything that ``dask.array.asarray`` takes, such as a Zarr array.
    The result's chunks follow the input's. `threads` and `max_workspace` are for each task.
    """
    image, kernel = _real("conv2d: input", input), _parameter("conv2d: weight", weight)
    settings = _conv.settings(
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
    steps, _, dilations, groups, *_ = settings
    checked = _core.Conv2dOptions(*settings)
    dtype = _conv.result_type(np.empty(0, image.dtype))
    zeros = [np.broadcast_to(np.zeros((), dtype), each.shape) for each in (image, kernel)]
    shape, _ = _core.conv2d_output(zeros[0], zeros[1], checked)
    outputs = kernel.shape[0] if kernel.ndim == 4 else 1
    if bias is not None:
        bias = _parameter("conv2d: bias", bias)
        bias = bias[None] if bias.ndim == 0 else bias
        _core.check_bias(bias.shape, kernel.shape)
    if 0 in shape:
        return da.zeros(shape, dtype=dtype)

    added = (None,) * (4 - image.ndim)
    image, kernel = image[added], kernel[(None,) * (4 - kernel.ndim)]
    counts = _whole_groups(image.chunks[1], groups)
    image = image.rechunk({1: tuple(count * kernel.shape[1] for count in counts)})
    channels = tuple(count * outputs // groups for count in counts)
    kernel = kernel.rechunk((channels, -1, -1, -1))
    bias = None if bias is None else bias.rechunk((channels,))
    axes = (_core.Axis(image.shape[2 + i], kernel.shape[2 + i], checked, i) for i in range(2))
    rows, columns = map(_stretches, image.chunks[2:], axes, [border] * 2)

    token = tokenize(image, kernel, bias, settings)
    name = f"conv2d-{token}"
    options = {
        "stride": steps,
        "dilation": dilations,
        "algorithm": algorithm,
        "precision": precision,
        "tune": tune,
        "max_workspace": max_workspace,
    }
    grid = image.numblocks[0], len(counts), len(rows), len(columns)
    tasks: dict[Any, Any] = {}
    for n, c, i, j in np.ndindex(grid):
        parts: list[Any] = []
        for row, column in itertools.product(rows[i].pieces, columns[j].pieces):
            key: Any = image.name, n, c, row.chunk, column.chunk
            whole = slice(0, image.chunks[2][row.chunk]), slice(0, image.chunks[3][column.chunk])
            if (row.source, column.source) != whole:
                halo = f"halo-{token}", n, c, i, j, len(parts)
                tasks[halo] = partial(_cut, row.source, column.source), key
                key = halo
            parts.append(key)
        block = _Block(
            (image.chunks[0][n], image.chunks[1][c], rows[i].inputs, columns[j].inputs),
            dtype,
            rows[i].pieces,
            columns[j].pieces,
            {**options, "groups": counts[c]},
            threads,
            int(np.prod(grid)),
        )
        offsets = None if bias is None else (bias.name, c)
        tasks[name, n, c, i, j] = block, (kernel.name, c, 0, 0, 0), offsets, *parts
    sources = [each for each in (image, kernel, bias) if each is not None]
    chunks = (
        image.chunks[0],
        channels,
        *(tuple(s.outputs for s in each) for each in (rows, columns)),
    )
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
    return da.Array(graph, name, chunks, meta=np.empty((0,) * 4, dtype))[(0,) * len(added)]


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
