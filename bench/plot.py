"""Draws the manual's plots from the benchmarks' tables."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from contenders import OURS
from real import PEERS, TOLERANCES

# Where an infinite error is drawn.
OFF_THE_SCALE = 1.0


def rows_of(table: str) -> list[dict[str, str]]:
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in table.splitlines()
        if line.startswith("|")
    )
    return [dict(zip(header, row, strict=True)) for row in rows]


def number(cell: str) -> float:
    return float(cell.replace(",", ""))


def save(figure: Figure, path: Path) -> None:
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        figure.savefig(path, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))


def draw_sizes(table: str, machine: str, path: Path) -> None:
    """Time against kernel size."""
    rows = rows_of(table)
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    for name in list(rows[0])[1:-1]:
        points = [(int(row["Kernel"]), number(row[name])) for row in rows if row[name]]
        style = {"color": "black", "linewidth": 2.5} if name == OURS else {"linewidth": 1.3}
        axes.loglog(*zip(*points, strict=True), label=name, **style)
    sides = [3, 7, 15, 31, 63, 127, 255]
    axes.set_xticks(sides, list(map(str, sides)))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Side of the kernel", ylabel="Milliseconds")
    axes.set_title(f"A 2048\u00b2 float32 image ({machine})", fontsize=10)
    axes.grid(axis="y", which="both", alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    save(figure, path)


def draw_scenes(table: str, machine: str, path: Path) -> None:
    """Each contender's time and worst error, on each scene."""
    rows = [row for row in rows_of(table) if row["Type"] == "float32"]
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    times, errors = figure.subplots(1, 2, sharey=True)
    contenders = zip([OURS, *PEERS], ["black", "C0", "C1"], strict=True)
    for place, (name, color) in enumerate(contenders):
        heights = [index + 0.26 * (place - 1) for index in range(len(rows))]
        widths = [number(row[f"{name}, ms"]) for row in rows]
        times.barh(heights, widths, 0.26, color=color, label=name)
        worst = [min(number(row[f"{name}'s error"]), OFF_THE_SCALE) for row in rows]
        errors.semilogx(worst, heights, "o", color=color, markersize=4.5)
    times.set_yticks(range(len(rows)), [row["Scene"] for row in rows])
    times.invert_yaxis()
    times.set_xlabel("Milliseconds")
    promise = TOLERANCES["float32"]
    errors.axvline(promise, color="black", linewidth=0.8, linestyle="--")
    ticks = {1e-8: "1e-8", 1e-6: "1e-6", promise: "1e-4,\nour bound", 1e-2: "1e-2"}
    ticks[OFF_THE_SCALE] = "not 0 where\nall terms are"
    errors.set_xticks(list(ticks), list(ticks.values()))
    errors.set_xticks([], minor=True)
    errors.set_xlabel("Worst output's error, over its terms' sizes")
    figure.suptitle(f"2048\u00b2 float32 scenes, 31\u00d731 kernels ({machine})", fontsize=10)
    times.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.97))
    save(figure, path)
