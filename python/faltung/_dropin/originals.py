"""Hands the original libraries what faltung does not serve."""

import importlib
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array

# Where each function is defined, for programs that have put ours in its public place.
_HOMES = {"signal": "_signaltools", "ndimage": "_filters"}


def is_ordinary(*arrays: Array) -> bool:
    """Whether these hold something, and in types that float64 or complex128 can stand for.

    Complex numbers take an axis of their own.
    """
    return all(
        array.size > 0
        and 0 < array.ndim < _core.MAX_RANK
        and np.can_cast(array.dtype, np.complex128)
        for array in arrays
    )


def borrowed(ours: str, original: str, name: str) -> Any:
    """The original's other names, so that a stand-in can replace the whole module."""
    missing = f"module {ours!r} has no attribute {name!r}"
    if name.startswith("_"):
        raise AttributeError(missing)
    try:
        return getattr(importlib.import_module(original), name)
    except ImportError:
        raise AttributeError(f"{missing}, and {original} cannot be imported") from None


def call_scipy(module: str, name: str, *arguments: Any, **options: Any) -> Any:
    try:
        function = getattr(importlib.import_module(f"scipy.{module}"), name)
    except ImportError:
        raise ImportError(
            f"faltung.{module}.{name} needs SciPy for this call: by itself it serves non-empty "
            "arrays of up to double precision, along at most two axes"
        ) from None
    if function.__module__.startswith("faltung"):
        function = getattr(importlib.import_module(f"scipy.{module}.{_HOMES[module]}"), name)
    return function(*arguments, **options)
