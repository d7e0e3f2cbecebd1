"""The separable filters of ``faltung.ndimage``. Each only names its passes."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array
from .ndimage_arguments import chosen_axes, for_each_axis
from .originals import or_original, require
from .passes import Chain, Pass, filtered, image_of

_or_scipy = or_original("scipy.ndimage")
_LEAST_SIGMA = 1e-15


def _axis(axis: Any, image: Array) -> int:
    require(isinstance(axis, int | np.integer) and -image.ndim <= axis < image.ndim)
    return int(axis) % image.ndim


def _taps(weights: ArrayLike) -> Array:
    taps = np.asarray(weights)
    require(taps.ndim == 1 and taps.size and taps.dtype.kind in "biuf")
    require(np.isfinite(taps := taps.astype(float)).all())
    return taps


def _gaussian(sigma: Any, order: Any, truncate: float, radius: Any) -> Array:
    sigma = float(sigma)
    reach = int(truncate * sigma + 0.5) if radius is None else radius
    require(isinstance(reach, numbers.Integral) and isinstance(order, numbers.Integral))
    require(reach >= 0 and order >= 0 and sigma * sigma > 0)
    offsets = np.arange(-reach, reach + 1)
    bell = np.exp(-0.5 / (sigma * sigma) * offsets**2)
    taps: Array = bell / bell.sum()
    if order == 0:
        return taps
    # Each derivative is the bell times a Hermite polynomial. Mirroring takes its sign away.
    return _taps(taps * np.polynomial.HermiteE.basis(order)(offsets / sigma) / sigma**order)


def _gaussian_chain(
    axes: list[int], sigma: Any, order: Any, mode: Any, truncate: float = 4.0, radius: Any = None
) -> Chain:
    each = [for_each_axis(value, len(axes)) for value in (sigma, order, mode, radius)]
    return [
        Pass(axis, _gaussian(width, derivative, truncate, reach), border)
        for axis, width, derivative, border, reach in zip(axes, *each, strict=True)
        if width > _LEAST_SIGMA
    ]


def _gaussian_derivatives(
    rank: int, axes: list[int], sigma: Any, order: int, mode: Any, options: dict[str, Any]
) -> list[Chain]:
    require(options.keys() <= {"truncate", "radius"})
    every = [*range(rank)]
    return [
        _gaussian_chain(every, sigma, [order * (at == axis) for at in every], border, **options)
        for axis, border in zip(axes, for_each_axis(mode, len(axes)), strict=True)
    ]


def _box(size: Any) -> Array:
    require(isinstance(size, int | np.integer) and size >= 1)
    return np.broadcast_to(1 / size, size)


def _edges(input: ArrayLike, axis: int, output: Any, mode: Any, cval: complex, middle: int) -> Any:
    image = image_of(input)
    axis, modes = _axis(axis, image), for_each_axis(mode, image.ndim)
    across = np.array([1.0, middle, 1.0])
    others = [Pass(at, across, modes[at]) for at in range(image.ndim) if at != axis]
    return filtered(
        image, [[Pass(axis, np.array([-1.0, 0, 1]), modes[axis]), *others]], output, cval
    )


@_or_scipy
def correlate1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As ``scipy.ndimage.correlate1d``."""
    image = image_of(input)
    return filtered(image, [[Pass(_axis(axis, image), _taps(weights), mode, origin)]], output, cval)


@_or_scipy
def convolve1d(
    input: ArrayLike,
    weights: ArrayLike,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As ``scipy.ndimage.convolve1d``."""
    image, taps = image_of(input), _taps(weights)
    mirrored = Pass(_axis(axis, image), taps[::-1], mode, len(taps) % 2 - 1 - origin)
    return filtered(image, [[mirrored]], output, cval)


@_or_scipy
def gaussian_filter1d(
    input: ArrayLike,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: int | None = None,
) -> Any:
    """As ``scipy.ndimage.gaussian_filter1d``."""
    image, taps = image_of(input), _gaussian(sigma, order, truncate, radius)
    return filtered(image, [[Pass(_axis(axis, image), taps, mode)]], output, cval)


@_or_scipy
def gaussian_filter(
    input: ArrayLike,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: complex = 0.0,
    truncate: float = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    """As ``scipy.ndimage.gaussian_filter``, with the same truncated kernel."""
    image = image_of(input)
    chain = _gaussian_chain(chosen_axes(axes, image.ndim), sigma, order, mode, truncate, radius)
    return filtered(image, [chain], output, cval)


@_or_scipy
def gaussian_laplace(
    input: ArrayLike,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: complex = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Any:
    """As ``scipy.ndimage.gaussian_laplace``."""
    image = image_of(input)
    chosen = chosen_axes(axes, image.ndim)
    widths = for_each_axis(sigma, len(chosen))
    if len(chosen) < image.ndim:
        widths = [widths[chosen.index(at)] if at in chosen else 0 for at in range(image.ndim)]
    chains = _gaussian_derivatives(image.ndim, chosen, widths, 2, mode, kwargs)
    return filtered(image, chains, output, cval)


@_or_scipy
def gaussian_gradient_magnitude(
    input: ArrayLike,
    sigma: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: complex = 0.0,
    *,
    axes: Any = None,
    **kwargs: Any,
) -> Any:
    """As ``scipy.ndimage.gaussian_gradient_magnitude``."""
    image = image_of(input)
    chains = _gaussian_derivatives(
        image.ndim, chosen_axes(axes, image.ndim), sigma, 1, mode, kwargs
    )
    return filtered(image, chains, output, cval, norm=True)


@_or_scipy
def laplace(
    input: ArrayLike,
    output: Any = None,
    mode: Any = "reflect",
    cval: complex = 0.0,
    *,
    axes: Any = None,
) -> Any:
    """As ``scipy.ndimage.laplace``."""
    image, taps = image_of(input), np.array([1.0, -2, 1])
    chosen = chosen_axes(axes, image.ndim)
    modes = for_each_axis(mode, len(chosen))
    chains = [[Pass(axis, taps, border)] for axis, border in zip(chosen, modes, strict=True)]
    return filtered(image, chains, output, cval)


@_or_scipy
def prewitt(
    input: ArrayLike, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: complex = 0.0
) -> Any:
    """As ``scipy.ndimage.prewitt``."""
    return _edges(input, axis, output, mode, cval, 1)


@_or_scipy
def sobel(
    input: ArrayLike, axis: int = -1, output: Any = None, mode: Any = "reflect", cval: complex = 0.0
) -> Any:
    """As ``scipy.ndimage.sobel``."""
    return _edges(input, axis, output, mode, cval, 2)


@_or_scipy
def uniform_filter1d(
    input: ArrayLike,
    size: int,
    axis: int = -1,
    output: Any = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> Any:
    """As ``scipy.ndimage.uniform_filter1d``, but a NaN or a huge value stays in its own windows."""
    image = image_of(input)
    return filtered(image, [[Pass(_axis(axis, image), _box(size), mode, origin)]], output, cval)


@_or_scipy
def uniform_filter(
    input: ArrayLike,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: complex = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """As ``scipy.ndimage.uniform_filter``, but a NaN or a huge value stays in its own windows."""
    image = image_of(input)
    chosen = chosen_axes(axes, image.ndim)
    each = [for_each_axis(value, len(chosen)) for value in (size, mode, origin)]
    chain = [
        Pass(axis, _box(int(length)), border, shift)
        for axis, length, border, shift in zip(chosen, *each, strict=True)
        if length > 1
    ]
    return filtered(image, [chain], output, cval)
