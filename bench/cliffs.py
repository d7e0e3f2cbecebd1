"""Times `signal.fftconvolve` on values that fade, and on few channels beside a long axis."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.signal

import scenes
from faltung import signal
from run import milliseconds
from workloads import Array

MEMORY = 8 << 30

Random = np.random.Generator


@dataclass
class Cliff:
    draw: Callable[[int, Random], tuple[Array, Array]]  # At so many tenths of its length.
    axes: tuple[int, ...]
    by_channel: bool = False


def spot(tenths: int, rng: Random) -> tuple[Array, Array]:
    rows = np.arange(1024 * tenths // 10) % 1024 - 512 + rng.random()
    return np.exp(-(rows[:, None] ** 2 + np.arange(-512, 512) ** 2) / 800), scenes.disk(127)


def bells(tenths: int, rng: Random) -> tuple[Array, Array]:
    first, second = (np.linspace(-1, 1, n) + rng.random() / 999 for n in (10_000 * tenths, 100_000))
    return 10 ** (-300 * first**2), 10 ** (-300 * second**2)


def stereo(tenths: int, rng: Random) -> tuple[Array, Array]:
    return rng.standard_normal((200_000 * tenths, 2)), rng.standard_normal((192_000, 1))


def with_itself(tenths: int, rng: Random) -> tuple[Array, Array]:
    sound = rng.standard_normal((2, 40_000 * tenths))
    return sound, sound


def fading(tenths: int, rng: Random) -> tuple[Array, Array]:
    def fade(length: int, decades: float) -> Array:
        return rng.standard_normal((2, length)) * np.logspace(0, -decades, length)

    return fade(200_000 * tenths, 12), fade(192_000, 5)


CLIFFS = {
    "A 1024\u00b2 spot of sigma 20, and a disk of radius 127": Cliff(spot, (0, 1)),
    "Two bells of 100,000 that fade through 300 decades": Cliff(bells, (0,)),
    "Sound (2e6, 2), and a response (192000, 1)": Cliff(stereo, (0,), by_channel=True),
    "(2, 400000) with itself": Cliff(with_itself, (1,), by_channel=True),
    "Sound (2, 2e6) that fades by 1e-12, and a decaying (2, 192000)": Cliff(fading, (1,)),
}


def check(first: Array, second: Array, axes: tuple[int, ...], result: Array, rng: Random) -> None:
    """A few outputs against the promise, by direct sums in long double."""
    for _ in range(40):
        at = [int(each) for each in rng.integers(result.shape)]
        left, right = [], []
        for axis, index in enumerate(at):
            sizes = first.shape[axis], second.shape[axis]
            own = np.arange(max(0, index - sizes[1] + 1), min(sizes[0], index + 1))
            left.append(own if axis in axes else [index % sizes[0]])
            right.append(index - own if axis in axes else [index % sizes[1]])
        terms = first[np.ix_(*left)].astype(np.longdouble) * second[np.ix_(*right)]
        allowed = 1e-10 * np.abs(terms).sum() + second.size * np.finfo(float).tiny
        if not abs(result[tuple(at)] - terms.sum()) <= allowed:
            raise SystemExit(f"the output at {at} is wrong")


def by_channel(first: Array, second: Array, axis: int) -> Callable[[], object]:
    one, other = (np.ascontiguousarray(np.moveaxis(each, axis, -1)) for each in (first, second))
    return lambda: [signal.fftconvolve(one[i], other[i % len(other)]) for i in range(len(one))]


def row(cliff: Cliff, rng: Random) -> list[str]:
    ours, theirs = (partial(each.fftconvolve, axes=cliff.axes) for each in (signal, scipy.signal))
    best: dict[str, float] = {}
    for turn in range(5):
        pair, longer = cliff.draw(10, rng), cliff.draw(100, rng)
        calls: dict[str, Callable[[], object]] = {"ours": partial(ours, *pair)}
        if cliff.by_channel:
            calls["channels"] = by_channel(*pair, cliff.axes[0])
        if turn < 3:
            calls["longer"] = partial(ours, *longer)
        calls["theirs"] = partial(theirs, *pair)
        for name, call in calls.items():
            start = time.perf_counter()
            result = call()
            best[name] = min(best.get(name, np.inf), time.perf_counter() - start)
            if turn == 0 and name in ("ours", "longer"):
                check(*(pair if name == "ours" else longer), cliff.axes, np.asarray(result), rng)
    own = best["ours"]
    return [
        milliseconds(own),
        f"{own / best['theirs']:.2f}",
        f"{own / best['channels']:.2f}" if cliff.by_channel else "",
        f"{best['longer'] / own:.1f}",
    ]


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    rng = np.random.default_rng()
    print("| Input | ms | Over SciPy | Over its channels one by one | Ten times the length |")
    print("|---|--:|--:|--:|--:|")
    for name, cliff in CLIFFS.items():
        print("| " + " | ".join([name, *row(cliff, rng)]) + " |", flush=True)


if __name__ == "__main__":
    main()
