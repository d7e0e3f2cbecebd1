"""Threads, and what the library runs on."""

from typing import TypedDict

from . import _core
from ._options import thread_count


class Info(TypedDict):
    version: str
    simd: str
    threads: int
    cuda: bool
    cuda_built: bool


def set_threads(n: int | None) -> None:
    """Set the threads that later calls use by default.

    ``None`` goes back to ``FALTUNG_THREADS``, else ``OMP_NUM_THREADS``, else the cores that this
    process may use. The thread count never changes a result.
    """
    _core.set_threads(thread_count("set_threads", n))


def info() -> Info:
    """Return the version, the instruction set, the default threads, and whether a GPU is usable."""
    return _core.info()
