"""The test of which calls are our operators', and which are left to PyTorch."""

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _choice, _operators
from ._geometry import Geometry, Pass, PerAxis, is_channels_last

_TYPES = torch.float32, torch.float64, torch.bfloat16, torch.float16
_TYPICAL_INPUTS = {1: (8, 4096), 2: (8, 56), 3: (1, 48)}  # By rank: the batch and a side.
_MOST_REMEMBERED = 4096

# Calls that had nothing to gain. Deciding anew would slow a small network by a tenth.
_left_to_pytorch: set[Hashable] = set()


def _is_plain(tensor: Any, input: Tensor) -> bool:
    return bool(
        (type(tensor) in (Tensor, torch.nn.Parameter) or torch.compiler.is_compiling())
        and tensor.dtype in _TYPES
        and tensor.layout == torch.strided
        and not tensor.is_nested
        and tensor.device == input.device
    )


def _is_transformed() -> bool:
    """By something that knows only PyTorch's operators, as vmap or a FLOP counter does."""
    if torch.compiler.is_compiling():
        return bool(torch.onnx.is_in_onnx_export())
    return bool(
        torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or torch.jit.is_tracing()
        or torch._C._len_torch_dispatch_stack()
    )


def _per_axis(value: Any, rank: int, least: int) -> PerAxis | None:
    items = value if isinstance(value, (tuple, list)) else [value]
    if len(items) not in (1, rank) or not all(hasattr(item, "__index__") for item in items):
        return None
    numbers = tuple(int(item) for item in items) * (rank // len(items))
    return numbers if min(numbers) >= least else None


def _geometry(
    weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: Any
) -> Geometry | None:
    rank = weight.ndim - 2
    steps, gaps = _per_axis(stride, rank, 1), _per_axis(dilation, rank, 1)
    if steps is None or gaps is None or not isinstance(groups, int) or groups < 1:
        return None
    if not isinstance(padding, str):
        if (pads := _per_axis(padding, rank, 0)) is None:
            return None
        totals = [2 * pad for pad in pads]
    elif padding == "same" and max(steps) == 1:
        totals = [(int(weight.size(2 + i)) - 1) * gaps[i] for i in range(rank)]
    elif padding == "valid":
        totals = [0] * rank
    else:
        return None
    sides = tuple(side for total in totals for side in (total // 2, total - total // 2))
    return Geometry(steps, sides, gaps, groups) if weight.size(0) % groups == 0 else None


def _result_shape(
    image: Tensor, weight: Tensor, geometry: Geometry, options: Sequence[Any]
) -> list[int] | None:
    if len(options) == 4:
        channels = weight.size(1) * geometry.groups
        shape = geometry.output_shape(image.shape, weight.shape)
    else:
        extra = _per_axis(options[4], weight.ndim - 2, 0)
        # With more, the convolution that leads back would not give the input's shape.
        if extra is None or any(a >= b for a, b in zip(extra, geometry.stride, strict=True)):
            return None
        channels = weight.size(0)
        shape = geometry.input_shape(image.shape, weight.shape, extra)
    return shape if image.size(1) == channels and all(size > 0 for size in shape) else None


def _autocast(tensor: Tensor) -> torch.dtype:
    kind = tensor.device.type
    narrowed = torch.is_autocast_enabled(kind) and tensor.dtype != torch.float64
    return torch.get_autocast_dtype(kind) if narrowed else tensor.dtype


def _typically_gains(
    first: Pass, weight: Sequence[int], options: Any, dtype: Any, device: Any
) -> bool:
    geometry = Geometry.of(*options)
    batch, side = _TYPICAL_INPUTS[len(weight) - 2]
    sides = (side + taps * gap for taps, gap in zip(weight[2:], geometry.dilation, strict=True))
    shape = batch, weight[1] * geometry.groups, *sides
    case = _choice.Case(shape, tuple(weight), geometry, False, dtype, device, 1)
    return any(_choice.prefers_ours(which, case, False) for which in (first, "weight"))


# As torch.compiler.assume_constant_result does, but without seconds spent importing the compiler.
vars(_typically_gains)["_dynamo_marked_constant"] = True


def _may_gain(
    input: Tensor, weight: Tensor, geometry: Geometry, kernels: str, transposed: list[int] | None
) -> bool:
    """Whether any pass would be ours. If none, PyTorch keeps its fusions and its own backward.

    `transposed` is the shape of such a result.
    """
    if not torch.compiler.is_compiling() and _choice.races(input.device):
        return True
    dtype = _autocast(input)
    forth: Pass = "output" if transposed is None else "input"
    back: Pass = "input" if transposed is None else "output"
    # The sizes may be symbols, so the operator has the last word.
    if torch.compiler.is_compiling():
        taps = [int(size) for size in weight.shape]
        return kernels == "clock" or _typically_gains(
            forth, taps, tuple(geometry), dtype, input.device
        )
    interleaved = is_channels_last(input) or is_channels_last(weight)
    case = _choice.case_of(transposed or input.shape, weight.shape, geometry, interleaved, input)
    case = case._replace(dtype=dtype)
    training = torch.is_grad_enabled()
    passes: dict[Pass, bool] = {
        forth: True,
        "weight": training and weight.requires_grad,
        back: training and input.requires_grad,
    }
    by_clock = kernels == "clock"
    return any(_choice.prefers_ours(which, case, by_clock) for which in passes if passes[which])


def _signature(input: Any, weight: Any, options: Sequence[Any], kernels: str) -> Hashable:
    """What a layer's choice depends on, or None. A false match costs only speed."""
    if kernels == "faltung" or torch.compiler.is_compiling() or type(input) is not Tensor:
        return None
    try:
        gradients = torch.is_grad_enabled() and (input.requires_grad, weight.requires_grad)
        card = input.is_cuda and (input.device, _choice.races(input.device))
        state = gradients, torch._C._is_any_autocast_enabled(), card
        signature = input.shape, input.stride(), input.dtype, weight.shape, options, kernels, state
        hash(signature)
    except (AttributeError, RuntimeError, TypeError):
        return None
    return signature


def by_operator(
    rank: int, input: Any, weight: Any, bias: Any, options: Sequence[Any], kernels: str
) -> Any:
    """None for a call that is PyTorch's to compute, or to refuse.

    `options` are the stride, the padding, the dilation and the groups. For a transposed convolution
    the output's padding follows.
    """
    signature = _signature(input, weight, options, kernels)
    if signature is not None and signature in _left_to_pytorch:
        return None
    tensors = (input, weight) if bias is None else (input, weight, bias)
    if not all(_is_plain(tensor, input) for tensor in tensors) or _is_transformed():
        return None
    if input.device.type not in ("cpu", "cuda") or input.numel() == 0 or weight.numel() == 0:
        return None
    transposed = len(options) > 4
    if input.ndim not in (rank + 1, rank + 2) or weight.ndim != rank + 2:
        return None
    image = input if input.ndim == rank + 2 else input[None]
    geometry = _geometry(weight, *options[:4])
    if geometry is None or (transposed and isinstance(options[1], str)):
        return None
    shape = _result_shape(image, weight, geometry, options)
    if shape is None or (bias is not None and tuple(bias.shape) != (shape[1],)):
        return None
    if kernels != "faltung" and not _may_gain(
        image, weight, geometry, kernels, shape if transposed else None
    ):
        if signature is not None:
            if len(_left_to_pytorch) >= _MOST_REMEMBERED:
                _left_to_pytorch.clear()
            _left_to_pytorch.add(signature)
        return None
    dtype = _autocast(input)
    if any(_autocast(tensor) != dtype for tensor in tensors):
        return None
    operands = image.to(dtype), weight.to(dtype), None if bias is None else bias.to(dtype)
    operators = _operators.OF_RANK[rank]
    if transposed:
        result = operators.transposed(*operands, shape, *geometry, kernels)
    else:
        result = operators.output(*operands, *geometry, kernels)
    return result if input.ndim == rank + 2 else result[0]
