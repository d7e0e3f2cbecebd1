"""Inputs that an FFT gets wrong, for timing the guard's slow path."""

from collections.abc import Callable

import numpy as np

import measure
from workloads import Array, Conv

Random = np.random.Generator


def _scatter(image: Array, count: int, values: float | Array, rng: Random) -> None:
    image.flat[rng.integers(image.size, size=count)] = values


def nans(image: Array, rng: Random) -> None:
    _scatter(image, image.size // 1000, np.nan, rng)


def half_zero(image: Array, rng: Random) -> None:
    image[..., : image.shape[-1] // 2] = 0


def half_no_data(image: Array, rng: Random) -> None:
    image[..., : image.shape[-1] // 2] = -3.4e38


def stars(image: Array, rng: Random) -> None:
    image[...] = 1
    _scatter(image, 2000, 10 ** rng.uniform(0, 8, 2000), rng)


def bright_stars(image: Array, rng: Random) -> None:
    image[...] = 1
    _scatter(image, 2000, 1e8, rng)


def infinities(image: Array, rng: Random) -> None:
    _scatter(image, image.size // 10, np.inf, rng)


def ramps(image: Array, rng: Random) -> None:
    image *= 10.0 ** (np.arange(image.shape[-1]) % 120 / 2 - 30)


def every_size(image: Array, rng: Random) -> None:
    image *= 10.0 ** rng.uniform(-30, 30, image.shape)
    image[rng.random(image.shape) < 0.99] = 0


def denormals(image: Array, rng: Random) -> None:
    image *= 1e-42


# Each changes a standard-normal image.
PATTERNS: dict[str, Callable[[Array, Random], None]] = {
    "0.1% of the pixels NaN": nans,
    "Half the image zero": half_zero,
    "Half the image -3.4e38": half_no_data,
    "2,000 stars up to 1e8 on a sky of 1": stars,
    "2,000 stars of 1e8 on a sky of 1": bright_stars,
    "10% of the pixels infinite": infinities,
    "From 1e-30 to 1e30 in every 120 columns": ramps,
    "1% of the pixels from 1e-30 to 1e30, the rest zero": every_size,
    "Nothing but denormals": denormals,
}


def keeps_the_promise(work: Conv, inputs: list[Array], output: Array, rng: Random) -> bool:
    """On a random sample of a single float32 plane's outputs."""
    image, weight = inputs
    sizes = [np.abs(image), np.abs(weight)]
    limits = np.finfo(np.float32)
    for _ in range(measure.SAMPLES):
        at = tuple(int(i) for i in rng.integers(output.shape))
        with np.errstate(invalid="ignore"):
            truth, total = measure.truth(work, inputs, at), measure.truth(work, sizes, at)
        if not np.isfinite(truth):
            right = np.array_equal(truth, output[at], equal_nan=True)
        else:
            bound = 1e-4 * total + weight.size * limits.tiny
            right = bool(total > float(limits.max) or abs(float(output[at]) - truth) <= bound)
        if not right:
            return False
    return True
