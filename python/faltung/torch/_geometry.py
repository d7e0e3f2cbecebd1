"""A convolution's options, and the shape and layout of what each of its passes makes."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch._prims_common import suggest_memory_format

from .. import _core, _outputs

PerAxis: TypeAlias = tuple[int, ...]

# Each pass makes one of a convolution's three tensors from the other two: the output from the input
# and the weight, or the gradient of either from the output's gradient and the other.
Pass: TypeAlias = Literal["output", "input", "weight"]


class Geometry(NamedTuple):
    stride: PerAxis
    sides: tuple[int, ...]  # Zeros before and after each axis.
    dilation: PerAxis
    groups: int

    @classmethod
    def of(
        cls, stride: Sequence[int], sides: Sequence[int], dilation: Sequence[int], groups: int
    ) -> "Geometry":
        return cls(tuple(stride), tuple(sides), tuple(dilation), groups)

    def options(self, *, fitted: bool = True, transposed: bool = False) -> _core.Conv2dOptions:
        """If `fitted`, the output's shape decides the padding after each axis."""
        threads = min(torch.get_num_threads(), _core.MAX_THREADS)
        usual = "zeros", "auto", "auto", False, threads, None
        stride, sides, dilation, groups = self
        return _core.Conv2dOptions(stride, sides, dilation, groups, *usual, fitted, transposed)

    def output_shape(self, input: Sequence[int], weight: Sequence[int]) -> list[int]:
        """The compiler traces this with symbols for sizes, which the library cannot take."""
        sides = self.sides[::2], self.sides[1::2]
        axes = zip(input[2:], weight[2:], self.stride, *sides, self.dilation, strict=True)
        sizes = [
            (size + before + after - (taps - 1) * gap - 1) // step + 1
            for size, taps, step, before, after, gap in axes
        ]
        return [input[0], weight[0], *sizes]

    def input_shape(
        self, output: Sequence[int], weight: Sequence[int], extra: PerAxis
    ) -> list[int]:
        """The least that gives this output, with `extra` more on each axis."""
        sides = self.sides[::2], self.sides[1::2]
        axes = zip(output[2:], weight[2:], self.stride, *sides, self.dilation, extra, strict=True)
        sizes = [
            (size - 1) * step + (taps - 1) * gap + 1 - before - after + more
            for size, taps, step, before, after, gap, more in axes
        ]
        return [output[0], weight[1] * self.groups, *sizes]


def is_channels_last(tensor: Tensor) -> bool:
    if tensor.ndim > 3 and tensor.size(1) == 1:
        return bool(suggest_memory_format(tensor) != torch.contiguous_format)
    return bool(tensor.stride(1) == 1 and tensor.size(1) > 1 and not tensor.is_contiguous())


def memory_format(axes: int, interleaved: bool) -> torch.memory_format:
    formats = {4: torch.channels_last, 5: torch.channels_last_3d}
    return formats[axes] if interleaved and axes in formats else torch.contiguous_format


def empty_result(shape: Sequence[int], first: Tensor, second: Tensor) -> Tensor:
    """As in PyTorch, it is channels-last if either operand is."""
    interleaved = is_channels_last(first) or is_channels_last(second)
    layout = memory_format(len(shape), interleaved)
    return torch.empty(shape, dtype=first.dtype, device=first.device, memory_format=layout)


def recycled(empty: Tensor) -> Tensor:
    """The like of a new, dense tensor, in memory whose pages need not all be faulted in."""
    if not empty.is_cpu or empty.nbytes < _outputs.LEAST_BYTES:
        return empty
    memory = torch.from_numpy(_outputs.allocate("conv2d", [empty.nbytes], np.dtype(np.uint8)))
    return empty.set_(memory.untyped_storage(), 0, empty.shape, empty.stride())
