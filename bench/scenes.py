"""Data and kernels like those that people have, as float64 arrays."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, signal

from workloads import Array

Random = np.random.Generator


def _grid(radius: int) -> tuple[Array, Array]:
    steps = np.arange(-radius, radius + 1.0)
    return steps[:, None], steps[None, :]


def disk(radius: int) -> Array:
    return np.asarray(np.hypot(*_grid(radius)) <= radius, float)


def moffat(radius: int) -> Array:
    taps = (1 + (np.hypot(*_grid(radius)) / (radius / 5)) ** 2) ** -2.5
    return np.asarray(taps / taps.sum())


def tilted_gaussian(radius: int) -> Array:
    """Its far corners are 1e-16 of its centre."""
    y, x = _grid(radius)
    along, across = (0.8 * x + 0.6 * y) / (radius / 3), (0.8 * y - 0.6 * x) / (radius / 6)
    taps = np.exp(-(along**2 + across**2) / 2)
    return np.asarray(taps / taps.sum())


def laplacian_of_gaussian(radius: int) -> Array:
    spread = (np.hypot(*_grid(radius)) / (radius / 4)) ** 2 / 2
    return np.asarray((spread - 1) * np.exp(-spread))


def _hills(side: int, width: float, rng: Random) -> Array:
    """Of standard-normal heights, rough down to a pixel and level beyond about `width` of them."""
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))
    spectrum = np.fft.rfft2(rng.standard_normal((side, side))) / (frequency + 1 / width) ** 2
    heights = np.fft.irfft2(spectrum, (side, side))
    return np.asarray((heights - heights.mean()) / heights.std())


def photograph(side: int, rng: Random) -> Array:
    """NASA's portrait of Eileen Collins, which has areas of pure black, in 8 bits from 0 to 1."""
    from skimage import data

    gray = np.asarray(data.astronaut()) @ [0.299, 0.587, 0.114]
    return np.asarray(np.rint(ndimage.zoom(gray, side / len(gray), order=1)) / 255)


def linear_photograph(side: int, rng: Random) -> Array:
    values = photograph(side, rng)
    return np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)


def stars(side: int, rng: Random) -> Array:
    """One in each 2,000 pixels, with 1e2 to 1e7 counts, on a noisy sky of 100."""
    points = np.zeros((side, side))
    count = side * side // 2000
    points.flat[rng.integers(points.size, size=count)] = 10 ** rng.uniform(2, 7, count)
    light = 100 + ndimage.gaussian_filter(points, 1.2)
    return np.asarray(light + np.sqrt(light) * rng.standard_normal(light.shape))


def counts(side: int, rng: Random) -> Array:
    """In about 1% of the pixels, and in clusters."""
    return rng.poisson(0.006 * np.exp(_hills(side, 500, rng))).astype(float)


KERNELS: dict[str, Callable[[int], Array]] = {
    "disk": disk,
    "Moffat": moffat,
    "tilted Gaussian": tilted_gaussian,
    "LoG": laplacian_of_gaussian,
}
SCENES: dict[str, Callable[[int, Random], Array]] = {
    "Photograph": photograph,
    "In linear light": linear_photograph,
    "Stars": stars,
    "Without the sky": lambda side, rng: stars(side, rng) - 100,
    "Sparse counts": counts,
    "Mask": lambda side, rng: np.asarray(_hills(side, 1000, rng) > 0.5, float),
    "Terrain with a sea": lambda side, rng: np.maximum(0, 400 * _hills(side, 2000, rng) + 150),
}


def worst_error(image: Array, kernel: Array, result: Array, rng: Random, samples: int) -> float:
    """Of a correlation with a border of zeros, over each output's sum of magnitudes S.

    Half of the samples are those of the least S, which an FFT finds well enough for that.
    """
    sizes = signal.fftconvolve(np.abs(image, dtype=float), np.abs(kernel[::-1, ::-1]), "same")
    pool = rng.integers(image.size, size=20 * samples)
    faint = pool[np.argsort(sizes.flat[pool])[: samples // 2]]
    rows, columns = np.unravel_index([*faint, *pool[: samples // 2]], image.shape)
    padded = np.pad(image, [(each // 2, (each - 1) // 2) for each in kernel.shape])
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape)[rows, columns]
    terms = windows.astype(float if image.itemsize == 4 else np.longdouble) * kernel
    errors = np.abs(result[rows, columns] - terms.sum((1, 2)))
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.where(errors == 0, 0, errors / np.abs(terms).sum((1, 2))).max())
