"""Fast convolution for large kernels, and RGB-to-gray conversion."""

import importlib
from types import ModuleType

from ._conv import conv1d, conv2d, conv3d, explain
from ._convolve import convolve
from ._core import Candidate, Explanation, __version__, tuning_file
from ._gray import rgb_to_gray
from ._machine import Info, info, set_threads
from ._reuse import Filter, ResultCache

__all__ = [
    "Candidate",
    "Explanation",
    "Filter",
    "Info",
    "ResultCache",
    "__version__",
    "conv1d",
    "conv2d",
    "conv3d",
    "convolve",
    "explain",
    "info",
    "rgb_to_gray",
    "set_threads",
    "tuning_file",
]


def __getattr__(name: str) -> ModuleType:
    """The drop-ins are imported when they are first used."""
    if name in ("astropy", "cv", "dask", "ndimage", "signal", "skimage", "torch"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
