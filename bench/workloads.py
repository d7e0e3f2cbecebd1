"""What is timed: the rows of workloads.tsv and awkward.tsv, and the gray images."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

GRAY_SIDES = (512, 1024, 2048, 4096, 8192, 16384)
GRAY_WEIGHTS = (0.2989, 0.5870, 0.1140)


@dataclass(frozen=True)
class Conv:
    name: str
    suite: str
    batch: int
    in_channels: int
    out_channels: int
    height: int
    width: int
    kernel_h: int
    kernel_w: int
    groups: int
    stride: int
    padding: str
    dtype: str
    kernel: str
    target: float

    @property
    def input_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.in_channels, self.height, self.width

    @property
    def weight_shape(self) -> tuple[int, int, int, int]:
        return self.out_channels, self.in_channels // self.groups, self.kernel_h, self.kernel_w

    @property
    def pads(self) -> tuple[int, int]:
        return (self.kernel_h // 2, self.kernel_w // 2) if self.padding == "same" else (0, 0)

    @property
    def output_shape(self) -> tuple[int, int, int, int]:
        rows = (self.height + 2 * self.pads[0] - self.kernel_h) // self.stride + 1
        columns = (self.width + 2 * self.pads[1] - self.kernel_w) // self.stride + 1
        return self.batch, self.out_channels, rows, columns

    @property
    def numbers(self) -> list[str]:
        """As the programs of tests/cuda take a problem."""
        sizes = self.batch, self.in_channels, self.out_channels, self.height, self.width
        rest = self.kernel_h, self.kernel_w, self.groups, self.stride, *self.pads
        return [str(each) for each in sizes + rest]

    @property
    def least_bytes(self) -> int:
        """Of reading and writing each array once."""
        shapes = self.input_shape, self.weight_shape, self.output_shape
        return sum(map(math.prod, shapes)) * np.dtype(self.dtype).itemsize

    def gaussians(self) -> tuple[Array, Array]:
        """The column and row factors of a Gaussian whose sigma is a sixth of its size."""

        def factor(size: int) -> Array:
            values = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / (size / 6)) ** 2)
            return np.asarray(values / values.sum(), self.dtype)

        return factor(self.kernel_h), factor(self.kernel_w)


@dataclass(frozen=True)
class Gray:
    side: int
    suite: str = "gray"
    target: float = 1.1

    @property
    def name(self) -> str:
        return f"gray-{self.side}"

    @property
    def least_bytes(self) -> int:
        return 16 * self.side**2


def load() -> list[Conv | Gray]:
    rows: list[dict[str, str]] = []
    for table in "workloads.tsv", "awkward.tsv":
        with Path(__file__).with_name(table).open(encoding="utf-8-sig", newline="") as file:
            rows += csv.DictReader(file, delimiter="\t")
    types = Conv.__annotations__
    convs = [Conv(**{key: types[key](value) for key, value in row.items()}) for row in rows]
    return [*convs, *(Gray(side) for side in GRAY_SIDES)]
