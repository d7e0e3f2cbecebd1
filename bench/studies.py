"""Compares faltung with itself: across sizes, layouts and inputs, with Filter, and unguarded.

The contenders of a comparison take turns in one process, under a memory cap, so that a shared
machine's slow spells fall on all of them.
"""

import argparse
import itertools
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import faltung
import hostile
import measure
import workloads
from contenders import OURS, Entry, contenders
from run import milliseconds
from workloads import Array, Conv

MEMORY = 12 << 30
WORKS = {work.name: work for work in workloads.load() if isinstance(work, Conv)}
CHOSEN: list[Conv] = []


def ours(work: Conv, *, channels_last: bool = False, kept: bool = False, **options: Any) -> Entry:
    n, c, h, w = work.input_shape
    x = np.empty((n, h, w, c) if channels_last else (n, c, h, w), work.dtype)
    x = x.transpose(0, 3, 1, 2) if channels_last else x
    weight = np.empty(work.weight_shape, work.dtype)
    options = {"stride": work.stride, "padding": work.pads, "groups": work.groups, **options}
    if not kept:
        return Entry([x, weight], lambda: faltung.conv2d(x, weight, **options))
    measure.refill(work, [x, weight], np.random.default_rng())
    apply = faltung.Filter(weight, **options)
    weight.flags.writeable = False
    return Entry([x, weight], lambda: apply(x))


def check(work: Conv, inputs: list[Array], output: Any, rng: np.random.Generator) -> None:
    error = measure.relative_error(work, inputs, np.asarray(output), rng)
    if not error <= measure.TOLERANCE:
        raise SystemExit(f"{work.name}: the output is wrong, by {error:.1e}")


def in_turns(entries: list[tuple[Conv, Entry]], seconds: float = 4) -> list[float]:
    """The least time of each, with new values before every call. A wrong output is an error."""
    rng = np.random.default_rng()
    best = [float("inf")] * len(entries)
    deadline = time.perf_counter() + seconds
    for turn in itertools.count():
        if turn >= 3 and time.perf_counter() > deadline:
            break
        for index, (work, entry) in enumerate(entries):
            measure.refill(work, entry.inputs, rng)
            start = time.perf_counter()
            output = entry.call()
            best[index] = min(best[index], time.perf_counter() - start)
            if turn == 0:
                check(work, entry.inputs, output, rng)
            del output
    return best


def compare(first: str, second: str, **change: Any) -> Iterator[list[str]]:
    yield ["Workload", f"{first}, ms", f"{second}, ms", "Ratio"]
    for work in CHOSEN:
        if change.get("channels_last") and work.in_channels == 1:
            continue
        plain, changed = in_turns([(work, ours(work)), (work, ours(work, **change))])
        yield [work.name, milliseconds(plain), milliseconds(changed), f"{changed / plain:.2f}"]


def layouts() -> Iterator[list[str]]:
    return compare("NCHW", "Channels-last", channels_last=True)


def filters() -> Iterator[list[str]]:
    return compare("conv2d", "Filter", kept=True)


def threads() -> Iterator[list[str]]:
    """Two separate calls share no work, so their speed-up is what the machine has to give."""
    yield ["Workload", "One thread, ms", "Two threads, ms", "Speed-up", "Of two separate calls"]
    rng = np.random.default_rng()

    def seconds(entry: Entry) -> float:
        start = time.perf_counter()
        entry.call()
        return time.perf_counter() - start

    with ThreadPoolExecutor(1) as helper:
        for work in CHOSEN:
            alone, beside, shared = entries = [ours(work, threads=count) for count in (1, 1, 2)]
            times: list[tuple[float, float, float]] = []
            deadline = time.perf_counter() + 12
            while len(times) < 5 or time.perf_counter() < deadline:
                measure.refill(work, alone.inputs, rng)
                one = seconds(alone)
                measure.refill(work, shared.inputs, rng)
                two = seconds(shared)
                for entry in alone, beside:
                    measure.refill(work, entry.inputs, rng)
                other = helper.submit(seconds, beside)
                times.append((one, two, 1 / (1 / seconds(alone) + 1 / other.result())))
            for entry in entries:
                check(work, entry.inputs, entry.call(), rng)
            one, two, apart = np.min(times, axis=0)
            ratios = [f"{one / each:.2f}" for each in (two, apart)]
            yield [work.name, milliseconds(one), milliseconds(two), *ratios]


def guard() -> Iterator[list[str]]:
    yield ["Workload", "Fast, ms", "Default, ms", "Ratio"]
    for work in CHOSEN:
        fast, guarded = paired(work, {"precision": "fast"}, {})
        ratio = np.median(guarded / fast)
        yield [work.name, milliseconds(fast.min()), milliseconds(guarded.min()), f"{ratio:.3f}"]


def paired(work: Conv, *variants: dict[str, Any]) -> list[Array]:
    """Times of calls on the same arrays that differ by a few percent, in a random order."""
    rng = np.random.default_rng()
    x, weight = inputs = ours(work).inputs
    times: list[list[float]] = [[] for _ in variants]
    deadline = time.perf_counter() + 3
    while len(times[0]) < 21 or time.perf_counter() < deadline:
        if len(times[0]) % 8 == 0:
            measure.refill(work, inputs, rng)
        for index in rng.permutation(len(variants)):
            start = time.perf_counter()
            output = faltung.conv2d(
                x, weight, None, work.stride, work.pads, 1, work.groups, **variants[index]
            )
            times[index].append(time.perf_counter() - start)
            if len(times[index]) == 1:
                check(work, inputs, output, rng)
            del output
    return [np.array(each) for each in times]


def call() -> Iterator[list[str]]:
    yield ["Image", "Kernel", "faltung, \u00b5s", "`filter2D`, \u00b5s", "Ratio"]
    import cv2

    rng = np.random.default_rng()
    for side, taps in (8, 3), (32, 3), (32, 7), (128, 3):
        work = replace(WORKS["image-3"], height=side, width=side, kernel_h=taps, kernel_w=taps)
        inputs = ours(work).inputs
        x, weight = (array[0, 0] for array in inputs)
        calls: list[Callable[[], Any]] = [
            partial(faltung.conv2d, x, weight, padding="same"),
            partial(cv2.filter2D, x, -1, weight, borderType=cv2.BORDER_CONSTANT),
        ]
        best = [float("inf")] * len(calls)
        for _, (index, each) in itertools.product(range(3000), enumerate(calls)):
            measure.refill(work, inputs, rng)
            start = time.perf_counter()
            each()
            best[index] = min(best[index], time.perf_counter() - start)
        for each in calls:
            check(work, inputs, each()[None, None], rng)
        times = [f"{1e6 * each:.2f}" for each in best]
        yield [f"{side}\u00b2", f"{taps}\u00d7{taps}", *times, f"{best[1] / best[0]:.2f}"]


def hostile_inputs() -> Iterator[list[str]]:
    yield ["Input", "ms", "Over clean data", "Over the direct sum of this input"]
    work, rng = WORKS["image-31"], np.random.default_rng()
    clean, changed = ours(work), ours(work)
    x, weight = changed.inputs
    calls: list[Callable[[], Any]] = [
        clean.call,
        changed.call,
        lambda: faltung.conv2d(x, weight, padding=work.pads, algorithm="direct"),
    ]
    for name, pattern in hostile.PATTERNS.items():
        best = [float("inf")] * len(calls)
        for _ in range(5):
            for entry in clean, changed:
                measure.refill(work, entry.inputs, rng)
                entry.inputs[1] /= np.abs(entry.inputs[1]).sum()  # So that no sum overflows.
            pattern(x, rng)
            for index, call in enumerate(calls):
                start = time.perf_counter()
                call()
                best[index] = min(best[index], time.perf_counter() - start)
        if not hostile.keeps_the_promise(work, changed.inputs, changed.call(), rng):
            raise SystemExit(f"{name}: the output is wrong")
        yield [name, milliseconds(best[1]), f"{best[1] / best[0]:.2f}", f"{best[1] / best[2]:.2f}"]


def sizes() -> Iterator[list[str]]:
    image = replace(WORKS["image-3"], height=2048, width=2048)
    names = [name for name in contenders(image, MEMORY) if name != "torch NHWC"]  # One channel.
    yield ["Kernel", *names, "Ratio"]
    for side in 3, 5, 7, 9, 13, 15, 21, 31, 45, 63, 91, 127, 181, 255:
        work = replace(image, kernel_h=side, kernel_w=side)
        field = contenders(work, MEMORY)
        # One at a time, since a peer's threads spin for a while after its call.
        times = {
            name: in_turns([(work, field[name](faltung.info()["threads"]))], 0.8)[0]
            for name in names
            if name in field
        }
        cells = [milliseconds(times[name]) if name in times else "" for name in names]
        own = times.pop(OURS)
        yield [str(side), *cells, f"{min(times.values()) / own:.1f}"]


def sweep() -> Iterator[list[str]]:
    yield ["Kernel", "Algorithm", "faltung, ms", "Over the size before", "Fastest peer", "Ratio"]
    image = replace(WORKS["image-3"], height=2048, width=2048)
    before = image
    for side in range(3, 256, 2):
        work = replace(image, kernel_h=side, kernel_w=side)
        field = contenders(work, MEMORY)
        # PyTorch's direct sum takes seconds from here on.
        peers = [name for name in field if name != OURS and (side < 9 or "torch N" not in name)]
        entries = [(work, field[name](faltung.info()["threads"])) for name in peers]
        now, last = in_turns([(work, ours(work)), (before, ours(before))], 0.4)
        peer, name = min(zip(in_turns(entries, 0), peers, strict=True))
        weight = np.random.default_rng().standard_normal(work.weight_shape)
        plan = faltung.explain(entries[0][1].inputs[0], weight, padding=work.pads)
        cells = [str(side), plan.algorithm, milliseconds(now), f"{now / last:.2f}"]
        yield [*cells, f"{name} {milliseconds(peer)} ms", f"{peer / now:.1f}"]
        before = work


def scaling() -> Iterator[list[str]]:
    yield ["Workload", "Change", "Before, ms", "After, ms", "Ratio", "Workspace after, MiB"]

    def row(work: Conv, label: str, grown: Conv, **options: Any) -> list[str]:
        entry = ours(grown, **options)
        before, after = in_turns([(work, ours(work)), (grown, entry)])
        x, w = entry.inputs
        plan = faltung.explain(x, w, None, grown.stride, grown.pads, 1, grown.groups, **options)
        times = [milliseconds(before), milliseconds(after), f"{after / before:.1f}"]
        return [work.name, label, *times, f"{plan.workspace_bytes / 2**20:.1f}"]

    for name in "kernelbot-2", "replknet-stage1", "few-channels", "resnet-3x3", "convnext-7x7":
        yield row(WORKS[name], "10x the batch", replace(WORKS[name], batch=10 * WORKS[name].batch))
    for name in "kernelbot-2", "gabor-bank", "image-7", "image-31", "gaussian-51", "raster-f64":
        work = WORKS[name]
        # Of the outputs, too, where there is no padding.
        grown = replace(work, height=5 * work.height, width=2 * work.width)
        if work.padding == "valid":
            rows, columns = work.output_shape[2:]
            grown = replace(work, height=work.height + 4 * rows, width=work.width + columns)
        yield row(work, "10x the pixels", grown)
    work = WORKS["kernelbot-5"]
    yield row(work, "max_workspace of 32 MiB", work, max_workspace=32 << 20)


STUDIES = {
    "sizes": sizes,
    "sweep": sweep,
    "scaling": scaling,
    "layouts": layouts,
    "filter": filters,
    "threads": threads,
    "call": call,
    "guard": guard,
    "hostile": hostile_inputs,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument(
        "names", nargs="*", help="workloads or suites, for layouts, filter, threads and guard"
    )
    arguments = parser.parse_args()
    study = STUDIES[arguments.study]
    CHOSEN.extend(
        work
        for work in WORKS.values()
        if {work.name, work.suite}
        & set(arguments.names or ["kernelbot", "large", "image", "small"])
    )
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for index, cells in enumerate(study()):
        print("| " + " | ".join(cells) + " |", flush=True)
        if index == 0:
            print("|---" + "|--:" * (len(cells) - 1) + "|")


if __name__ == "__main__":
    main()
