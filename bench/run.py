"""Times faltung beside its peers, and prints a Markdown table of ratios.

Each contender runs alone, in a child process with a memory cap, on the same number of threads.
"""

import argparse
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import faltung
import workloads
from contenders import OURS, contenders
from workloads import Conv, Gray

TIME_LIMIT = 180  # Seconds for one contender.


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


def run_child(work: Conv | Gray, contender: str, threads: int, memory: int) -> Result:
    script = str(Path(__file__).with_name("measure.py"))
    command = [sys.executable, script, work.name, contender, str(threads), str(memory)]
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    try:
        child = subprocess.run(
            command, capture_output=True, text=True, timeout=TIME_LIMIT, env=environment
        )
    except subprocess.TimeoutExpired:
        return Result(failure=f"over {TIME_LIMIT} s")
    if child.returncode != 0:
        last_words = child.stderr.strip().splitlines() or [f"status {child.returncode}"]
        return Result(failure=f"failed ({last_words[-1][:100]})")
    report = json.loads(child.stdout.splitlines()[-1])
    if not report["right"]:
        return Result(failure=f"WRONG (error {report['error']:.1e})")
    return Result(report["seconds"], report["error"])


def race(
    work: Conv | Gray, names: list[str], threads: int, memory: int, rounds: int
) -> dict[str, Result]:
    """A shared machine has slow spells, so faltung and the fastest peer take further turns."""
    results = {name: run_child(work, name, threads, memory) for name in names}
    finalists = names[:1] + sorted(names[1:], key=lambda name: results[name].seconds)[:1]
    for name in finalists * (rounds - 1):
        if not results[name].failure:
            again = run_child(work, name, threads, memory)
            if again.failure or again.seconds < results[name].seconds:
                results[name] = again
    return results


def table_row(work: Conv | Gray, results: dict[str, Result], bandwidth: float) -> str:
    ours = results[OURS]
    peers = {name: result for name, result in results.items() if name != OURS}
    peers = peers or {"": Result(failure="not run")}
    best = min(peers, key=lambda name: peers[name].seconds)
    ratio = (
        "-" if ours.failure or peers[best].failure else f"{peers[best].seconds / ours.seconds:.2f}"
    )
    others = [f"{name} {result}" for name, result in peers.items() if name != best]
    if isinstance(work, Gray):
        others.append(
            f"faltung moves {16 * work.side**2 / ours.seconds / bandwidth:.0%} of the limit"
        )
    cells = [
        work.name,
        ours,
        f"{best} {peers[best]}",
        ratio,
        f"{work.target:g}",
        f"{ours.error:.0e}",
        "; ".join(others),
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def main() -> int:
    everything = workloads.load()
    suites = list(dict.fromkeys(work.suite for work in everything))
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="+", help=f"workloads, or suites: {', '.join(suites)}, all")
    parser.add_argument("--threads", type=int, default=faltung.info()["threads"])
    parser.add_argument("--memory", type=float, default=0.6 * physical / 2**30, help="cap in GiB")
    parser.add_argument("--rounds", type=int, default=3, help="turns for the two finalists")
    parser.add_argument("--alone", action="store_true", help="time faltung without the peers")
    arguments = parser.parse_args()
    unknown = set(arguments.names) - {"all", *suites, *(work.name for work in everything)}
    if unknown:
        parser.error(f"there is no suite or workload {', '.join(sorted(unknown))}")
    if arguments.threads < 1 or arguments.memory <= 0:
        parser.error("--threads and --memory must be positive")

    threads, memory = arguments.threads, int(arguments.memory * 2**30)
    flops, bandwidth = faltung._core.measure_limits(threads)
    print(f"faltung {faltung.__version__}, {faltung.info()['simd']}, {threads} threads.", end=" ")
    print(f"Measured limits: {flops / 1e9:.0f} GFLOP/s, {bandwidth / 1e9:.1f} GB/s.\n")
    print("| Workload | faltung | Fastest peer | Ratio | Target | Error | Others |")
    print("|---|--:|--:|--:|--:|--:|---|", flush=True)
    failed = False
    for work in everything:
        if {"all", work.suite, work.name}.isdisjoint(arguments.names):
            continue
        names = [OURS] if arguments.alone else list(contenders(work, memory))
        if isinstance(work, Gray):  # Shared machines' bandwidth drifts from minute to minute.
            _, bandwidth = faltung._core.measure_limits(threads)
        results = race(work, names, threads, memory, arguments.rounds)
        failed = failed or bool(results[OURS].failure)
        print(table_row(work, results, bandwidth), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
