"""Times every candidate plan and each of its kernels, on noise and on other scenes, for gpu-check.

Usage: gpu_plans.py PROGRAM TSV NAME..., where PROGRAM is the build's faltung_card_times, and the
names are workloads or suites. All times go to TSV, to refit the model from.
"""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import workloads
from workloads import Conv

TOLERANCE = 1e-4  # Of S.
NOISE = "noise"


class Launch(NamedTuple):
    workload: str
    scene: str
    plan: str
    error: float
    kernel: str
    measured: float  # These four are milliseconds.
    modelled: float
    memory: float
    rest: float


def launches_of(program: str, work: Conv) -> list[Launch]:
    text = subprocess.check_output([program, *work.numbers], text=True)
    return [
        Launch(work.name, scene, plan, float(error), kernel, *map(float, times))
        for scene, plan, error, kernel, *times in (line.split("\t") for line in text.splitlines())
    ]


def totals(launches: list[Launch], field: str, time: str = "measured") -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for each in launches:
        sums[getattr(each, field)] += getattr(each, time)
    return sums


def report(launches: list[Launch]) -> Iterator[str]:
    """Of one workload, whose first plan is the default."""
    name, usual = launches[0].workload, launches[0].plan
    on_noise = [each for each in launches if each.scene == NOISE]
    plans = totals(on_noise, "plan")
    best = min(plans, key=plans.__getitem__)
    own = [each for each in on_noise if each.plan == usual]
    yield f"{name}: {plans[usual]:.3f} ms, {usual}"
    if best != usual:
        yield f"  the fastest of {len(plans)}: {plans[best]:.3f} ms, {best}"
    modelled = totals(own, "kernel", "modelled")
    kernels = (f"{k} {ms:.3f} ({modelled[k]:.3f})" for k, ms in totals(own, "kernel").items())
    yield "  kernels, ms (modelled): " + "; ".join(kernels)
    scenes = totals([each for each in launches if each.scene != NOISE], "scene")
    yield "  over noise: " + "; ".join(f"{k} {ms / plans[usual]:.2f}" for k, ms in scenes.items())
    for scene, plan, error in sorted({each[1:4] for each in launches if each.error > TOLERANCE}):
        yield f"  WRONG by {error:.1e} of S: {plan}, on {scene}"


def fitted_factors(launches: list[Launch]) -> str:
    """Least relative squares, over the launches that are long enough to fill the card."""
    long = [each for each in launches if each.scene == NOISE and each.memory + each.rest > 0.02]
    if len(long) < 2:
        return "There are too few long launches to fit the model to."
    terms = np.array([[each.memory / each.measured, each.rest / each.measured] for each in long])
    memory, rest = np.linalg.lstsq(terms, np.ones(len(long)), rcond=None)[0]
    factors = f"memory {memory:.2f}, the rest {rest:.2f}"
    return f"Factors over an A100's peaks, from {len(long)} launches: {factors}."


def main() -> int:
    program, table, *names = sys.argv[1:]
    everything: list[Launch] = []
    for work in workloads.load():
        if not isinstance(work, Conv) or not {work.name, work.suite} & set(names):
            continue
        launches = launches_of(program, work)
        print("\n".join(report(launches)), flush=True)
        everything += launches
        rows = (Launch._fields, *everything)
        Path(table).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    print(fitted_factors(everything))
    return int(any(each.error > TOLERANCE for each in everything))


if __name__ == "__main__":
    sys.exit(main())
