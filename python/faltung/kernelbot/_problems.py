"""The two problems: their shapes, their data, and their answers in float64."""

from dataclasses import dataclass
from typing import Any

import torch

Tensor = Any


@dataclass(frozen=True)
class Conv:
    size: int
    kernel: int
    channels: int
    batch: int
    tolerance = 1e-3

    def allocate(self, device: str) -> tuple[Tensor, ...]:
        side = self.size - self.kernel + 1
        shapes = [
            (self.batch, self.channels, self.size, self.size),
            (self.channels, self.channels, self.kernel, self.kernel),
            (self.batch, self.channels, side, side),
        ]
        return tuple(torch.empty(shape, device=device) for shape in shapes)

    @staticmethod
    def draw(tensor: Tensor, generator: Any) -> None:
        tensor.normal_(generator=generator)

    def row_of(self, output: Tensor, row: int) -> Tensor:
        return output[:, :, row]

    def true_row(self, inputs: list[Tensor], row: int) -> Tensor:
        """A row at a time, because unfolding the largest input whole would take 53 GB."""
        image, weight = inputs
        windows = image[:, :, row : row + self.kernel].double().unfold(3, self.kernel, 1)
        return torch.einsum("ncixj,kcij->nkx", windows, weight.double())

    def reference(self, inputs: list[Tensor]) -> Tensor:
        return torch.nn.functional.conv2d(*inputs)


@dataclass(frozen=True)
class Gray:
    size: int
    tolerance = 1e-4

    def allocate(self, device: str) -> tuple[Tensor, ...]:
        side = self.size
        return torch.empty(side, side, 3, device=device), torch.empty(side, side, device=device)

    @staticmethod
    def draw(tensor: Tensor, generator: Any) -> None:
        tensor.uniform_(generator=generator)

    def row_of(self, output: Tensor, row: int) -> Tensor:
        return output[row]

    def true_row(self, inputs: list[Tensor], row: int) -> Tensor:
        red, green, blue = inputs[0][row].double().unbind(-1)
        return 0.2989 * red + 0.5870 * green + 0.1140 * blue

    def reference(self, inputs: list[Tensor]) -> Tensor:
        return (inputs[0] * inputs[0].new_tensor([0.2989, 0.5870, 0.1140])).sum(-1)


Case = Conv | Gray

TESTS: dict[str, list[Case]] = {
    "conv2d_v2": [
        Conv(32, 4, 16, 1),
        Conv(32, 4, 16, 2),
        Conv(64, 4, 32, 1),
        Conv(64, 8, 32, 2),
        Conv(128, 8, 64, 1),
    ],
    "grayscale_v2": [Gray(128), Gray(256), Gray(512)],
}

# The last one is the score. KernelBot runs conv2d_v2's third one twice.
BENCHMARKS: dict[str, list[Case]] = {
    "conv2d_v2": [
        Conv(128, 8, 64, 4),
        Conv(128, 16, 64, 4),
        Conv(256, 16, 128, 2),
        Conv(256, 32, 128, 1),
    ],
    "grayscale_v2": [Gray(512 << doublings) for doublings in range(6)],
}
