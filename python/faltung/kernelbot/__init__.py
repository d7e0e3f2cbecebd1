"""GPU MODE KernelBot's two problems. `python -m faltung.kernelbot` exports and checks files."""

from collections.abc import Sequence
from typing import Any

from .. import conv2d, rgb_to_gray

__all__ = ["conv2d_v2", "grayscale_v2"]


def conv2d_v2(data: Sequence[Any]) -> Any:
    """A `custom_kernel` for (input, weight, output), on either device."""
    image, weight, output = data
    return conv2d(image, weight, out=output)


def grayscale_v2(data: Sequence[Any]) -> Any:
    """A `custom_kernel` for (rgb, output), on either device."""
    rgb, output = data
    return rgb_to_gray(rgb, weights="kernelbot", out=output)
