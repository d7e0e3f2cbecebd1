"""How ``scipy.ndimage`` reads the arguments that its filters share."""

import operator
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from .._arrays import Array
from .._conv import Border

BORDERS: dict[str, Border] = {
    "constant": "zeros",
    "grid-constant": "zeros",
    "nearest": "edge",
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "wrap": "wrap",
    "grid-wrap": "wrap",
}


def chosen_axes(axes: Any, rank: int) -> list[int]:
    if axes is None:
        return list(range(rank))
    given = [operator.index(axis) for axis in (axes if isinstance(axes, Iterable) else [axes])]
    for axis in given:
        if not -rank <= axis < rank:
            raise ValueError(f"specified axis: {axis} is out of range")
    if len({axis % rank for axis in given}) < len(given):
        raise ValueError(f"axes must be unique, not {given}")
    return [axis % rank for axis in given]


def for_each_axis(value: Any, count: int) -> list[Any]:
    if isinstance(value, int | float | str) or not np.iterable(value):
        return [value] * count
    if len(values := [*value]) != count:
        raise RuntimeError(
            f"sequence argument must have length equal to input rank: {value!r} is for {count} axes"
        )
    return values


def output_of(output: Any, image: Array, is_complex: bool) -> tuple[np.dtype[Any], Array | None]:
    """The result's type, and the array to fill if one was given."""
    array = None
    if output is None:
        dtype = np.promote_types(image.dtype, np.complex64 if is_complex else image.dtype)
    elif isinstance(output, (type, np.dtype, str)):
        dtype = np.dtype(output)
        if is_complex and dtype.kind != "c" and not isinstance(output, str):
            warnings.warn("promoting specified output dtype to complex", stacklevel=4)
            dtype = np.promote_types(dtype, np.complex64)
    else:
        array = np.asarray(output)
        dtype = array.dtype
        if array.shape != image.shape:
            raise RuntimeError(f"output shape not correct: {array.shape} is not {image.shape}")
        if not array.flags.writeable:
            raise ValueError("output array is read-only")
    if is_complex and dtype.kind != "c":
        raise RuntimeError(f"output must have complex dtype, not {dtype}")
    return dtype, array
