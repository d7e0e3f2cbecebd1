"""Allocates results, and reuses the memory of large ones that have been dropped.

The system hands out a large array as fresh pages, and faulting those in takes longer than a small
kernel does. No values are ever reused: every element of a result is written.
"""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array

_LEAST_BYTES = 1 << 20  # The allocator recycles smaller arrays itself.
_MOST_BYTES = 128 << 20
_CACHE_LINE = 64

# A deque's ends are atomic, so threads and finalisers need no lock, which a fork could leave held.
_idle: deque[Array] = deque(maxlen=2)


class _Lease(np.ndarray[Any, Any]):
    """Lies under a result and all its views, and gives the memory back after the last of them."""

    block: Array | None = None  # Not in any view of the lease itself.
    give_back = _idle.append  # Globals may be gone when the interpreter exits.

    def __del__(self) -> None:
        if self.block is not None:
            self.give_back(self.block)


def _leased(block: Array, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    lease = block.view(_Lease)
    lease.block = block
    offset = -block.__array_interface__["data"][0] % _CACHE_LINE
    # Without the memoryview, NumPy would make the block itself the result's base.
    return np.frombuffer(lease.data, dtype, math.prod(shape), offset).reshape(shape)


def _block(size: int) -> Array:
    for _ in range(len(_idle)):
        try:
            block = _idle.pop()
        except IndexError:
            break
        if size <= block.size <= size + size // 4:
            return block
        _idle.appendleft(block)
    return np.empty(size, np.uint8)


def allocate(operation: str, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    # Also for tensors: NumPy asks for huge pages, which are much quicker to fault in.
    size = math.prod(shape) * dtype.itemsize
    try:
        if _LEAST_BYTES <= size <= _MOST_BYTES:
            return _leased(_block(size + _CACHE_LINE), shape, dtype)
        return np.empty(shape, dtype)
    except MemoryError:
        raise MemoryError(
            f"{operation}: cannot allocate an output of {dtype} {tuple(shape)}"
        ) from None
