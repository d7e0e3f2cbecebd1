"""Stand-ins for scikit-image's ``richardson_lucy`` and ``match_template``.

scikit-image itself gets the calls that it would refuse, those with masks, and those with four axes.
"""

from typing import Any

import numpy as np

from . import _core, _outputs
from ._arrays import Array, stored
from ._dropin.originals import is_ordinary, or_original, require

__all__ = ["match_template", "richardson_lucy"]

_COVARIANCE = 2


def _result_type(image: Array, kernel: Array) -> np.dtype[Any]:
    for each in image, kernel:
        require(isinstance(each, np.ndarray) and is_ordinary(each) and each.dtype.kind != "c")
        require(not np.ma.is_masked(each))
    require(image.ndim == kernel.ndim <= 3)
    return np.dtype(np.float32 if image.dtype.char in "ef" else np.float64)


@or_original("skimage.restoration")
def richardson_lucy(
    image: Array,
    psf: Array,
    num_iter: int = 50,
    clip: bool = True,
    filter_epsilon: float | None = None,
) -> Array:
    """As ``skimage.restoration.richardson_lucy``. Mind that `clip` limits the result to ±1."""
    out = _outputs.allocate("richardson_lucy", np.shape(image), _result_type(image, psf))
    iterations, least = len(range(num_iter)), float(filter_epsilon or 0)
    _core.richardson_lucy(stored(image), stored(psf), out, iterations, least)
    return out.clip(-1, 1, out) if clip else out


def _without_offset(image: Array) -> Array:
    """Only 64 bits can hold a texture so faint beside its level that it would count as flat."""
    if image.itemsize < 8 or not abs(image.flat[-1] / 1e6) > abs(
        float(image.flat[-1]) - float(image.flat[0])
    ):
        return image
    least, most = image.min(), image.max()
    is_exact = (least > 0 and most / 2 <= least) or (most < 0 and least / 2 >= most)
    return image - least if is_exact else image


@or_original("skimage.feature")
def match_template(
    image: Array,
    template: Array,
    pad_input: bool = False,
    mode: Any = "constant",
    constant_values: Any = 0,
) -> Array:
    """As ``skimage.feature.match_template``, in float64. A flat window scores 0."""
    dtype = _result_type(image, template)
    require(image.ndim > 1 and np.less_equal(template.shape, image.shape).all())
    options = {"constant_values": constant_values} if mode == "constant" else {}
    if pad_input:
        # Some modes depend on the padding's width.
        padded = np.pad(
            image.astype(dtype, copy=False), [(n, n) for n in template.shape], mode, **options
        )
        image = padded[tuple(slice(n - n // 2, -(n // 2 + 1)) for n in template.shape)]
    elif options == {}:
        np.pad([0.0], 1, mode)  # It refuses an unknown one.
    shape = [size - taps + 1 for size, taps in zip(image.shape, template.shape, strict=True)]
    out = _outputs.allocate("match_template", shape, dtype)
    arrays = (stored(_without_offset(np.asarray(each))) for each in (image, template))
    _core.match_template(next(arrays), next(arrays), out, _COVARIANCE, True, False)
    return out
