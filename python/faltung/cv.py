"""Stand-ins for OpenCV's linear filters and template matching, which need no OpenCV.

Integer results are rounded and saturate. What OpenCV does for some kernel sizes only, these do for
all: they skip a NaN under a zero tap, and take ``BORDER_WRAP`` and every pair of depths.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _arrays, _core, _outputs
from ._arrays import Array
from ._convolve import Target, run
from ._dropin import sums
from ._dropin.cv_arguments import (
    BORDERS,
    MIDDLE,
    ArgumentError,
    correlation,
    fitting,
    integer,
    matrix,
    number,
    result_type,
    rows_and_columns,
    stand_in,
    window,
)
from ._dropin.originals import borrowed, require

BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_WRAP, BORDER_REFLECT_101 = range(5)
BORDER_DEFAULT = BORDER_REFLECT101 = BORDER_REFLECT_101
BORDER_ISOLATED = 16
CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F, CV_16F = range(8)
TM_SQDIFF, TM_SQDIFF_NORMED, TM_CCORR, TM_CCORR_NORMED, TM_CCOEFF, TM_CCOEFF_NORMED = range(6)

# OpenCV's own for a sigma of 0, in 256ths.
_SMALL_GAUSSIANS = {
    3: [64, 128, 64],
    5: [16, 64, 96, 64, 16],
    7: [8, 28, 56, 72, 56, 28, 8],
    9: [4, 13, 30, 51, 60, 51, 30, 13, 4],
}

# From so many taps on OpenCV takes a DFT, which is in float64 for data wider than 8 bits.
_DFT_TAPS = 50
_DFT_TAPS_OF_FLOAT32 = 130


def _target(image: Array, ddepth: Any, dst: Any) -> Target:
    dtype = result_type(image.dtype, integer("ddepth", ddepth))
    out = fitting(dst, image.shape, dtype)
    return dtype if out is None else out


def _sum_wide(options: sums.Options, image: Array, target: Target) -> None:
    dtype = target.dtype if isinstance(target, np.ndarray) else target
    if image.itemsize > 1 and dtype != np.float64:
        options["precision"] = "high"


@stand_in
def filter2D(
    src: Array,
    ddepth: int,
    kernel: Array,
    dst: Array | None = None,
    anchor: Sequence[int] | None = MIDDLE,
    delta: float | None = 0,
    borderType: int | None = BORDER_DEFAULT,
) -> Array:
    """As ``cv2.filter2D``, which is a correlation."""
    if (
        type(src) is type(kernel) is np.ndarray
        and type(ddepth) is type(borderType) is int
        and type(delta) in (int, float)
        and (ddepth, delta) == (-1, 0)
        and 0 <= borderType < len(BORDERS)
        and dst is None
        and anchor is MIDDLE
        and kernel.size < _DFT_TAPS
        and src.dtype.char in "BHhfd"
        and (src.ndim == 2 or (src.ndim == 3 and src.shape[2] > 1))
    ):
        border = BORDERS[borderType]
        result = _core.filter_shortcut(src, kernel, border, False, False, src.dtype, np.empty)
        if result is not None:
            return result
    image, taps = matrix("src", src, 3), matrix("kernel", kernel, 2)
    target, options = (
        _target(image, ddepth, dst),
        correlation(taps.shape, anchor, delta, borderType),
    )
    is_single = image.dtype == getattr(target, "dtype", target) == np.float32
    if taps.size >= (_DFT_TAPS_OF_FLOAT32 if is_single else _DFT_TAPS):
        _sum_wide(options, image, target)
    return sums.convolve(image, taps, target, options)


@stand_in
def sepFilter2D(
    src: Array,
    ddepth: int,
    kernelX: Array,
    kernelY: Array,
    dst: Array | None = None,
    anchor: Sequence[int] | None = MIDDLE,
    delta: float | None = 0,
    borderType: int | None = BORDER_DEFAULT,
) -> Array:
    """As ``cv2.sepFilter2D``."""
    image, down, along = (
        matrix("src", src, 3),
        matrix("kernelY", kernelY, 2),
        matrix("kernelX", kernelX, 2),
    )
    if 1 not in down.shape or 1 not in along.shape:
        raise ArgumentError(f"the kernels must be vectors, not {along.shape} and {down.shape}")
    options = correlation((down.size, along.size), anchor, delta, borderType)
    return run(image, (down.ravel(), along.ravel()), _target(image, ddepth, dst), options)


def _gaussian(size: int, sigma: float, dtype: np.dtype[Any]) -> Array:
    if size <= 0 < sigma:
        size = round(sigma * (6 if dtype == np.uint8 else 8) + 1) | 1
    if size <= 0 or size % 2 == 0:
        raise ArgumentError(f"ksize must be odd, or 0 with a positive sigma, not {size}")
    if sigma <= 0 and size in _SMALL_GAUSSIANS:
        return np.array([tap / 256 for tap in _SMALL_GAUSSIANS[size]])
    offsets = np.arange(size) - size // 2
    bell = np.exp(-0.5 * (offsets / (sigma if sigma > 0 else 0.15 * size + 0.35)) ** 2)
    taps: Array = bell / bell.sum()
    if dtype.kind != "u":
        return taps
    # OpenCV's taps have as many bits as these samples, and each hands its rounding to the next.
    unit = 256.0**dtype.itemsize
    wing = np.diff(np.rint(taps[: size // 2].cumsum() * unit), prepend=0) / unit
    taps = np.concatenate([wing, [1 - 2 * wing.sum()], wing[::-1]])
    return taps


@stand_in
def GaussianBlur(
    src: Array,
    ksize: Sequence[int] | None,
    sigmaX: float,
    dst: Array | None = None,
    sigmaY: float | None = 0,
    borderType: int | None = BORDER_DEFAULT,
    hint: int | None = 0,
) -> Array:
    """As ``cv2.GaussianBlur``, with the same taps. No `hint` changes them."""
    image = matrix("src", src, 3)
    target = _target(image, -1, dst)
    height, width = window(image, (0, 0) if ksize is None else ksize, borderType)
    along, down = number("sigmaX", sigmaX), number("sigmaY", sigmaY)
    if not np.isfinite(along + down):
        raise ArgumentError(f"the sigmas must be finite, not {along} and {down}")
    factors = (
        _gaussian(height, down if down > 0 else along, image.dtype),
        _gaussian(width, along, image.dtype),
    )
    return run(image, factors, target, correlation((), None, 0, borderType))


def _box(
    src: Array, ddepth: int, ksize: Any, dst: Any, anchor: Any, normalize: Any, border_type: Any
) -> Array:
    image, sizes = matrix("src", src, 3), rows_and_columns("ksize", ksize)
    if min(sizes) < 1:
        raise ArgumentError(f"ksize must be positive, not {ksize}")
    target, options = _target(image, ddepth, dst), correlation((*sizes,), anchor, 0, border_type)
    _sum_wide(options, image, target)
    if divides := normalize is None or normalize:
        sizes = window(image, ksize, border_type)
        options["centre"] = [
            min(at, n - 1) for at, n in zip(options["centre"], sizes, strict=False)
        ]
    return run(image, tuple(np.full(n, 1 / n if divides else 1.0) for n in sizes), target, options)


@stand_in
def boxFilter(
    src: Array,
    ddepth: int,
    ksize: Sequence[int],
    dst: Array | None = None,
    anchor: Sequence[int] | None = MIDDLE,
    normalize: bool | None = True,
    borderType: int | None = BORDER_DEFAULT,
) -> Array:
    """As ``cv2.boxFilter``, but a NaN or a huge value stays in its own windows."""
    return _box(src, ddepth, ksize, dst, anchor, normalize, borderType)


@stand_in
def blur(
    src: Array,
    ksize: Sequence[int],
    dst: Array | None = None,
    anchor: Sequence[int] | None = MIDDLE,
    borderType: int | None = BORDER_DEFAULT,
) -> Array:
    """As ``cv2.blur``, but a NaN or a huge value stays in its own windows."""
    return _box(src, -1, ksize, dst, anchor, True, borderType)


@stand_in
def matchTemplate(
    image: Array, templ: Array, method: int, result: Array | None = None, mask: Array | None = None
) -> Array:
    """As ``cv2.matchTemplate``, in float64. With a `mask` it calls OpenCV."""
    require(mask is None)
    scene, pattern = np.atleast_3d(matrix("image", image, 3), matrix("templ", templ, 3))
    if not TM_SQDIFF <= (method := integer("method", method)) <= TM_CCOEFF_NORMED:
        raise ArgumentError(
            f"method must be from TM_SQDIFF (0) to TM_CCOEFF_NORMED (5), not {method}"
        )
    if scene.dtype.name != pattern.dtype.name or scene.dtype.char not in "Bf":
        raise ArgumentError(
            f"both arrays must be uint8 or both float32, not {scene.dtype} and {pattern.dtype}"
        )
    room = np.subtract(scene.shape, pattern.shape)
    if room[0] * room[1] < 0 or room[2] != 0:
        raise ArgumentError(f"neither of {image.shape} and {templ.shape} fits inside the other")
    if room.min() < 0:
        scene, pattern = pattern, scene
    shape, dtype = (abs(int(room[0])) + 1, abs(int(room[1])) + 1), np.dtype(np.float32)
    if (out := fitting(result, shape, dtype)) is None or not _arrays.is_plain(out):
        out = _outputs.allocate("matchTemplate", shape, dtype)
    if method == TM_CCOEFF_NORMED and (pattern == pattern[0, 0]).all():
        out[...] = 1  # OpenCV's answer to 0 / 0.
    else:
        arrays = _arrays.stored(scene), _arrays.stored(pattern), out
        _core.match_template(*arrays, method // 2, bool(method % 2), True)
    return out


def __getattr__(name: str) -> Any:
    return borrowed(__name__, "cv2", name)
