"""Times `faltung filter` against `vips conv` and `vips gaussblur` on large TIFF files.

Each run is a whole process, from file to file, with the same taps, border and thread count.
A FITS cube is timed against Astropy and SciPy, without the time that Python takes to start.
"""

import argparse
import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from astropy.io import fits
from numpy.typing import NDArray
from scipy import ndimage

COMMAND = os.environ.get("FALTUNG_COMMAND", str(Path(__file__).parents[1] / "build/bin/faltung"))
IMAGES = {"gray8": ("uint8", 1), "rgb8": ("uint8", 3), "float": ("float32", 1)}
KERNELS = ["disk:1.5", "disk:15", "gaussian:1", "gaussian:20"]
CUBE_SIDE = 256
CUBE_KERNELS = ["disk:1.5", "disk:5"]
STRIP_ROWS = 16
SAMPLES = 300
MEMORY_CAP = 4 << 30
LEAST_AMPLITUDE = 0.001  # Where vips gaussblur cuts its kernel off. It allows no less.
TOLERANCE = 0.01  # In levels of 255, beside the half level of rounding to an integer.
LONG_RUN = 10.0  # Seconds after which a run is not repeated.


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    finished: bool

    def __str__(self) -> str:
        taken = f"{self.seconds:.2f} s" if self.finished else f"> {self.seconds:.0f} s"
        return f"{taken}, {self.peak_bytes / 2**20:.0f} MiB"


def write_image(path: Path, side: int, dtype: str, channels: int) -> None:
    rng = np.random.default_rng(0)
    pixel = (channels,) if channels > 1 else ()

    def strips() -> Iterator[bytes]:
        for top in range(0, side, STRIP_ROWS):
            shape = (min(STRIP_ROWS, side - top), side, *pixel)
            yield rng.integers(0, 256, shape, np.uint8).astype(dtype).tobytes()

    tifffile.imwrite(
        path, strips(), shape=(side, side, *pixel), dtype=dtype, rowsperstrip=STRIP_ROWS
    )
    os.sync()


def taps_of(kernel: str) -> NDArray[np.float64]:
    shape, size = kernel.split(":")[0], float(kernel.split(":")[1])
    reach = size if shape == "disk" else size * math.sqrt(-2 * math.log(LEAST_AMPLITUDE))
    offsets = np.arange(-int(reach), int(reach) + 1.0)
    squares = offsets[:, None] ** 2 + offsets**2
    # The slope keeps the smallest disk, a box, from being separable.
    disk = (squares <= size**2) * (4 * size**2 - squares)
    taps: NDArray[np.float64] = disk if shape == "disk" else np.exp(-squares / (2 * size**2))
    return taps / float(taps.sum())


def command_lines(kernel: str, folder: Path, threads: int) -> dict[str, list[str]]:
    taps = taps_of(kernel)
    np.save(folder / "taps.npy", taps)
    np.savetxt(folder / "taps.mat", taps, header=f"{len(taps)} {len(taps)} 1 0", comments="")
    shape, size = kernel.split(":")
    theirs = (
        "conv in.tif out.tif taps.mat"
        if shape == "disk"
        else f"gaussblur in.tif out.tif {size} --min-ampl {LEAST_AMPLITUDE}"
    )
    ours = f"filter in.tif --kernel taps.npy --border edge --threads {threads} -o out.tif"
    return {
        "faltung": [str(Path(COMMAND).resolve()), *ours.split()],
        "vips": f"vips {theirs} --precision float --vips-concurrency {threads}".split(),
    }


def timed(line: list[str], folder: Path, limit: float) -> Run:
    """The peak is read from /proc: a child's rusage would count this process's memory too."""
    (folder / "out.tif").unlink(missing_ok=True)
    os.sync()
    peak = 0
    start = time.perf_counter()
    with subprocess.Popen(line, cwd=folder) as child:
        resource.prlimit(child.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        while child.poll() is None:
            with suppress(IndexError):
                status = Path(f"/proc/{child.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
            if time.perf_counter() - start > limit:
                child.kill()
                return Run(limit, peak, finished=False)
            time.sleep(0.005)
    if child.returncode != 0:
        sys.exit(f"{' '.join(line)} ended with status {child.returncode}")
    return Run(time.perf_counter() - start, peak, finished=True)


def is_right(folder: Path, taps: NDArray[np.float64]) -> bool:
    """At the corners and on a random sample, against a float64 direct sum."""
    image: Any = tifffile.memmap(folder / "in.tif", mode="r")
    result: Any = tifffile.memmap(folder / "out.tif", mode="r")
    last = len(image) - 1
    offsets = np.arange(len(taps)) - len(taps) // 2
    places = np.random.default_rng().integers(0, last + 1, (SAMPLES, 2)).tolist()
    tolerance = TOLERANCE + (0.5 if result.dtype.kind == "u" else 0)
    for row, column in [(0, 0), (0, last), (last, 0), (last, last), *places]:
        window = image[np.ix_((row + offsets).clip(0, last), (column + offsets).clip(0, last))]
        if not np.all(np.abs(result[row, column] - np.tensordot(taps, window)) <= tolerance):
            return False
    return bool(result.shape == image.shape)


def compare(kernel: str, folder: Path, options: argparse.Namespace) -> dict[str, Run]:
    lines = command_lines(kernel, folder, options.threads)
    runs: dict[str, list[Run]] = {name: [] for name in lines}
    for _ in range(options.repeats):
        for name, line in lines.items():
            if runs[name] and runs[name][0].seconds > LONG_RUN:
                continue
            runs[name].append(timed(line, folder, options.limit))
            if runs[name][-1].finished and not is_right(folder, taps_of(kernel)):
                sys.exit(f"{name} is wrong with {kernel}")
    return {name: min(each, key=lambda run: run.seconds) for name, each in runs.items()}


def compare_cube(kernel: str, folder: Path, options: argparse.Namespace) -> tuple[Run, float]:
    line = command_lines(kernel, folder, options.threads)["faltung"]
    line = [word.replace(".tif", ".fits") for word in line]
    ours, theirs = [], []
    for _ in range(2 * options.repeats + 1):
        cube = np.random.default_rng().random((CUBE_SIDE,) * 3, np.float32)
        fits.writeto(folder / "in.fits", cube, overwrite=True)
        for name in ["out.fits", "peer.fits"]:
            (folder / name).unlink(missing_ok=True)
        ours.append(timed(line, folder, options.limit))
        start = time.perf_counter()
        data, header = fits.getdata(folder / "in.fits", header=True)
        result = ndimage.convolve(data, taps_of(kernel)[None], mode="nearest")
        fits.writeto(folder / "peer.fits", result, header)
        theirs.append(time.perf_counter() - start)
        if not np.allclose(fits.getdata(folder / "out.fits"), result, rtol=1e-6, atol=0):
            sys.exit(f"faltung is wrong with {kernel} on the cube")
    return min(ours, key=lambda run: run.seconds), min(theirs)


def size_of(kernel: str) -> str:
    return "{}\u00d7{}".format(*taps_of(kernel).shape)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=20_000)
    parser.add_argument("--images", nargs="*", choices=IMAGES, default=list(IMAGES))
    parser.add_argument("--kernels", nargs="+", default=KERNELS, metavar="disk:R|gaussian:SIGMA")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--limit", type=float, default=15, help="seconds for one run")
    parser.add_argument("--folder", help="for the files, which take up to 6 GB")
    options = parser.parse_args()

    print("| Image | Kernel | Taps | faltung | vips | Ratio |\n|---|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        for image in options.images:
            write_image(Path(name, "in.tif"), options.side, *IMAGES[image])
            for kernel in options.kernels:
                ours, theirs = compare(kernel, Path(name), options).values()
                ratio = f"{'' if theirs.finished else '> '}{theirs.seconds / ours.seconds:.1f}"
                taps = size_of(kernel)
                print(f"| {image} | {kernel} | {taps} | {ours} | {theirs} | {ratio} |", flush=True)
        print("\n| FITS cube | Taps | faltung | Astropy and SciPy | Ratio |\n|---|--:|--:|--:|--:|")
        for kernel in CUBE_KERNELS:
            ours, peer = compare_cube(kernel, Path(name), options)
            cells = f"{size_of(kernel)} | {ours} | {peer:.2f} s | {peer / ours.seconds:.1f}"
            print(f"| {CUBE_SIDE}\u00b3 float32 | {cells} |", flush=True)


if __name__ == "__main__":
    main()
