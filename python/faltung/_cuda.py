"""Calls on CUDA arrays. They go through PyTorch's allocator and current stream, and never wait."""

import sys
from collections.abc import Sequence
from typing import Any

from . import _arrays, _core

_DLPACK_CUDA_DEVICES = (2, 13)  # Ordinary and managed memory.


def holds(value: Any) -> bool:
    """Whether `value` is an array on a CUDA device."""
    if _arrays.is_tensor(value):
        return bool(value.is_cuda)
    return (
        hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES
    )


def _placement(tensor: Any) -> tuple[int | None, int]:
    """The tensor's device number, and that device's current stream."""
    return tensor.device.index, sys.modules["torch"].cuda.current_stream(tensor.device).cuda_stream


def _current(device: int | None) -> Any:
    """Unlike the CUDA runtime, PyTorch can switch back without creating a context."""
    return sys.modules["torch"].cuda.device(-1 if device is None else device)


def _tensor(label: str, value: Any) -> Any:
    _arrays.check_unmasked(label, value)
    if not _arrays.is_tensor(value):
        if not holds(value):
            raise ValueError(f"{label} must be on the input's CUDA device, not on the CPU")
        try:
            import torch
        except ImportError:
            raise TypeError(f"{label} is a CUDA array, for which faltung needs PyTorch") from None
        value = torch.from_dlpack(value)
    _arrays.check_no_gradients(label, value)
    _arrays.check_rank(label, value)
    if value.layout != sys.modules["torch"].strided or value.is_quantized:
        raise TypeError(f"{label} is a sparse or quantised tensor, which is not supported")
    return value


def copy_of(label: str, value: Any) -> Any:
    return _tensor(label, value).detach().clone()


def _type_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def _view(tensor: Any, device: int | None) -> _core.View:
    return _core.View(tensor.data_ptr(), _type_name(tensor), tensor.shape, tensor.stride(), device)


def _beside(label: str, value: Any, image: Any) -> Any:
    tensor = _tensor(label, value)
    if tensor.device != image.device:
        raise ValueError(f"{label} must be on {image.device}, not on {tensor.device}")
    return tensor


def _real(label: str, tensor: Any, dtype: Any) -> Any:
    if tensor.is_complex():
        raise TypeError(f"{label} must hold real numbers, not {_type_name(tensor)}")
    return tensor.detach().resolve_neg().to(dtype)


def _empty(
    operation: str, like: Any, shape: Sequence[int], strides: Sequence[int], dtype: Any
) -> Any:
    torch = sys.modules["torch"]
    try:
        return torch.empty_strided(shape, strides, dtype=dtype, device=like.device)
    except torch.cuda.OutOfMemoryError:
        raise MemoryError(
            f"{operation}: cannot allocate {dtype} {tuple(shape)} on {like.device}"
        ) from None


def _checked_out(label: str, out: Any, image: Any) -> Any:
    target = _beside(label, out, image)
    if target.dtype != image.dtype:
        raise TypeError(f"{label} must be {_type_name(image)}, not {_type_name(target)}")
    return target


def _result(original: Any, out: Any, target: Any) -> Any:
    if out is None:
        return target if _arrays.is_tensor(original) else _arrays.like_foreign(original, target)
    if _arrays.is_tensor(out):
        _arrays.note_write(out)
    else:
        _arrays.like_foreign(
            out, target
        )  # Handing it over makes that library's stream wait for ours.
    return out


def _operands(name: str, input: Any, weight: Any) -> tuple[Any, Any]:
    image = _tensor(f"{name}: input", input)
    torch = sys.modules["torch"]
    wide = _arrays.needs_float64(image.is_floating_point(), image.element_size())
    image = _real(f"{name}: input", image, torch.float64 if wide else torch.float32)
    return image, _real(f"{name}: weight", _beside(f"{name}: weight", weight, image), image.dtype)


def conv(input: Any, weight: Any, bias: Any, out: Any, options: _core.Conv2dOptions) -> Any:
    name = options.name
    image, kernel = _operands(name, input, weight)
    if isinstance(bias, (int, float)):
        bias = image.new_full((1,), bias)
    if bias is not None:
        bias = _real(f"{name}: bias", _beside(f"{name}: bias", bias, image), image.dtype)
        bias = bias[None] if bias.ndim == 0 else bias
    device, stream = _placement(image)
    views = _view(image, device), _view(kernel, device)
    if out is None:
        target = _empty(name, image, *_core.view_output(*views, options), image.dtype)
    else:
        target = _checked_out(f"{name}: out", out, image)
    result = _view(target, device)
    plan = _core.Plan(*views, result, options)
    # The allocator hands this memory out again only to later work on the same stream.
    scratch = _empty(name, image, [plan.workspace_bytes], [1], sys.modules["torch"].uint8)
    offsets = None if bias is None else _view(bias, device)
    with _current(device):
        plan.run(*views, offsets, result, _view(scratch, device), stream)
    return _result(input, out, target)


def explain(input: Any, weight: Any, options: _core.Conv2dOptions) -> _core.Explanation:
    image, kernel = _operands(options.name, input, weight)
    device, _ = _placement(image)
    return _core.Plan(_view(image, device), _view(kernel, device), None, options).explain()


def rgb_to_gray(image: Any, out: Any, options: _core.GrayOptions) -> Any:
    pixels = _tensor("rgb_to_gray: image", image).resolve_neg()
    _arrays.check_gray_type(_type_name(pixels))
    device, stream = _placement(pixels)
    view = _view(pixels, device)
    if out is None:
        target = _empty("rgb_to_gray", pixels, *_core.view_gray_output(view, options), pixels.dtype)
    else:
        target = _checked_out("rgb_to_gray: out", out, pixels)
    with _current(device):
        _core.view_to_gray(view, _view(target, device), options, stream)
    return _result(image, out, target)
