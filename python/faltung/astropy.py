"""Stand-ins for ``astropy.convolution.convolve`` and ``convolve_fft``, which need Astropy.

Astropy itself gets the calls that it would refuse, those with complex numbers or two `Kernel`s, and
those that ask about its own transform.
"""

from typing import Any

import numpy as np
from astropy.convolution import Kernel
from astropy.nddata import support_nddata

from ._arrays import Array
from ._convolve import run
from ._dropin.originals import borrowed, call_original, is_ordinary, or_original, require

__all__ = ["convolve", "convolve_fft"]

_BORDERS = {None: "zeros", "fill": "zeros", "extend": "edge", "wrap": "wrap"}
_LEAST_SUM = 0.01  # Of a kernel that Astropy will normalise.
_LEAST_WEIGHT = 10 * np.finfo(float).eps  # Below it `convolve_fft` takes a window for empty.
_FLOAT64 = np.dtype(float)


def _numbers(given: Any, mask: Any = None) -> Array:
    """Without a unit, and NaN where masked."""
    values = given.array if isinstance(given, Kernel) else given
    values = values.value if hasattr(values, "unit") else values
    if np.ma.is_masked(values):
        require(values.dtype.kind != "c")
        values = values.astype(float).filled(np.nan)
    array = np.asarray(values)
    require(is_ordinary(array) and array.dtype.kind != "c" and array.ndim <= 3)
    if mask is None:
        return array
    require(isinstance(mask, np.ndarray) and mask.shape == array.shape)
    return np.where(mask != 0, np.float32(np.nan), array)


def _operands(array: Any, kernel: Any, mask: Any, boundary: Any, fill: Any) -> tuple[Array, Array]:
    require(not isinstance(array, Kernel) and not np.ma.is_masked(kernel))
    require(boundary in [*_BORDERS] and isinstance(fill, int | float | np.integer | np.floating))
    image, taps = _numbers(array, mask), _numbers(kernel).astype(float)
    require(image.ndim == taps.ndim)
    return image, taps


def _options(boundary: str | None, fill: float, dtype: np.dtype[Any]) -> dict[str, Any]:
    return {
        "border": _BORDERS[boundary],
        "fill": float(fill) or None if boundary == "fill" else None,
        "precision": "auto" if dtype.itemsize == 8 else "high",
        "skip_zero_taps": False,
    }


def _has_one_sign(taps: Array) -> bool:
    return bool(taps.min() >= 0 or taps.max() <= 0)


def _sums_and_weights(image: Array, taps: Array, options: dict[str, Any]) -> tuple[Array, Array]:
    """Over what is present: the sums, and those of the taps alone."""
    present, fill = ~np.isnan(image), options["fill"] or 0
    inner = options | {"precision": "auto", "fill": None if np.isnan(fill) else options["fill"]}
    sums = run(np.where(present, image, 0), taps, _FLOAT64, inner)
    inner["fill"] = 1 if options["border"] == "zeros" and not np.isnan(fill) else None
    return sums, run(present, taps, _FLOAT64, inner)


def _warn_as_for(name: str, pixel: float, boundary: str | None) -> None:
    """Programs filter warnings by their text, so Astropy gives its own, for one pixel."""
    call_original("astropy.convolution", name, [pixel], [1], boundary)


def _with_unit(result: Array, given: Any) -> Any:
    unit = getattr(given, "unit", None)
    return result if unit is None else result << unit


@support_nddata(data="array")  # type: ignore[untyped-decorator]
@or_original("astropy.convolution")
def convolve(
    array: Any,
    kernel: Any,
    boundary: str | None = "fill",
    fill_value: float = 0.0,
    nan_treatment: str = "interpolate",
    normalize_kernel: bool = True,
    mask: Any = None,
    preserve_nan: bool = False,
    normalization_zero_tol: float = 1e-8,
) -> Any:
    """As ``astropy.convolution.convolve``."""
    image, taps = _operands(array, kernel, mask, boundary, fill_value)
    require(nan_treatment in ("interpolate", "fill") and np.isfinite(taps).all())
    require(all(size % 2 for size in taps.shape))
    require(boundary is not None or np.less_equal(taps.shape, image.shape).all())
    given = getattr(array, "dtype", _FLOAT64)
    dtype = given if given.kind == "f" else _FLOAT64
    absent = np.isnan(image)
    has_gaps = absent.any()
    interpolates = nan_treatment == "interpolate" and (
        has_gaps or (boundary == "fill" and np.isnan(fill_value))
    )
    total = taps.sum()
    if normalize_kernel or interpolates:
        require(total >= _LEAST_SUM and total > normalization_zero_tol)
    if has_gaps and nan_treatment == "fill":
        image = np.where(absent, np.float64(fill_value), image)

    options = _options(boundary, fill_value, dtype)
    options["mode"] = "same" if boundary else "valid"
    inside = tuple(
        slice(n // 2, -(n // 2) or None) if boundary is None else slice(None) for n in taps.shape
    )
    scale = total if normalize_kernel else 1
    if not interpolates:
        sums = run(image, taps / scale, dtype, options)
    elif _has_one_sign(taps) and taps.flat[taps.size // 2] != 0:
        sums = run(image, taps / scale, dtype, options | {"missing": "ignore"})
    else:
        sums, weights = _sums_and_weights(image, taps, options)
        with np.errstate(divide="ignore", invalid="ignore"):
            sums = np.where(weights == 0, image[inside], sums / weights) * (total / scale)
    result = sums.astype(dtype, copy=False)
    if boundary is None:
        result = np.zeros(image.shape, dtype)
        result[inside] = sums

    if preserve_nan:
        result[absent] = np.nan
    elif interpolates and np.isnan(result).any():
        _warn_as_for("convolve", np.nan, "fill")
    return _with_unit(result, array)


def _scales(taps: Array, normalize: Any, interpolates: bool, zero: float) -> tuple[float, float]:
    """What `convolve_fft` divides the taps by, and what it multiplies the sums by."""
    total = float(taps.sum())
    if normalize is True:
        require(total >= _LEAST_SUM)
        return total, 1
    if normalize:
        require(callable(normalize))
        scale = complex(normalize(taps.astype(complex)))
        require(scale.imag == 0 and np.isfinite(scale) and scale != 0)
        return scale.real, scale.real
    require(abs(total) >= zero or not interpolates)
    return (total, total) if interpolates else (1, 1)


@support_nddata(data="array")  # type: ignore[untyped-decorator]
@or_original("astropy.convolution")
def convolve_fft(
    array: Any,
    kernel: Any,
    boundary: str | None = "fill",
    fill_value: float = 0.0,
    nan_treatment: str = "interpolate",
    normalize_kernel: Any = True,
    normalization_zero_tol: float = 1e-8,
    preserve_nan: bool = False,
    mask: Any = None,
    crop: bool = True,
    return_fft: bool = False,
    fft_pad: bool | None = None,
    psf_pad: bool | None = None,
    min_wt: float = 0.0,
    allow_huge: bool = False,
    fftn: Any = np.fft.fftn,
    ifftn: Any = np.fft.ifftn,
    complex_dtype: Any = complex,
    dealias: bool = False,
) -> Any:
    """As ``astropy.convolution.convolve_fft``, in bounded memory, so it needs no `allow_huge`."""
    require(crop and not return_fft and np.dtype(complex_dtype) == complex)
    require(fftn is np.fft.fftn and ifftn is np.fft.ifftn)
    image, taps = _operands(array, kernel, mask, boundary, fill_value)
    require(nan_treatment in ("interpolate", "fill") and boundary != "extend")
    if boundary == "wrap":
        require(
            not (psf_pad or fft_pad or dealias) and np.less_equal(taps.shape, image.shape).all()
        )
    else:
        require(psf_pad is None or psf_pad)
    interpolates = nan_treatment == "interpolate"
    taps[~np.isfinite(taps)] = 0
    divisor, factor = _scales(taps, normalize_kernel, interpolates, normalization_zero_tol)
    require(divisor != 0)
    taps /= divisor
    absent = ~np.isfinite(image)
    if not interpolates and absent.any():
        require(np.isfinite(fill_value))
        image = np.where(absent, np.float64(fill_value), image)
    elif np.isinf(image).any():
        image = np.where(absent, np.nan, image)
    if boundary is None:
        _warn_as_for("convolve_fft", 0, None)

    outside = fill_value if np.isfinite(fill_value) else np.nan if interpolates else 0
    options = _options(boundary or "fill", outside, _FLOAT64)
    if not interpolates:
        result = run(image, taps * factor, _FLOAT64, options)
    elif min_wt <= 0 and taps.any() and taps[taps != 0].min() >= _LEAST_WEIGHT:
        result = run(image, taps * (factor / taps.sum()), _FLOAT64, options | {"missing": "ignore"})
        result[np.isnan(result)] = 0
    else:
        result, weights = _sums_and_weights(image, taps, options)
        with np.errstate(divide="ignore", invalid="ignore"):
            result *= factor
            result /= weights
        result[weights < (min_wt if min_wt > 0 else _LEAST_WEIGHT)] = np.nan if min_wt > 0 else 0
    if preserve_nan:
        result[absent] = np.nan
    return _with_unit(result, array)


def __getattr__(name: str) -> Any:
    return borrowed(__name__, "astropy.convolution", name)
