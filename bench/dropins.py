"""Times each drop-in beside its original, in turns, with new values before every call."""

import importlib
import resource
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from run import milliseconds

MEMORY = 8 << 30
SECONDS = 1.5
ORIGINALS = {"signal": "scipy.signal", "ndimage": "scipy.ndimage", "cv": "cv2"}


@dataclass
class Call:
    function: str
    dtype: str
    image: tuple[int, ...]
    kernel: tuple[int, ...]
    options: dict[str, Any] = field(default_factory=dict)


SAME = {"mode": "same"}
CALLS = [
    Call("signal.convolve2d", "float64", (512, 512), (31, 31), SAME),
    Call("signal.fftconvolve", "float32", (2048, 2048), (63, 63), SAME),
    Call("signal.fftconvolve", "complex64", (1024, 1024), (31, 31), SAME),
    Call("signal.fftconvolve", "float64", (512, 512), (512, 512)),
    Call("signal.oaconvolve", "float32", (4_000_000,), (2001,)),
    Call("signal.convolve", "float64", (1_000_000,), (31,)),
    Call("signal.correlate", "float64", (100_000,), (100_000,)),
    Call("signal.convolve", "float64", (1000,), (10,)),
    Call("ndimage.convolve", "float32", (8, 8), (3, 3)),
    Call("ndimage.convolve", "float32", (2048, 2048), (3, 3)),
    Call("ndimage.convolve", "uint16", (1024, 1024), (21, 21)),
    Call("cv.filter2D", "uint8", (8, 8), (3, 3)),
    Call("cv.filter2D", "float32", (2048, 2048), (31, 31)),
    Call("cv.filter2D", "uint8", (2048, 2048, 3), (31, 31)),
    Call("cv.filter2D", "uint8", (2048, 2048, 3), (5, 5)),
    Call("cv.filter2D", "uint8", (2048, 2048, 3), (3, 3)),
]


def race(call: Call) -> list[float]:
    module, name = call.function.split(".")
    functions = [
        getattr(importlib.import_module(each), name)
        for each in (f"faltung.{module}", ORIGINALS[module])
    ]
    rng = np.random.default_rng()
    image = np.empty(call.image, call.dtype)
    kernel = np.empty(call.kernel, np.result_type(image, np.float32))
    arguments = (image, -1, kernel) if module == "cv" else (image, kernel)
    best, deadline, turns = [np.inf, np.inf], time.perf_counter() + SECONDS, 0
    while (turns := turns + 1) <= 3 or time.perf_counter() < deadline:
        image[...] = 255 * rng.random(image.shape, np.float32)
        kernel[...] = rng.random(kernel.shape) * 2 / kernel.size * 0.6
        results = []
        for index, function in enumerate(functions):
            start = time.perf_counter()
            results.append(function(*arguments, **call.options))
            best[index] = min(best[index], time.perf_counter() - start)
    gap = np.abs(results[0].astype(np.complex64) - results[1]).max()
    if not gap <= (1 if image.dtype.kind == "u" else 1e-3):
        raise SystemExit(f"{call}: the results differ by {gap:.1e}")
    return best


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    print("| Function | Type | Input | Kernel | faltung | Original | Ratio |")
    print("|---|---|---|---|--:|--:|--:|")
    for call in CALLS:
        ours, theirs = race(call)
        shapes = " | ".join("\u00d7".join(map(str, each)) for each in (call.image, call.kernel))
        print(
            f"| `{call.function}` | {call.dtype} | {shapes} | {milliseconds(ours)} ms "
            f"| {milliseconds(theirs)} ms | {theirs / ours:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
