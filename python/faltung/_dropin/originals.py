"""Hands the original libraries what faltung does not serve."""

import functools
import importlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

from .. import _core
from .._arrays import Array

# Where each function is defined, for programs that have put ours in its public place.
_HOMES = {
    "astropy.convolution": "convolve",
    "scipy.ndimage": "_filters",
    "scipy.signal": "_signaltools",
    "skimage.feature": "template",
    "skimage.restoration": "deconvolution",
}
_TITLES = {"astropy": "Astropy", "cv2": "OpenCV", "scipy": "SciPy", "skimage": "scikit-image"}
_Function = TypeVar("_Function", bound=Callable[..., Any])


@functools.lru_cache
def fits(dtype: np.dtype[Any], wider: type) -> bool:
    return bool(np.can_cast(dtype, wider))


def is_ordinary(*arrays: Array) -> bool:
    """Whether these hold something, and in types that float64 or complex128 can stand for.

    Complex numbers take an axis of their own.
    """
    for array in arrays:
        if not (array.size and 0 < array.ndim < _core.MAX_RANK and fits(array.dtype, complex)):
            return False
    return True


def borrowed(ours: str, original: str, name: str) -> Any:
    """The original's other names, so that a stand-in can replace the whole module."""
    missing = f"module {ours!r} has no attribute {name!r}"
    if name.startswith("_"):
        raise AttributeError(missing)
    try:
        return getattr(importlib.import_module(original), name)
    except ImportError:
        raise AttributeError(f"{missing}, and {original} cannot be imported") from None


def call_original(module: str, name: str, *arguments: Any, **options: Any) -> Any:
    try:
        function = getattr(importlib.import_module(module), name)
    except ImportError:
        library, _, part = module.partition(".")
        ours = {"scipy": part, "cv2": "cv"}.get(library, library)
        raise ImportError(
            f"faltung.{ours}.{name} needs {_TITLES[library]} for this call, whose arguments it "
            "does not serve by itself"
        ) from None
    if (function.__module__ or "").startswith("faltung"):
        function = getattr(importlib.import_module(f"{module}.{_HOMES[module]}"), name)
    return function(*arguments, **options)


class UnservedError(Exception):
    """Raised before anything is written, for a call that the original is to have."""


def or_original(module: str) -> Callable[[_Function], _Function]:
    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def either(*arguments: Any, **options: Any) -> Any:
            try:
                return function(*arguments, **options)
            except UnservedError:
                pass
            return call_original(module, function.__name__, *arguments, **options)

        return cast(_Function, either)

    return decorate


def require(condition: Any) -> None:
    if not condition:
        raise UnservedError
