"""`conv2d`, and the test of which calls are the operator's."""

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor

from . import _choice, _operators
from ._geometry import Geometry, Pass, Two, is_channels_last

_TYPES = torch.float32, torch.float64, torch.bfloat16, torch.float16
_TYPICAL_IMAGE = 8, 56  # Its batch and its side.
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
    """By vmap, forward differentiation or an exporter, which know only PyTorch's operators."""
    if torch.compiler.is_compiling():
        return bool(torch.onnx.is_in_onnx_export())
    return bool(
        torch._C._are_functorch_transforms_active()
        or torch.autograd.forward_ad._current_level >= 0
        or torch.jit.is_tracing()
    )


def _pair(value: Any, least: int) -> Two | None:
    items = value if isinstance(value, (tuple, list)) else [value]
    if len(items) not in (1, 2) or not all(hasattr(item, "__index__") for item in items):
        return None
    pair = int(items[0]), int(items[-1])
    return pair if min(pair) >= least else None


def _geometry(
    input: Tensor, weight: Tensor, stride: Any, padding: Any, dilation: Any, groups: Any
) -> Geometry | None:
    steps, gaps = _pair(stride, 1), _pair(dilation, 1)
    if steps is None or gaps is None or not isinstance(groups, int) or groups < 1:
        return None
    if weight.size(0) % groups != 0 or input.size(1) != weight.size(1) * groups:
        return None
    if not isinstance(padding, str):
        if (pads := _pair(padding, 0)) is None:
            return None
        totals = [2 * pad for pad in pads]
    elif padding == "same" and steps == (1, 1):
        totals = [(int(weight.size(2 + i)) - 1) * gaps[i] for i in range(2)]
    elif padding == "valid":
        totals = [0, 0]
    else:
        return None
    rows, columns = ((total // 2, total - total // 2) for total in totals)
    geometry = Geometry(steps, (rows, columns), gaps, groups)
    shape = geometry.output_shape(input.shape, weight.shape)
    return geometry if shape[2] > 0 and shape[3] > 0 else None


def _autocast(tensor: Tensor) -> torch.dtype:
    kind = tensor.device.type
    narrowed = torch.is_autocast_enabled(kind) and tensor.dtype != torch.float64
    return torch.get_autocast_dtype(kind) if narrowed else tensor.dtype


def _typically_gains(weight: Sequence[int], options: Any, dtype: Any, device: Any) -> bool:
    geometry = Geometry.of(*options)
    batch, side = _TYPICAL_IMAGE
    sides = (side + weight[2 + i] * geometry.dilation[i] for i in range(2))
    shape = batch, weight[1] * geometry.groups, *sides
    case = _choice.Case(shape, tuple(weight), geometry, False, dtype, device, 1)
    return any(_choice.prefers_ours(which, case, False) for which in ("output", "weight"))


# As torch.compiler.assume_constant_result does, but without seconds spent importing the compiler.
vars(_typically_gains)["_dynamo_marked_constant"] = True


def _may_gain(input: Tensor, weight: Tensor, geometry: Geometry, kernels: str) -> bool:
    """Whether any pass would be ours. If none, PyTorch keeps its fusions and its own backward."""
    dtype = _autocast(input)
    if (
        torch.compiler.is_compiling()
    ):  # The sizes may be symbols, so the operator has the last word.
        shape = [int(size) for size in weight.shape]
        return kernels == "clock" or _typically_gains(shape, _flat(geometry), dtype, input.device)
    interleaved = is_channels_last(input) or is_channels_last(weight)
    case = _choice.case_of(input.shape, weight.shape, geometry, interleaved, input)
    case = case._replace(dtype=dtype)
    training = torch.is_grad_enabled()
    passes: dict[Pass, bool] = {
        "output": True,
        "weight": training and weight.requires_grad,
        "input": training and input.requires_grad,
    }
    by_clock = kernels == "clock"
    return any(_choice.prefers_ours(which, case, by_clock) for which in passes if passes[which])


def _flat(geometry: Geometry) -> tuple[Two, tuple[int, ...], Two, int]:
    stride, (rows, columns), dilation, groups = geometry
    return stride, rows + columns, dilation, groups


def _signature(input: Any, weight: Any, options: Sequence[Any], kernels: str) -> Hashable:
    """What a layer's choice depends on, or None. A false match costs only speed."""
    if kernels == "faltung" or torch.compiler.is_compiling() or type(input) is not Tensor:
        return None
    try:
        image = input.shape, input.stride(), input.dtype, input.device
        gradients = torch.is_grad_enabled() and (input.requires_grad, weight.requires_grad)
        state = gradients, _autocast(input), torch.get_num_threads()
        signature = image, weight.shape, options, kernels, state
        hash(signature)
    except (AttributeError, RuntimeError, TypeError):
        return None
    return signature


def by_operator(input: Any, weight: Any, bias: Any, options: Sequence[Any], kernels: str) -> Any:
    """None for a call that is PyTorch's to compute, or to refuse."""
    signature = _signature(input, weight, options, kernels)
    if signature is not None and signature in _left_to_pytorch:
        return None
    tensors = (input, weight) if bias is None else (input, weight, bias)
    if not all(_is_plain(tensor, input) for tensor in tensors) or _is_transformed():
        return None
    if input.device.type not in ("cpu", "cuda") or input.ndim not in (3, 4) or weight.ndim != 4:
        return None
    if input.numel() == 0 or weight.numel() == 0:
        return None
    image = input if input.ndim == 4 else input[None]
    geometry = _geometry(image, weight, *options)
    if geometry is None or (bias is not None and bias.shape != weight.shape[:1]):
        return None
    if kernels != "faltung" and not _may_gain(image, weight, geometry, kernels):
        if signature is not None:
            if len(_left_to_pytorch) >= _MOST_REMEMBERED:
                _left_to_pytorch.clear()
            _left_to_pytorch.add(signature)
        return None
    dtype = _autocast(input)
    if any(_autocast(tensor) != dtype for tensor in tensors):
        return None
    bias = None if bias is None else bias.to(dtype)
    result = _operators.output(image.to(dtype), weight.to(dtype), bias, *_flat(geometry), kernels)
    return result if input.ndim == 4 else result[0]


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: str | int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> Tensor:
    """As ``torch.nn.functional.conv2d``, with every pass on faltung's algorithms.

    PyTorch itself gets complex, integer and empty tensors, tensor subclasses, other devices than
    the CPU and CUDA, and calls under ``torch.func`` transforms.
    """
    options = stride, padding, dilation, groups
    result = by_operator(input, weight, bias, options, "faltung")
    return torch.nn.functional.conv2d(input, weight, bias, *options) if result is None else result
