"""Runs a pass, on faltung's kernels or on PyTorch's."""

import ctypes
import os

import torch
from torch import Tensor

from .. import _arrays, _core, _cuda
from . import _passes
from ._geometry import Geometry, Pass, recycled


def _find_openmp() -> int:
    """The address of ``GOMP_parallel`` in the runtime that PyTorch uses, or 0."""
    try:
        entry = ctypes.CDLL(torch._C.__file__).GOMP_parallel
    except (AttributeError, OSError):
        return 0
    return ctypes.cast(entry, ctypes.c_void_p).value or 0


_openmp = _find_openmp()


def _forget_openmp() -> None:
    """A child would wait for ever for its parent's threads."""
    global _openmp
    _openmp = 0


if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=_forget_openmp)


def correlate(
    input: Tensor, weight: Tensor, bias: Tensor | None, out: Tensor, options: _core.Conv2dOptions
) -> None:
    image, kernel = (each.detach().resolve_neg() for each in (input, weight))
    offsets = None if bias is None else bias.detach().resolve_neg()
    if _cuda.holds(input):
        _cuda.run(image, kernel, offsets, out, options)
        return
    x, w, y = (_arrays.numpy_of(each) for each in (image, kernel, out))
    shifts = None if offsets is None else _arrays.numpy_of(offsets)
    _core.conv_on_openmp(x, w, shifts, y, options, _openmp)


def widens(which: Pass, rank: int, on_cuda: bool) -> bool:
    """The library reads and writes halves in place, but for volumes on CUDA. It takes no weight of
    them, which a gradient is in the weight's pass."""
    return which == "weight" or (on_cuda and rank == 3)


def ours(
    which: Pass,
    first: Tensor,
    second: Tensor,
    bias: Tensor | None,
    out: Tensor,
    geometry: Geometry,
    correlate: _passes.Correlate = correlate,
) -> Tensor:
    """Fill and return `out`."""
    if out.element_size() < 4:
        rank, on_cuda = out.ndim - 2, _cuda.holds(out)
        bias = None if bias is None else bias.float()
        # In the weight's pass it is the input, whose halves can use the tensor cores.
        if not (which == "weight" and on_cuda and _cuda.reads_in_place(second, rank)):
            second = second.float()
        if widens(which, rank, on_cuda):
            wide = recycled(torch.empty_like(out, dtype=torch.float32))
            return out.copy_(ours(which, first.float(), second, bias, wide, geometry, correlate))
    if which == "weight":
        _passes.weight_gradient(correlate, first, second, out, geometry)
    else:
        back = which == "input"
        correlate(first, second, bias, out, geometry.options(fitted=back, transposed=back))
    return out


def composite(
    which: Pass, first: Tensor, second: Tensor, bias: Tensor | None, out: Tensor, geometry: Geometry
) -> Tensor:
    """By PyTorch's operators, in a way that its transforms can follow. `out` is not written."""
    stride, sides, dilation, groups = geometry
    input = {"output": first, "input": out, "weight": second}[which]
    whole = tuple(map(slice, input.shape))
    before, after = sides[::2], sides[1::2]
    if before != after:  # An even kernel with padding="same".
        odd = [side for a, b in zip(before, after, strict=True) for side in (b - a, 0)]
        input = torch.nn.functional.pad(input, odd[::-1])
    rest = stride, before, dilation, False, [0] * len(stride), groups
    if which == "output":
        result = torch.convolution(input, second, bias, *rest)
    elif which == "input":
        wanted = True, False, False
        result = torch.ops.aten.convolution_backward(first, input, second, None, *rest, wanted)[0]
        result = (
            result[whole] if bias is None else result[whole] + bias.view(-1, *[1] * len(stride))
        )
    else:
        wanted = False, True, False
        result = torch.ops.aten.convolution_backward(first, input, out, None, *rest, wanted)[1]
    return result


def pytorchs(
    which: Pass, first: Tensor, second: Tensor, bias: Tensor | None, out: Tensor, geometry: Geometry
) -> Tensor:
    """Return a tensor that is laid out as `out` is, and may be `out`."""
    result = composite(which, first, second, bias, out, geometry)
    return result if result.stride() == out.stride() else out.copy_(result)
