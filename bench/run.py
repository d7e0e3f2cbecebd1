"""Times faltung beside its peers, and prints a Markdown table of ratios.

Each contender runs alone, in a child process with a memory cap, on the same number of threads.
"""

import argparse
import contextlib
import json
import os
import select
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import faltung
import workloads
from contenders import OURS, contenders
from measure import LONG_CALL
from workloads import Conv, Gray

TIME_LIMIT = 180  # Seconds for one turn.
TURN = 0.3  # Seconds of repeats, refilling included.
CLOSE = 1.5  # A second peer within this factor of the first may only have been unlucky.
COLUMNS = ["Workload", "Kernel", "faltung", "Fastest peer", "Ratio", "Target", "Bandwidth"]

# What holds each library to AVX2, by its own documentation.
AVX2 = {
    "FALTUNG_SIMD": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENCV_CPU_DISABLE": "AVX512_SKX",
    "OPENCV_IPP": "avx2",
}


@dataclass
class Result:
    seconds: float = float("inf")
    error: float = float("nan")
    failure: str = ""

    def __str__(self) -> str:
        return self.failure or f"{milliseconds(self.seconds)} ms"


def milliseconds(seconds: float) -> str:
    value = seconds * 1e3
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


class Child:
    """A contender's process, which sleeps between its turns."""

    def __init__(self, work: Conv | Gray, name: str, threads: int, memory: int) -> None:
        script = str(Path(__file__).with_name("measure.py"))
        self.result = Result()
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115 (close() closes it)
        self._process = subprocess.Popen(
            [sys.executable, script, work.name, name, str(threads), str(memory)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
            env={**os.environ, "OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"},
        )

    def take_turn(self, seconds: float) -> None:
        requests, replies = self._process.stdin, self._process.stdout
        if self.result.failure or requests is None or replies is None:
            return
        with contextlib.suppress(BrokenPipeError):
            print(seconds, file=requests, flush=True)
        if not select.select([replies], [], [], TIME_LIMIT)[0]:
            self._process.kill()
            self.result = Result(failure=f"over {TIME_LIMIT} s")
        elif not (reply := replies.readline()):
            status = f"status {self._process.wait()}"
            self._log.seek(0)
            last_words = self._log.read().strip().splitlines() or [status]
            self.result = Result(failure=f"failed ({last_words[-1][:100]})")
        elif not (report := json.loads(reply))["right"]:
            self.result = Result(failure=f"WRONG (error {report['error']:.1e})")
        elif report["seconds"] < self.result.seconds:
            self.result = Result(report["seconds"], report["error"])

    def close(self) -> None:
        if not self._log.closed:
            self._process.kill()
            self._process.communicate()
            self._log.close()


def race(
    work: Conv | Gray, names: list[str], threads: int, memory: int, rounds: int
) -> dict[str, Result]:
    """A shared machine has slow spells, so faltung and the fastest peers take further turns."""
    children: dict[str, Child] = {}
    finalists: list[Child] = []
    with contextlib.ExitStack() as stack:
        for name in names:
            children[name] = Child(work, name, threads, memory)
            stack.callback(children[name].close)
            children[name].take_turn(TURN)
            ours, *peers = children.values()
            peers.sort(key=lambda peer: peer.result.seconds)
            close = [p for p in peers[:2] if p.result.seconds <= CLOSE * peers[0].result.seconds]
            finalists = [ours, *close]
            for peer in peers[len(close) :]:
                peer.close()
        for turn in range(1, rounds):
            for child in finalists:
                if turn == 1 or child.result.seconds < LONG_CALL:
                    child.take_turn(TURN)
    return {name: child.result for name, child in children.items()}


def table_row(work: Conv | Gray, results: dict[str, Result], bandwidth: float) -> dict[str, str]:
    ours = results[OURS]
    peers = {name: result for name, result in results.items() if name != OURS}
    peers = peers or {"": Result(failure="not run")}
    best = min(peers, key=lambda name: peers[name].seconds)
    ratio = peers[best].seconds / ours.seconds
    return {
        "Workload": work.name,
        "Kernel": f"{work.kernel_h}\u00d7{work.kernel_w}" if isinstance(work, Conv) else "1\u00d71",
        "faltung": str(ours),
        "Fastest peer": f"{best}, {peers[best]}",
        "Ratio": "-" if ours.failure or peers[best].failure else f"{ratio:#.3g}".rstrip("."),
        "Target": f"{work.target:g}",
        "Bandwidth": f"{work.least_bytes / ours.seconds / bandwidth:.0%}",
        "Error": f"{ours.error:.0e}",
        "Others": "; ".join(f"{name} {each}" for name, each in peers.items() if name != best),
    }


def main() -> int:
    everything = workloads.load()
    suites = list(dict.fromkeys(work.suite for work in everything))
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help=f"workloads, or suites: {', '.join(suites)}, all")
    parser.add_argument("--threads", type=int, help="by default, all cores")
    parser.add_argument("--memory", type=float, default=0.6 * physical / 2**30, help="cap in GiB")
    parser.add_argument("--rounds", type=int, default=8, help="turns for the finalists")
    parser.add_argument("--avx2", action="store_true", help="hold every contender to AVX2")
    parser.add_argument("--brief", action="store_true", help="leave out errors and slower peers")
    parser.add_argument("--alone", action="store_true", help="time faltung without the peers")
    arguments = parser.parse_args()
    unknown = set(arguments.names) - {"all", *suites, *(work.name for work in everything)}
    if unknown:
        parser.error(f"there is no suite or workload {', '.join(sorted(unknown))}")
    if arguments.avx2:
        os.environ.update(AVX2)
    threads = faltung.info()["threads"] if arguments.threads is None else arguments.threads
    if threads < 1 or arguments.memory <= 0:
        parser.error("--threads and --memory must be positive")

    memory = int(arguments.memory * 2**30)
    flops, bandwidth = faltung._core.measure_limits(threads)
    limits = f"{flops / 1e9:.0f} GFLOP/s and {bandwidth / 1e9:.1f} GB/s"
    print(f"The limits of {threads} threads with {faltung.info()['simd']} are {limits}.\n")
    columns = COLUMNS if arguments.brief else [*COLUMNS, "Error", "Others"]
    print(f"| {' | '.join(columns)} |\n|---|---{'|--:' * (len(columns) - 2)}|", flush=True)
    failed = False
    for work in everything:
        if {"all", work.suite, work.name}.isdisjoint(arguments.names):
            continue
        names = [OURS] if arguments.alone else list(contenders(work, memory))
        if isinstance(work, Gray):  # Shared machines' bandwidth drifts from minute to minute.
            _, bandwidth = faltung._core.measure_limits(threads)
        results = race(work, names, threads, memory, arguments.rounds)
        failed = failed or bool(results[OURS].failure)
        row = table_row(work, results, bandwidth)
        print(f"| {' | '.join(row[column] for column in columns)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
