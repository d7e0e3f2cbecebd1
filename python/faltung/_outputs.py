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


class _Lease:
    """The base of a result and of all its views. It gives the memory back after the last of them."""

    __slots__ = ("__array_interface__", "_block", "_give_back")

    def __init__(self, block: Array, shape: Sequence[int], dtype: np.dtype[Any]) -> None:
        self._block = block
        self._give_back = _idle.append  # Globals may be gone when the interpreter exits.
        start = block.__array_interface__["data"][0]
        self.__array_interface__ = {
            "version": 3,
            "shape": tuple(shape),
            "typestr": dtype.str,
            "data": (start + -start % _CACHE_LINE, False),
        }

    def __del__(self) -> None:
        self._give_back(self._block)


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
            return np.asarray(_Lease(_block(size + _CACHE_LINE), shape, dtype))
        return np.empty(shape, dtype)
    except MemoryError:
        raise MemoryError(
            f"{operation}: cannot allocate an output of {dtype} {tuple(shape)}"
        ) from None
