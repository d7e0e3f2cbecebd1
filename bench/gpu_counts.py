"""Counts what can be counted of the GPU's kernels without a card, and prints docs/gpu.md's tables.

It needs nvcc, and the build of `make build-tests`.
"""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from skimage import color, data

import workloads
from workloads import Array, Conv

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build"
CARDS = "sm_80", "sm_89", "sm_90", "sm_100", "sm_120"
# Triton, which PyTorch installs, has these tools too.
TOOLS = f"{os.environ['PATH']}:{Path(torch.__file__).parents[1]}/triton/backends/nvidia/bin"
WORKS = {work.name: work for work in workloads.load() if isinstance(work, Conv)}
# A warp's instruction on an A100, with the model's factor.
INSTRUCTION_SECONDS = 1.26 / (4 * 108 * 1.41e9)

Code = list[tuple[int, str, str]]  # Each instruction's address, operation and operands.


def tool(*arguments: str | Path) -> str:
    program = shutil.which(str(arguments[0]), path=TOOLS) or arguments[0]
    return subprocess.check_output([program, *arguments[1:]], text=True, env={"PATH": TOOLS})


@functools.cache
def compiled(source: str, cards: tuple[str, ...] = CARDS[:1]) -> Path:
    target = BUILD / "counts" / f"{Path(source).stem}-{len(cards)}.fatbin"
    target.parent.mkdir(exist_ok=True)
    flags = [
        "-std=c++20",
        "--expt-relaxed-constexpr",
        "-arch=compute_80",
        "-code=" + ",".join(cards),
    ]
    tool(
        "nvcc", *flags, f"-I{ROOT}/include", f"-I{ROOT}/src", "-fatbin", ROOT / source, "-o", target
    )
    return target


def resources(binary: Path) -> list[tuple[str, int, int]]:
    """Each kernel's name, registers and bytes of stack, for each card."""
    report = tool("cuobjdump", "--dump-resource-usage", binary)
    found = re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", report)
    return [(name, int(used), int(stack) + int(local)) for name, used, stack, local in found]


@functools.cache
def machine_code(source: str) -> dict[str, Code]:
    """For sm_80, without the subroutines that follow the last exit."""
    kernels = {}
    for text in tool("cuobjdump", "-sass", compiled(source)).split("Function : ")[1:]:
        lines = re.findall(r"/\*([0-9a-f]{4,})\*/\s+(?:@\S+\s+)?([A-Z0-9]+)([^;]*);", text)
        code = [(int(address, 16), operation, rest) for address, operation, rest in lines]
        last = max(at for at, line in enumerate(code) if line[1] == "EXIT")
        kernels[text.split()[0]] = code[: last + 1]
    return kernels


def kernel(source: str, name: str) -> Code:
    return next(code for own, code in machine_code(source).items() if name in own)


def loops(code: Code) -> list[Counter[str]]:
    """The operations of each, shortest first."""
    found = []
    for end, operation, rest in code:
        target = re.search(r"0x([0-9a-f]+)", rest)
        if operation == "BRA" and target and (start := int(target[1], 16)) < end:
            found.append(Counter(each for address, each, _ in code if start <= address <= end))
    return sorted(found, key=Counter.total)


def loop_with(code: Code, **counts: int) -> int:
    """The length of the shortest loop that has just so many of those operations."""
    return next(
        each.total() for each in loops(code) if all(each[k] == n for k, n in counts.items())
    )


FFT, DIRECT = (f"src/cuda/algorithms/{name}.cu" for name in ("fft", "direct"))


def instruction_counts() -> dict[str, float]:
    """By their names in src/cuda/schedules/machine_code.h."""
    stages = "tests/cuda/counts/stages.cu"
    names = "TileSetup", "StagedRows", "NarrowRows", "ForwardBand", "InverseBand", "Marking"
    counts: dict[str, float] = {name: len(kernel(stages, name)) for name in names}
    inverse, direct = kernel(FFT, "invert_outputs"), kernel(DIRECT, "sum_directlyIfLi16")
    tensor = kernel(FFT, "tensor_cores")
    return counts | {
        "MixedRow": loop_with(kernel(stages, "MixedRow"), LDS=8),
        "StoredRow": loop_with(inverse, STG=8) / 4,
        "WitnessRound": loop_with(inverse, LDG=4, FFMA=4),
        "ProductStep": loop_with(kernel(FFT, "multiply_columnsILi7"), FFMA=1152),
        "TensorStep": loop_with(tensor, HMMA=96),
        "TensorEnds": len(tensor) - loop_with(tensor, HMMA=96),
        "BandedRow": loop_with(kernel(DIRECT, "sum_banded"), HMMA=12, LDG=1),
        "StagedInput": loop_with(direct, LDGSTS=4) / 4,
        "StagedTap": loop_with(direct, LDG=1, STS=1, SEL=1),
        "StoredOutput": loop_with(direct, STG=4) / 4,
        "MeasuredTap": loop_with(kernel(FFT, "measure_filtersIf"), LDG=4) / 4,
        "TalliedInput": loop_with(kernel(FFT, "tally_rows"), LDG=4, FMNMX=4) / 4,
    }


def instructions_for_each_product(taps: int) -> dict[str, float]:
    """In the direct sum's loop over the rows of a run of so many taps."""
    shares = {
        "16 pixels": ("Li16ELi1", 16),
        "8 pixels": ("Li8ELi1", 8),
        "8 channels": ("Li8ELi8", 64),
    }
    return {
        name: loop_with(kernel(DIRECT, f"sum_directlyIf{mangled}"), FFMA=taps * sums)
        / (taps * sums)
        for name, (mangled, sums) in shares.items()
    }


class Launch(NamedTuple):
    """The first five are the model's, and the others are counted, in requests of a warp."""

    seconds: float
    roofline: float
    bytes: float
    issued: float
    shared_bytes: float
    global_requests: float
    sectors: float
    needed_sectors: float
    shared_requests: float
    wavefronts: float
    needed_wavefronts: float

    @property
    def sector_ratio(self) -> float:
        return self.sectors / self.needed_sectors

    @property
    def conflicts(self) -> float:
        return self.wavefronts / self.needed_wavefronts - 1 if self.wavefronts else 0


@functools.cache
def counter() -> Path:
    subprocess.run(
        ["cmake", "--build", BUILD, "--target", "faltung_counts"],
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return BUILD / "bin/faltung_counts"


def counted(*arguments: str | Path) -> tuple[str, dict[str, Launch]]:
    plan, *lines = subprocess.check_output([counter(), *arguments], text=True).splitlines()
    sums: dict[str, Array] = {}
    for name, *numbers in (line.split("\t") for line in lines):
        sums[name] = sums.get(name, 0) + np.array(numbers, float)
    return plan, {name: Launch(*each) for name, each in sums.items()}


def scenes_for(work: Conv, rng: np.random.Generator) -> dict[str, Array]:
    gray = color.rgb2gray(data.astronaut())
    corners = rng.integers(
        0, 513 - np.array(work.input_shape[2:]), (work.batch * work.in_channels, 2)
    )
    crops = [gray[top : top + work.height, left : left + work.width] for top, left in corners]
    noise = rng.standard_normal(work.input_shape)
    return {"noise": noise, "ReLU": np.maximum(noise, 0), "photograph": np.array(crops)}


def time_over_noise(name: str, **smaller: Any) -> dict[str, float]:
    """The model's time, plus what the guard's requests show of its further work on a smaller layer.

    A round of witnesses has four requests. The mending has about 18 instructions for each.
    """
    work = replace(WORKS[name], **smaller)
    rng = np.random.default_rng(0)
    for_witness = instruction_counts()["WitnessRound"] / 4
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "input"), Path(folder, "weight")
        rng.standard_normal(work.weight_shape, np.float32).tofile(files[1])
        for scene, values in scenes_for(work, rng).items():
            values.astype(np.float32).tofile(files[0])
            launches = counted(*work.numbers, *files)[1]
            judging = launches.get("tiles") or launches["inverse transforms"]
            mending = launches["guard: mending"]
            seconds[scene] = INSTRUCTION_SECONDS * (
                for_witness * judging.global_requests
                + 18 * (mending.global_requests + mending.shared_requests)
            )
    share = np.prod(WORKS[name].output_shape) / np.prod(work.output_shape)
    whole = sum(each.seconds for each in counted(*WORKS[name].numbers)[1].values())
    on_noise = seconds.pop("noise")
    return {scene: 1 + max(0, own - on_noise) * share / whole for scene, own in seconds.items()}


# Each keeps its row's kernel, terms and size of plane.
SLICES: dict[str, dict[str, int]] = {
    "kernelbot-2": {"batch": 1, "out_channels": 32},
    "replknet-stage1": {"batch": 2, "in_channels": 32, "out_channels": 32, "groups": 32},
    "per-sample-blur": {"in_channels": 2, "out_channels": 2, "groups": 2},
    "gabor-bank": {"out_channels": 4},
}


def tables() -> Iterator[list[list[str]]]:
    yield [
        ["Instructions of a thread", "Count"],
        *([k, f"{n:g}"] for k, n in instruction_counts().items()),
    ]
    ratios = instructions_for_each_product(7)
    yield [
        ["Direct sum, 7 taps", "Instructions for each multiply-add"],
        *([k, f"{n:.2f}"] for k, n in ratios.items()),
    ]
    rows = [["Kernel of kernelbot-5", "MB", "Instructions, G", "Roofline, ms", "Model, ms"]]
    launches = counted(*WORKS["kernelbot-5"].numbers)[1]
    for name, each in (
        launches | {"all": Launch(*np.sum(list(launches.values()), axis=0))}
    ).items():
        times = (f"{1e3 * seconds:.3f}" for seconds in (each.roofline, each.seconds))
        rows.append([name, f"{each.bytes / 1e6:.0f}", f"{each.issued / 1e9:.2f}", *times])
    yield rows
    rows = [["Workload", "Plan", "Model, ms", "Sectors over those needed", "Bank conflicts"]]
    for work in WORKS.values():
        if work.suite in ("kernelbot", "large"):
            plan, launches = counted(*work.numbers)
            milliseconds = 1e3 * sum(each.seconds for each in launches.values())
            sectors = max(each.sector_ratio for each in launches.values())
            conflicts = max(each.conflicts for each in launches.values())
            rows.append(
                [work.name, plan, f"{milliseconds:.3f}", f"{sectors:.2f}", f"{conflicts:.1%}"]
            )
    yield rows
    yield [
        ["Over noise", "ReLU", "A photograph"],
        *(
            [name, *(f"{n:.2f}" for n in time_over_noise(name, **less).values())]
            for name, less in SLICES.items()
        ),
    ]


def main() -> None:
    for heading, *rows in tables():
        lines = ["| " + " | ".join(cells) + " |" for cells in (heading, *rows)]
        print(
            lines[0],
            "|---" + "|--:" * (len(heading) - 1) + "|",
            *lines[1:],
            "",
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
