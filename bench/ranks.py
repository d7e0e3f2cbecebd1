"""Times signals, volumes and a transposed layer beside SciPy, PyTorch, torch.fft and ducc0.

Each contender runs in a child with a memory cap, in turns. It gets new values before every call,
and a sample of its outputs is checked against a direct sum in float64.
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from multiprocessing import set_forkserver_preload
from typing import Any, Literal

import numpy as np

import faltung
from child import in_child
from run import milliseconds
from workloads import Array

SECONDS = 0.7
ROUNDS = 2
SAMPLES = 40
TOLERANCE = 1e-3  # Of the output's rms.

Function = Callable[[Array, Array], Any]


@dataclass(frozen=True)
class Job:
    title: str
    original: str
    input: tuple[int, ...]
    kernel: tuple[int, ...]
    axes: tuple[int, ...]
    mode: Literal["same", "valid", "full"]
    dtype: str = "float32"
    stride: int = 1  # Of a transposed layer.

    @property
    def is_layer(self) -> bool:
        return self.original.startswith("conv")

    @property
    def flips(self) -> bool:
        return self.original in ("fftconvolve", "conv_transpose2d")


JOBS = [
    Job("64x512x512 with 31³", "fftconvolve", (64, 512, 512), (31, 31, 31), (0, 1, 2), "same"),
    Job(
        "Depthwise 7³, 48 channels of 48³",
        "conv3d",
        (1, 48, 48, 48, 48),
        (48, 1, 7, 7, 7),
        (2, 3, 4),
        "same",
    ),
    Job(
        "Dense 3³, 32 channels of 48³",
        "conv3d",
        (1, 32, 48, 48, 48),
        (32, 32, 3, 3, 3),
        (2, 3, 4),
        "same",
    ),
    Job(
        "64 to 64 channels, 251 taps, 4x8,000",
        "conv1d",
        (4, 64, 8000),
        (64, 64, 251),
        (2,),
        "valid",
    ),
    Job(
        "Transposed 16x16, stride 2, 2x32x64²",
        "conv_transpose2d",
        (2, 32, 64, 64),
        (32, 32, 16, 16),
        (2, 3),
        "full",
        stride=2,
    ),
    Job(
        "4x256 signals of 8,192 with 256 of 8,192",
        "fftconvolve",
        (4, 256, 8192),
        (1, 256, 8192),
        (2,),
        "full",
    ),
    Job(
        "Stereo sound (2e6, 2) with 192,000",
        "fftconvolve",
        (2_000_000, 2),
        (192_000, 1),
        (0,),
        "full",
    ),
    Job(
        "Two float64 signals of 100,000",
        "correlate",
        (100_000,),
        (100_000,),
        (0,),
        "full",
        "float64",
    ),
]


def as_convolution(job: Job, x: Array, w: Array) -> tuple[Array, Array]:
    """The two arrays whose full convolution holds the result. A layer's kernel is (K, C, ...)."""
    if job.stride > 1:
        spread = np.zeros([*x.shape[:2], *((n - 1) * job.stride + 1 for n in x.shape[2:])], x.dtype)
        spread[..., :: job.stride, :: job.stride] = x
        return spread, w.swapaxes(0, 1)
    w = w if job.flips else np.flip(w, job.axes)
    return x, w.swapaxes(0, 1) if job.is_layer and w.shape[1] == 1 else w


def mixes_channels(job: Job) -> bool:
    return job.is_layer and job.kernel[1] > 1


def kept_part(job: Job, size: int, taps: int) -> range:
    """Of the full convolution along an axis."""
    first = {"full": 0, "same": (taps - 1) // 2, "valid": taps - 1}[job.mode]
    return range(first, size + taps - 1 - first)


def by_transform(job: Job, forward: Any, inverse: Any, x: Array, w: Array) -> Any:
    """A whole-array FFT, no longer than it takes to keep what wraps around out of the result."""
    import scipy.fft
    import torch

    x, w = as_convolution(job, x, w)
    parts = [kept_part(job, x.shape[axis], w.shape[axis]) for axis in job.axes]
    lengths = [scipy.fft.next_fast_len(part.stop, real=True) for part in parts]
    spectrum, gains = forward(x, lengths), forward(w, lengths)
    if mixes_channels(job):
        product = torch.einsum("nc...,kc...->nk...", spectrum, gains)
    else:
        product = spectrum.mul_(gains)
    window = [slice(None)] * x.ndim
    for axis, part in zip(job.axes, parts, strict=True):
        window[axis] = slice(part.start, part.stop)
    return inverse(product, lengths)[tuple(window)]


def contender(job: Job, name: str, threads: int) -> Function:
    import scipy.fft
    import scipy.signal
    import torch

    torch.set_num_threads(threads)
    if name == "torch.fft":
        return partial(
            by_transform,
            job,
            lambda a, s: torch.fft.rfftn(torch.from_numpy(np.ascontiguousarray(a)), s, job.axes),
            lambda a, s: torch.fft.irfftn(a, s, job.axes),
        )
    if name == "ducc0":
        import ducc0

        options = {"axes": job.axes, "nthreads": threads}

        def forward(array: Array, lengths: list[int]) -> Any:
            widths = [(0, 0)] * array.ndim
            for axis, length in zip(job.axes, lengths, strict=True):
                widths[axis] = 0, length - array.shape[axis]
            return torch.from_numpy(ducc0.fft.r2c(np.pad(array, widths), **options))

        def inverse(spectrum: Any, lengths: list[int]) -> Any:
            rest = {"lastsize": lengths[-1], "forward": False, "inorm": 2}
            return ducc0.fft.c2r(spectrum.numpy(), allow_overwriting_input=True, **rest, **options)

        return partial(by_transform, job, forward, inverse)
    if job.is_layer:
        layer = getattr(faltung.torch if name == "faltung" else torch.nn.functional, job.original)
        geometry = {
            "stride": job.stride,
            "padding": job.kernel[-1] // 2 if job.mode == "same" else 0,
            "groups": job.input[1] // job.kernel[1],
        }
        return lambda x, w: layer(torch.from_numpy(x), torch.from_numpy(w), **geometry)
    module = faltung.signal if name == "faltung" else scipy.signal
    function = getattr(module, name if name == "oaconvolve" else job.original)
    axes = {} if job.original == "correlate" else {"axes": job.axes}

    def call(x: Array, w: Array) -> Any:
        with scipy.fft.set_workers(threads):
            return function(x, w, job.mode, **axes)

    return call


def truth(job: Job, x: Array, w: Array, at: tuple[int, ...]) -> float:
    """One output, from the arrays of as_convolution()."""
    inputs: list[Any] = list(at)
    taps: list[Any] = [min(index, size - 1) for index, size in zip(at, w.shape, strict=True)]
    if mixes_channels(job):
        inputs[1], taps[:2] = slice(None), [at[1], slice(None)]
    for axis in job.axes:
        place = kept_part(job, x.shape[axis], w.shape[axis])[at[axis]]
        first, end = max(0, place - w.shape[axis] + 1), min(x.shape[axis], place + 1)
        inputs[axis] = slice(first, end)
        taps[axis] = slice(place - first, place - end if place >= end else None, -1)
    return float(np.sum(x[tuple(inputs)].astype(np.float64) * w[tuple(taps)]))


def best_time(function: Function, draw: Callable[[], tuple[Array, Array]], job: Job) -> float:
    best, turns, deadline = math.inf, 0, time.perf_counter() + SECONDS
    while (turns := turns + 1) <= 3 or time.perf_counter() < deadline:
        x, w = draw()
        start = time.perf_counter()
        result = function(x, w)
        best = min(best, time.perf_counter() - start)
    result, rng = np.asarray(result), np.random.default_rng()
    places = [tuple(rng.integers(result.shape)) for _ in range(SAMPLES)]
    arrays = as_convolution(job, x, w)
    expected = np.array([truth(job, *arrays, at) for at in places])
    gap = np.abs([result[at] for at in places] - expected).max()
    if not gap <= TOLERANCE * np.sqrt(np.mean(expected**2)):
        raise SystemExit(f"{job.title}: an output is off by {gap:.1e}")
    return best


def on_noise(job: Job, name: str, threads: int) -> float:
    rng = np.random.default_rng()

    def draw() -> tuple[Array, Array]:
        dtype: Any = np.dtype(job.dtype)
        return rng.standard_normal(job.input, dtype), rng.standard_normal(job.kernel, dtype)

    return best_time(contender(job, name, threads), draw, job)


def beads(shape: tuple[int, ...], ground: float, radius: int, rng: np.random.Generator) -> Array:
    """One for every 80,000 voxels, from 1e2 to 1e7 bright, on a noisy ground."""
    volume = ground * rng.random(shape, np.float32)
    offsets = np.arange(-radius, radius + 1)
    squares = offsets[:, None, None] ** 2 + offsets[:, None] ** 2 + offsets**2
    bead = np.exp(-4 * squares / max(1, radius) ** 2) * (squares <= radius**2)
    for _ in range(volume.size // 80_000):
        corner = rng.integers(np.subtract(shape, 2 * radius))
        volume[tuple(slice(at, at + len(offsets)) for at in corner)] += bead * 10 ** rng.uniform(
            2, 7
        )
    return volume


SCENES: dict[str, Callable[[tuple[int, ...], np.random.Generator], Array]] = {
    "Noise": lambda shape, rng: rng.standard_normal(shape, np.float32),
    "Beads of radius 3 on a ground of up to 1": lambda shape, rng: beads(shape, 1, 3, rng),
    "Points on zeros": lambda shape, rng: beads(shape, 0, 0, rng),
    "Beads of radius 3 on zeros": lambda shape, rng: beads(shape, 0, 3, rng),
    "Beads of radius 7 on zeros": lambda shape, rng: beads(shape, 0, 7, rng),
    "Noise, ten times as deep": lambda shape, rng: rng.standard_normal(shape, np.float32),
}


def on_scene(scene: str, smooth: bool, threads: int) -> float:
    job, rng = JOBS[0], np.random.default_rng()
    shape = (job.input[0] * (10 if "deep" in scene else 1), *job.input[1:])
    z, y, x = np.ogrid[-15:16, -15:16, -15:16]
    bell = np.exp(-(z * z / 2 + y * y + x * x + x * y) / 50).astype(np.float32)

    def draw() -> tuple[Array, Array]:
        return SCENES[scene](shape, rng), bell if smooth else rng.standard_normal(
            job.kernel, np.float32
        )

    return best_time(contender(job, "faltung", threads), draw, job)


def print_jobs(threads: int) -> None:
    print("| Job | faltung | Original | Ratio | Fastest peer | Ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for job in JOBS:
        names = ["faltung", job.original, "torch.fft", "ducc0"]
        names += ["oaconvolve"] if job.original == "fftconvolve" else []
        times = dict.fromkeys(names, math.inf)
        for name in names * ROUNDS:
            times[name] = min(times[name], in_child(on_noise, job, name, threads))
        ours, fastest = times.pop("faltung"), min(times, key=times.__getitem__)
        cells = [
            f"{milliseconds(times[name])} ms, `{name}` | {times[name] / ours:.1f}"
            for name in (job.original, fastest)
        ]
        title = job.title.replace("x", "\u00d7")
        print(f"| {title} | {milliseconds(ours)} ms | {' | '.join(cells)} |", flush=True)


def print_scenes(threads: int) -> None:
    print("| The first job's volume | Random kernel | Over noise | Tilted Gaussian | Over noise |")
    print("|---|--:|--:|--:|--:|")
    noise: list[float] = []
    for scene in SCENES:
        times = [in_child(on_scene, scene, smooth, threads) for smooth in (False, True)]
        noise = noise or times
        cells = (f"{milliseconds(a)} ms | {a / b:.1f}" for a, b in zip(times, noise, strict=True))
        print(f"| {scene} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    set_forkserver_preload(["scipy.signal", "torch", "faltung.torch"])
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["jobs", "scenes"])
    only, threads = parser.parse_args().only, faltung.info()["threads"]
    if only != "scenes":
        print_jobs(threads)
    if only is None:
        print()
    if only != "jobs":
        print_scenes(threads)


if __name__ == "__main__":
    main()
