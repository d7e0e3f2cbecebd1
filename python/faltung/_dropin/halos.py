"""Dask graphs whose tasks each join a chunk with its halos, and make a plain call on that."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from .. import _arrays, _conv, _core
from .._arrays import Array
from .._conv import Border


@dataclass(frozen=True)
class _Piece:
    """What one chunk gives to a block's padded input, along one axis."""

    chunk: int
    source: slice
    order: Array | None  # Indices into `source`, where a border repeats or mirrors it.
    target: slice


@dataclass(frozen=True)
class Stretch:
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


def stretches(chunks: Sequence[int], axis: _core.Axis, border: Border) -> list[Stretch]:
    """An output belongs with the chunk under its window's middle."""
    edges = np.cumsum([0, *chunks])
    indices, pad = np.arange(edges[-1]), (axis.pad_before, axis.pad_after)
    if border == "zeros":
        sources = np.pad(indices, pad, constant_values=-1)
    else:
        sources = np.pad(indices, pad, border)
    firsts = -((axis.position(0, 0) + axis.span(1) // 2 - edges[1:-1]) // axis.stride)
    cuts = sorted({0, *firsts.clip(0, axis.outputs).tolist(), axis.outputs})
    blocks = []
    for first, end in itertools.pairwise(cuts):
        window = sources[first * axis.stride :][: axis.span(end - first)]
        blocks.append(Stretch(end - first, len(window), _pieces(window, edges)))
    return blocks


def _cut(window: tuple[slice, ...], chunk: Any) -> Array:
    """A copy, so that only a halo travels between workers, and its chunk can be dropped."""
    return _conv.real_array("input", chunk)[window].copy()


@dataclass(frozen=True)
class _Block:
    """Calls `compute` with the padded input, which the last arguments are the parts of."""

    compute: Callable[..., Any]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fill: float
    pieces: list[list[_Piece]]  # For each axis.

    def __call__(self, *arguments: Any) -> Any:
        places = list(itertools.product(*self.pieces))
        first = len(arguments) - len(places)
        padded = np.full(self.shape, self.fill, self.dtype)
        for place, given in zip(places, arguments[first:], strict=True):
            part = _conv.real_array("input", given)
            part = _arrays.plain(part, self.dtype) if part.dtype == _arrays.BFLOAT16 else part
            for axis, piece in enumerate(place):
                part = part if piece.order is None else part.take(piece.order, axis)
            padded[tuple(piece.target for piece in place)] = part
        return self.compute(padded, *arguments[:first])


def lay_out(image: Any, convolved: Mapping[int, list[Stretch]]) -> list[list[Stretch]]:
    """The blocks along every axis. Those that are not convolved keep their chunks."""

    def whole(chunk: int, size: int) -> Stretch:
        return Stretch(size, size, [_Piece(chunk, slice(0, size), None, slice(0, size))])

    return [
        convolved[axis] if axis in convolved else list(itertools.starmap(whole, enumerate(sizes)))
        for axis, sizes in enumerate(image.chunks)
    ]


def graph(
    name: str,
    sources: Sequence[Any],
    layout: list[list[Stretch]],
    padding: tuple[float, np.dtype[Any]],
    like: Array,
    task_for: Callable[[tuple[int, ...]], tuple[Any, ...]],
) -> Any:
    """The first of `sources` is the input, whose blocks are padded with that value, in that type.

    Results are of the kind and type of `like`.
    `task_for` gives each block's function, and the keys of its arguments after the padded input.
    """
    image = sources[0]
    tasks: dict[Any, Any] = {}
    for index in np.ndindex(tuple(map(len, layout))):
        block = [blocks[at] for blocks, at in zip(layout, index, strict=True)]
        parts: list[Any] = []
        for place in itertools.product(*(stretch.pieces for stretch in block)):
            key: Any = image.name, *(piece.chunk for piece in place)
            window = tuple(piece.source for piece in place)
            if window != tuple(
                slice(0, sizes[at]) for sizes, at in zip(image.chunks, key[1:], strict=True)
            ):
                halo = f"halo-{name}", *index, len(parts)
                tasks[halo] = partial(_cut, window), key
                key = halo
            parts.append(key)
        compute, *keys = task_for(index)
        shape, pieces = tuple(s.inputs for s in block), [s.pieces for s in block]
        tasks[(name, *index)] = (
            _Block(compute, shape, padding[1], padding[0], pieces),
            *keys,
            *parts,
        )
    chunks = tuple(tuple(stretch.outputs for stretch in blocks) for blocks in layout)
    layers = HighLevelGraph.from_collections(name, tasks, dependencies=sources)
    return da.Array(layers, name, chunks, meta=da.utils.meta_from_array(like, len(layout)))
