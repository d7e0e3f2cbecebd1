"""Draws time against kernel size, from the table of the study `sizes`."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from contenders import OURS


def draw(table: str, machine: str, path: Path) -> None:
    header, _, *rows = (
        [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
    )
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    for column, name in enumerate(header[1:-1], 1):
        points = [(int(row[0]), float(row[column].replace(",", ""))) for row in rows if row[column]]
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
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": OURS}):
        figure.savefig(path, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
