"""Times Gaussians, boxes, missing data, template matching and deconvolution on real scenes.

Each contender runs in a child with a memory cap, in turns. Its scene is shifted and rescaled before
every call. faltung's result on the scene itself is checked against the original's.
"""

import argparse
import importlib
import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from multiprocessing import set_forkserver_preload
from typing import Any

import numpy as np
from scipy import ndimage

import faltung
import scenes
from child import in_child
from ranks import beads
from run import milliseconds
from workloads import Array

SECONDS = 0.6
LONG_CALL = 1.0
ROUNDS = 2
ITERATIONS = 10

Call = Callable[[Any, Array], Any]  # Takes the library's module and the scene.


@cache
def scene(name: str) -> Array:
    from skimage import data

    rng = np.random.default_rng(0)
    if name == "colours":
        zoomed = ndimage.zoom(np.asarray(data.astronaut()), (3000 / 512, 4000 / 512, 1), order=1)
        return np.asarray(zoomed)
    if name == "stack":
        return 100 + beads((128, 512, 512), 20, 3, rng)
    if name == "small stack":
        return 100 + beads((40, 384, 384), 20, 3, rng)
    if name == "holes":
        return np.where(rng.random((2048, 2048)) < 0.01, np.nan, scenes.stars(2048, rng))
    kind, side = name.split()
    return np.asarray(scenes.SCENES[kind](int(side), rng), np.float32)


def bell(*sizes: int) -> Array:
    z, y, x = np.ix_(*(np.linspace(-3, 3, size) for size in sizes))
    taps = (1 + z * z + y * y + x * x + x * y) ** -2.5
    return np.asarray(taps / taps.sum(), np.float32)


def dip_gauss(sigma: float) -> Call:
    # Its default is a recursive approximation for wide ones, which is the fastest that it has.
    return lambda dip, x: dip.Gauss(dip.Image(x, None), [sigma], truncation=4)


@dataclass
class Job:
    title: str
    scene: str
    ours: str
    original: str
    call: Call
    peers: dict[str, Call] = field(default_factory=dict)
    tolerance: float = 1e-5  # Of the largest result.


def gaussian(title: str, name: str, sigma: float) -> Job:
    peers = {"diplib": dip_gauss(sigma)}
    if name != "stack":
        peers["cv2"] = lambda cv, x: cv.GaussianBlur(x, (0, 0), sigma, borderType=2)
    return Job(
        f"`gaussian_filter`, {title}, sigma {sigma}",
        name,
        "ndimage",
        "scipy.ndimage",
        lambda library, x: library.gaussian_filter(x, sigma),
        peers,
    )


def box(size: int) -> Job:
    return Job(
        f"`uniform_filter` {size}, 4096²",
        "Photograph 4096",
        "ndimage",
        "scipy.ndimage",
        lambda library, x: library.uniform_filter(x, size),
        {
            "diplib": lambda dip, x: dip.Uniform(dip.Image(x), dip.Kernel(size, "rectangular")),
            "cv2": lambda cv, x: cv.blur(x, (size, size), borderType=2),
        },
    )


def blur(sigma: float) -> Job:
    return Job(
        f"`GaussianBlur`, 12-megapixel RGB uint8, sigma {sigma}",
        "colours",
        "cv",
        "cv2",
        lambda library, x: library.GaussianBlur(x, (0, 0), sigma),
        {"diplib": lambda dip, x: dip.Gauss(dip.Image(x, 2), [sigma])},
        1.5 / 255,
    )


def interpolation(name: str) -> Job:
    kernel = scenes.moffat(15)
    return Job(
        f"Astropy's `{name}`, float64, 2048², 31x31, 1% NaN",
        "holes",
        "astropy",
        "astropy.convolution",
        lambda library, x: getattr(library, name)(x, kernel),
        tolerance=1e-10,
    )


def deconvolution(title: str, name: str, psf: Array) -> Job:
    return Job(
        f"`richardson_lucy`, {title}, {ITERATIONS} iterations",
        name,
        "skimage",
        "skimage.restoration",
        lambda library, x: library.richardson_lucy(x, psf, ITERATIONS, clip=False),
        tolerance=1e-3,
    )


JOBS = [
    gaussian("4096²", "Photograph 4096", 3),
    gaussian("4096²", "Photograph 4096", 50),
    gaussian("128x512x512", "stack", 2),
    box(31),
    box(301),
    Job(
        "`sobel`, 4096²",
        "Photograph 4096",
        "ndimage",
        "scipy.ndimage",
        lambda library, x: library.sobel(x),
        {"cv2": lambda cv, x: cv.Sobel(x, -1, 1, 0, borderType=2)},
    ),
    blur(1),
    blur(10),
    Job(
        "`matchTemplate`, normalised, 2048² and 64²",
        "Stars 2048",
        "cv",
        "cv2",
        lambda library, x: library.matchTemplate(x, x[400:464, 900:964], library.TM_CCOEFF_NORMED),
        tolerance=2e-2,  # OpenCV's own error beside the stars.
    ),
    interpolation("convolve"),
    interpolation("convolve_fft"),
    deconvolution("2048² with 63²", "Stars 2048", scenes.moffat(31).astype(np.float32)),
    deconvolution("40x384x384 with 21x41x41", "small stack", bell(21, 41, 41)),
]


def best_time(number: int, name: str, base: Array, threads: int) -> tuple[float, Array]:
    """And the result for `base` itself."""
    warnings.simplefilter("ignore")
    job, library, rng = JOBS[number], importlib.import_module(name), np.random.default_rng()
    for setter in "setNumThreads", "SetNumberOfThreads":
        if name in ("cv2", "diplib") and hasattr(library, setter):
            getattr(library, setter)(threads)
    call, times, x = job.peers.get(name, job.call), [], base.copy()
    first, deadline = None, time.perf_counter() + SECONDS
    while True:
        start = time.perf_counter()
        result = call(library, x)
        times.append(time.perf_counter() - start)
        first = np.array(result) if first is None else first
        del result
        if min(times) > LONG_CALL or (len(times) > 3 and time.perf_counter() > deadline):
            return min(times), first
        x[...] = np.roll(base, rng.integers(1, 30), 0) * rng.uniform(0.9, 1)


def row(number: int, threads: int) -> str:
    job = JOBS[number]
    names = [f"faltung.{job.ours}", job.original, *job.peers]
    times, results = dict.fromkeys(names, math.inf), {}
    for name in names * ROUNDS:
        if not math.isfinite(times[name]) or times[name] < LONG_CALL or name == names[0]:
            seconds, results[name] = in_child(best_time, number, name, scene(job.scene), threads)
            times[name] = min(times[name], seconds)
    expected = results[job.original].astype(float)
    gap = np.abs(results[names[0]] - expected).max() / np.abs(expected).max()
    if not gap <= job.tolerance:
        raise SystemExit(f"{job.title}: the results differ by {gap:.1e} of the largest")
    ours = times[names[0]]
    cells = [
        f"{milliseconds(times[name])} ms | {times[name] / ours:.1f}" if name in times else " | "
        for name in (job.original, "cv2" if "cv2" in job.peers else "", "diplib")
    ]
    title = job.title.replace("x", "\u00d7").replace("sigma", "\u03c3").replace("pi\u00d7", "pix")
    return f"| {title} | {milliseconds(ours)} ms | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the jobs whose titles hold one of these")
    words = parser.parse_args().words
    set_forkserver_preload(["scipy.signal", "ranks"])
    print("| Job | faltung | Original | Ratio | OpenCV | Ratio | DIPlib | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for number, job in enumerate(JOBS):
        if not words or any(word in job.title for word in words):
            print(row(number, faltung.info()["threads"]), flush=True)


if __name__ == "__main__":
    main()
