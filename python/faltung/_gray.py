"""RGB-to-gray conversion."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np

from . import _arrays, _core, _cuda, _options, _outputs
from ._arrays import Array

_TYPES = frozenset(map(np.dtype, _arrays.GRAY_TYPES))


def _weights(weights: Any) -> list[float] | str:
    if isinstance(weights, str):
        return weights
    complaint = f"rgb_to_gray: weights must be a name or three numbers, not {weights!r}"
    numbers = weights.tolist() if hasattr(weights, "tolist") else weights
    if not isinstance(numbers, Sequence) or not all(isinstance(each, Real) for each in numbers):
        raise TypeError(complaint)
    if len(numbers) != 3:
        raise ValueError(complaint)
    return [float(each) for each in numbers]


def _is_ready(value: Any) -> bool:
    return type(value) is np.ndarray and _arrays.is_plain(value)


def _shape(image: Array, axis: int) -> list[int]:
    if image.ndim <= _core.MAX_RANK:
        return _core.gray_shape(image, axis)
    if not -image.ndim <= axis < image.ndim:
        raise ValueError(
            f"rgb_to_gray: image {image.shape} has no axis {axis} to hold its channels"
        )
    return list(np.moveaxis(image, axis, -1).shape[:-1])


def rgb_to_gray(
    image: Any,
    *,
    weights: str | Sequence[float] = "bt601",
    order: Literal["rgb", "bgr"] = "rgb",
    channel_axis: int = -1,
    out: Any = None,
    threads: int | None = None,
) -> Any:
    """Mix the colour channels of `image` into one.

    Args:
        image: float32, float64, uint8 or uint16, with 3 or 4 channels (alpha is ignored) and any
            other axes. A NumPy array, a PyTorch tensor or another DLPack array.
        weights: (red, green, blue), or "bt601", "bt709", "kernelbot", "opencv" or "pillow". The
            last two match those libraries bit for bit on 8-bit images.
        order: Of the channels in `image`. The weights stay in the order red, green, blue.
        channel_axis: Which axis holds the channels.
        out: An array to fill and return.
        threads: Overrides `set_threads` for this call.

    Returns:
        The same kind and type of array, without the channel axis. Integers are rounded to nearest
        and saturate.
    """
    if _is_ready(image) and _is_ready(out) and type(weights) is str and threads is None:
        # A small image takes no longer than the checks below, which then say what is wrong.
        try:
            _core.rgb_to_gray(image, out, _core.GrayOptions(weights, order, 0, channel_axis))
            return out
        except (TypeError, ValueError):
            pass
    axis = _options.integer("rgb_to_gray: channel_axis", channel_axis, bits=32)
    mixing = (
        _weights(weights),
        _options.name("rgb_to_gray: order", order),
        _options.thread_count("rgb_to_gray", threads),
    )
    options = _core.GrayOptions(*mixing, axis)
    if _cuda.holds(image):
        return _cuda.rgb_to_gray(image, out, options)
    pixels = _arrays.as_array("rgb_to_gray: image", image)
    dtype = pixels.dtype if pixels.dtype.isnative else pixels.dtype.newbyteorder("=")
    if dtype not in _TYPES:
        _arrays.check_gray_type(str(dtype))
    pixels = _arrays.plain(pixels, dtype)
    shape = _shape(pixels, axis)

    def convert(gray: Array) -> None:
        if pixels.ndim <= _core.MAX_RANK:
            _core.rgb_to_gray(pixels, gray, options)
            return
        # More axes than the library takes: go through a flat list of pixels.
        flat = np.empty(gray.size, dtype)
        colours = np.moveaxis(pixels, axis, -1).reshape(gray.size, pixels.shape[axis])
        _core.rgb_to_gray(colours, flat, _core.GrayOptions(*mixing, -1))
        gray[...] = flat.reshape(shape)

    if out is None:
        result = _outputs.allocate("rgb_to_gray", shape, dtype)
        convert(result)
        return _arrays.like(image, result)
    _arrays.fill(out, _arrays.as_output("rgb_to_gray: out", out, shape, dtype), convert)
    return out
