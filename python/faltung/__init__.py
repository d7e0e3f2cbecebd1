"""Fast 2D convolution for large kernels, and RGB-to-gray conversion."""

from ._conv import conv2d, explain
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
    "conv2d",
    "explain",
    "info",
    "rgb_to_gray",
    "set_threads",
    "tuning_file",
]
