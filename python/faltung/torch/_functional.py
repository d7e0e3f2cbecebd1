"""The stand-ins for ``torch.nn.functional``, with every pass on faltung's algorithms."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor

from ._dispatch import by_operator

Steps: TypeAlias = int | Sequence[int]


def plain(
    kernels: str, rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, *options: object
) -> Tensor:
    result = by_operator(rank, input, weight, bias, options, kernels)
    if result is not None:
        return result
    return getattr(torch.nn.functional, f"conv{rank}d")(input, weight, bias, *options)


def transposed(
    kernels: str, rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, *options: object
) -> Tensor:
    stride, padding, output_padding, groups, dilation = options
    result = by_operator(
        rank, input, weight, bias, (stride, padding, dilation, groups, output_padding), kernels
    )
    if result is not None:
        return result
    return getattr(torch.nn.functional, f"conv_transpose{rank}d")(input, weight, bias, *options)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Steps = 1,
    padding: str | Steps = 0,
    dilation: Steps = 1,
    groups: int = 1,
) -> Tensor:
    """As ``torch.nn.functional.conv1d``."""
    return plain("faltung", 1, input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Steps = 1,
    padding: str | Steps = 0,
    dilation: Steps = 1,
    groups: int = 1,
) -> Tensor:
    """As ``torch.nn.functional.conv2d``.

    PyTorch itself gets complex, integer and empty tensors, tensor subclasses, other devices than
    the CPU and CUDA, and calls under ``torch.func`` transforms. So it is for this module's others.
    """
    return plain("faltung", 2, input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Steps = 1,
    padding: str | Steps = 0,
    dilation: Steps = 1,
    groups: int = 1,
) -> Tensor:
    """As ``torch.nn.functional.conv3d``."""
    return plain("faltung", 3, input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Steps = 1,
    padding: Steps = 0,
    output_padding: Steps = 0,
    groups: int = 1,
    dilation: Steps = 1,
) -> Tensor:
    """As ``torch.nn.functional.conv_transpose1d``."""
    options = stride, padding, output_padding, groups, dilation
    return transposed("faltung", 1, input, weight, bias, *options)


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Steps = 1,
    padding: Steps = 0,
    output_padding: Steps = 0,
    groups: int = 1,
    dilation: Steps = 1,
) -> Tensor:
    """As ``torch.nn.functional.conv_transpose2d``."""
    options = stride, padding, output_padding, groups, dilation
    return transposed("faltung", 2, input, weight, bias, *options)


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Steps = 1,
    padding: Steps = 0,
    output_padding: Steps = 0,
    groups: int = 1,
    dilation: Steps = 1,
) -> Tensor:
    """As ``torch.nn.functional.conv_transpose3d``."""
    options = stride, padding, output_padding, groups, dilation
    return transposed("faltung", 3, input, weight, bias, *options)
