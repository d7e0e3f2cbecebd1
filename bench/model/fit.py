"""Refits the cost model's prices to times that faltung_planner_bench has written.

    build/bin/faltung_planner_bench 1000 400 times.tsv
    build/venv/bin/python bench/model/fit.py times.tsv

Paste the table that this prints into src/cpu/cost/cost.cpp. One table serves every
processor, so by default the prices move only part of the way towards those of this one.
The guard's price is fitted with the others but stays as it is, since noise needs no mending.
"""

import argparse
import csv
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Array = NDArray[Any]

# What a doubling of one price, and of all of one problem's times, costs beside a doubled error.
PRICE_STIFFNESS = 0.5
DRIFT_STIFFNESS = 0.25


@dataclass
class Times:
    units: list[str]
    prices: Array
    problems: Array  # For each plan, the number of its problem.
    cycles: Array  # Summed over threads, up to a factor.
    amounts: Array  # [plan][unit]


def read(paths: list[Path]) -> Times:
    rows, names = [], []
    for path in paths:
        with path.open(encoding="utf-8", newline="") as file:
            header, *lines = csv.reader(file, delimiter="\t")
        rows += lines
        names += [f"{path} {line[0]}" for line in lines]
    units, prices = zip(*(column.split("=") for column in header[5:]), strict=True)
    numbers = np.array([row[3:] for row in rows], float)
    problems = np.unique(names, return_inverse=True)[1]
    return Times(
        list(units),
        np.array(prices, float),
        problems,
        numbers[:, 0] * numbers[:, 1],
        numbers[:, 2:],
    )


def fit(times: Times) -> Array:
    """Only ratios within a problem matter, and a shared machine's speed drifts between them."""
    fastest = np.full(times.problems.max() + 1, np.inf)
    np.minimum.at(fastest, times.problems, times.cycles)
    weights = fastest[times.problems] / times.cycles  # Slow plans need only be known to be slow.

    def errors(steps: Array) -> Array:
        error = np.log(times.amounts @ (times.prices * np.exp(steps)) / times.cycles)
        drift = np.bincount(times.problems, weights**2 * error) / np.bincount(
            times.problems, weights**2
        )
        within = weights * (error - drift[times.problems])
        return np.concatenate(
            [within, DRIFT_STIFFNESS * (drift - drift.mean()), PRICE_STIFFNESS * steps]
        )

    steps = least_squares(errors, np.zeros(len(times.units)), loss="soft_l1", f_scale=0.2).x
    return np.asarray(times.prices * np.exp(steps))


def regrets(times: Times, prices: Array) -> Array:
    """For each problem, the chosen plan's time over the fastest one's."""
    costs = times.amounts @ prices
    each = [times.problems == problem for problem in np.unique(times.problems)]
    return np.array(
        [times.cycles[own][costs[own].argmin()] / times.cycles[own].min() for own in each]
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--share", type=float, default=1 / 3, help="of the way to the best fit")
    arguments = parser.parse_args()
    times = read(arguments.files)
    shares = [0 if unit == "guard" else arguments.share for unit in times.units]
    prices = times.prices * (fit(times) / times.prices) ** shares
    for unit, price in zip(times.units, prices, strict=True):
        print(f'    {{"{unit}", {float(f"{price:.3g}"):g}}},')
    for name, each in ("before", times.prices), ("after", prices):
        median, ninetieth, worst = np.quantile(regrets(times, each), [0.5, 0.9, 1])
        print(f"// {name}: median {median:.3f}, 90th percentile {ninetieth:.2f}, worst {worst:.2f}")


if __name__ == "__main__":
    main()
