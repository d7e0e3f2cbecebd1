"""Stand-ins for PyTorch's ``conv2d`` and ``Conv2d``, with gradients."""

from ._functional import conv2d
from ._layer import Conv2d, convert

__all__ = ["Conv2d", "conv2d", "convert"]
