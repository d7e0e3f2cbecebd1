"""Fast 2D convolution for large kernels, and RGB-to-gray conversion."""

from ._conv import conv2d, explain
from ._core import Candidate, Explanation, __version__
from ._gray import rgb_to_gray
from ._machine import Info, info, set_threads

__all__ = [
    "Candidate",
    "Explanation",
    "Info",
    "__version__",
    "conv2d",
    "explain",
    "info",
    "rgb_to_gray",
    "set_threads",
]
