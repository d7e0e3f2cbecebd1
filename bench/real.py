"""Times and judges faltung, SciPy and OpenCV on scenes like those that people have.

Each scene meets each kernel of scenes.py. It is shifted anew before every turn.
"""

import argparse
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import scipy.fft
import scipy.signal

import faltung
import scenes
from contenders import OURS
from run import milliseconds
from workloads import Array

MEMORY = 8 << 30
SAMPLES = 2000
TURNS = 7
PEER_TURNS = 2
TOLERANCES = {"float32": 1e-4, "float64": 1e-10}

Correlate = Callable[[Array, Array], Array]


def ours(image: Array, kernel: Array) -> Array:
    return np.asarray(faltung.conv2d(image, kernel, padding="same"))


def with_scipy(image: Array, kernel: Array) -> Array:
    with scipy.fft.set_workers(faltung.info()["threads"]):
        return np.asarray(scipy.signal.fftconvolve(image, kernel[::-1, ::-1], "same"))


def with_opencv(image: Array, kernel: Array) -> Array:
    cv2.setNumThreads(faltung.info()["threads"])
    return np.asarray(cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_CONSTANT))


PEERS: dict[str, Correlate] = {"SciPy": with_scipy, "OpenCV": with_opencv}


@dataclass
class Race:
    seconds: dict[str, float]
    errors: dict[str, float]
    over_noise: float


def race(scene: Array, kernel: Array, rng: scenes.Random) -> Race:
    seconds: dict[str, float] = {}
    errors: dict[str, float] = {}

    def take_turn(name: str, call: Correlate, source: Array, taps: Array) -> None:
        image = np.roll(source, rng.integers(len(source), size=2), (0, 1))
        start = time.perf_counter()
        result = call(image, taps)
        seconds[name] = min(seconds.get(name, np.inf), time.perf_counter() - start)
        if name not in errors and source is scene:
            errors[name] = scenes.worst_error(image, taps, result, rng, SAMPLES)

    noise = [rng.standard_normal(each.shape, each.dtype) for each in (scene, kernel)]
    for _ in range(TURNS):
        take_turn("noise", ours, *noise)
        take_turn(OURS, ours, scene, kernel)
    # Afterwards, since a peer's threads spin for a while after its call.
    for name, call in list(PEERS.items()) * PEER_TURNS:
        take_turn(name, call, scene, kernel)
    if not errors[OURS] <= TOLERANCES[scene.dtype.name]:
        raise SystemExit(f"an output is wrong, by {errors[OURS]:.1e} of its S")
    return Race(seconds, errors, seconds[OURS] / seconds["noise"])


def cells_of(races: list[Race]) -> list[str]:
    """The median of each time and ratio, and the worst of each error."""
    names = [OURS, *PEERS]
    times = [float(np.median([each.seconds[name] for each in races])) for name in names]
    ratios = [min(each.seconds[name] for name in PEERS) / each.seconds[OURS] for each in races]
    slowdowns = [each.over_noise for each in races]
    errors = [max(each.errors[name] for each in races) for name in names]
    return [
        *map(milliseconds, times),
        f"{np.median(ratios):.1f}",
        f"{np.median(slowdowns):.1f}, {max(slowdowns):.1f}",
        *(f"{each:.0e}" if 0 < each < np.inf else f"{each:g}" for each in errors),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--radius", type=int, default=15, help="of the kernels")
    parser.add_argument("--kernels", nargs="+", choices=scenes.KERNELS, default=scenes.KERNELS)
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    rng = np.random.default_rng()
    names = [OURS, *PEERS]
    columns = [*(f"{name}, ms" for name in names), "Ratio", "Over noise: median, worst"]
    columns += [f"{name}'s error" for name in names]
    print("| Scene | Type | " + " | ".join(columns) + " |")
    print("|---|---" + "|--:" * len(columns) + "|")
    slowdowns = []
    for dtype in TOLERANCES:
        for name, draw in scenes.SCENES.items():
            scene = draw(arguments.side, rng).astype(dtype)
            kernels = [scenes.KERNELS[each](arguments.radius) for each in arguments.kernels]
            races = [race(scene, kernel.astype(dtype), rng) for kernel in kernels]
            slowdowns += [each.over_noise for each in races]
            print("| " + " | ".join([name, dtype, *cells_of(races)]) + " |", flush=True)
    print(
        f"\nOver all {len(slowdowns)}, the time over that of noise is "
        f"{np.median(slowdowns):.2f} at the median and {max(slowdowns):.2f} at worst."
    )


if __name__ == "__main__":
    main()
