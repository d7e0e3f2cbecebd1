"""Allocates results, and reuses the memory of large ones that have been dropped.

The system hands out a large array as fresh pages, and faulting those in takes longer than a small
kernel does. No values are ever reused: every element of a result is written.
"""

import contextlib
import math
import mmap
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ._arrays import Array

LEAST_BYTES = 1 << 20  # The allocator recycles smaller arrays itself.
_MOST_SMALL_BYTES = 16 << 20
_MOST_HELD_BYTES = 128 << 20
# Of a larger one only the last is kept, and the system may take its pages back when it needs them.
_MOST_BYTES = 1 << 30 if hasattr(mmap, "MADV_FREE") else _MOST_HELD_BYTES
_CACHE_LINE = 64
_Block = TypeVar("_Block", Array, mmap.mmap)

# A deque's ends are atomic, so threads and finalisers need no lock, which a fork could leave held.
_idle_small: deque[Array] = deque(maxlen=4)  # A training step drops three results at once.
_idle: deque[Array] = deque(maxlen=2)
_idle_map: deque[mmap.mmap] = deque(maxlen=1)


class _Lease(np.ndarray[Any, Any]):
    """Lies under a result and all its views, and gives the memory back after the last of them."""

    give_back: Callable[[], None] | None = None  # Not in any view of the lease itself.

    def __del__(self) -> None:
        if self.give_back is not None:
            self.give_back()


def _leased(
    block: Array, give_back: Callable[[], None], shape: Sequence[int], dtype: np.dtype[Any]
) -> Array:
    """`give_back` must use no globals, which may be gone when the interpreter exits."""
    lease = block.view(_Lease)
    lease.give_back = give_back
    offset = -block.__array_interface__["data"][0] % _CACHE_LINE
    # Without the memoryview, NumPy would make the block itself the result's base.
    return np.frombuffer(lease.data, dtype, math.prod(shape), offset).reshape(shape)


def _recycled(idle: deque[_Block], size: int) -> _Block | None:
    for _ in range(len(idle)):
        try:
            block = idle.pop()
        except IndexError:
            break
        if size <= len(block) <= size + size // 4:
            return block
        idle.appendleft(block)
    return None


def _from_heap(size: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    idle = _idle_small if size <= _MOST_SMALL_BYTES else _idle
    if (block := _recycled(idle, size)) is None:
        block = np.empty(size, np.uint8)
    return _leased(block, partial(idle.append, block), shape, dtype)


def _from_map(size: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    if (pages := _recycled(_idle_map, size)) is None:
        _idle_map.clear()
        pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        with contextlib.suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    advice, keep, suppress = mmap.MADV_FREE, _idle_map.append, contextlib.suppress

    def give_back() -> None:
        with suppress(OSError):
            pages.madvise(advice)
            keep(pages)

    return _leased(np.frombuffer(pages, np.uint8), give_back, shape, dtype)


def allocate(operation: str, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    # Also for tensors: NumPy asks for huge pages, which are much quicker to fault in.
    size = math.prod(shape) * dtype.itemsize
    try:
        if LEAST_BYTES <= size <= _MOST_HELD_BYTES:
            return _from_heap(size + _CACHE_LINE, shape, dtype)
        if _MOST_HELD_BYTES < size <= _MOST_BYTES:
            return _from_map(size, shape, dtype)
        return np.empty(shape, dtype)
    except (MemoryError, OSError):
        raise MemoryError(
            f"{operation}: cannot allocate an output of {dtype} {tuple(shape)}"
        ) from None
