"""Calls on CUDA arrays. They go through PyTorch's allocator and current stream, and never wait."""

import sys
from collections.abc import Sequence
from typing import Any

from . import _arrays, _core

_DLPACK_MANAGED = 13
_DLPACK_CUDA_DEVICES = (2, _DLPACK_MANAGED)
_READ_IN_PLACE = "float16", "bfloat16", "uint8", "int8", "uint16", "int16"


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


def _reversed_axes(value: Any) -> list[int]:
    strides = None if _arrays.is_tensor(value) else getattr(value, "strides", None)
    return [axis for axis, step in enumerate(strides or ()) if step < 0]


def _imported(value: Any) -> Any:
    """``torch.from_dlpack`` ends the process on a negative stride, and refuses managed memory."""
    torch = sys.modules["torch"]
    if axes := _reversed_axes(value):
        steps = (slice(None, None, -1 if axis in axes else 1) for axis in range(value.ndim))
        return _imported(value[tuple(steps)]).flip(axes)
    kind, index = value.__dlpack_device__()
    if kind != _DLPACK_MANAGED:
        return torch.from_dlpack(value)
    # Asking for it orders the owner's stream before ours. DLPack calls the default stream 1.
    value.__dlpack__(stream=torch.cuda.current_stream(index).cuda_stream or 1)
    return torch.as_tensor(value, device=torch.device("cuda", index))


def _tensor(label: str, value: Any) -> Any:
    _arrays.check_unmasked(label, value)
    if not _arrays.is_tensor(value):
        if not holds(value):
            raise ValueError(f"{label} must be on the input's CUDA device, not on the CPU")
        try:
            import torch  # noqa: F401
        except ImportError:
            raise TypeError(f"{label} is a CUDA array, for which faltung needs PyTorch") from None
        value = _imported(value)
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


def _checked_out(label: str, out: Any, like: Any) -> Any:
    if _reversed_axes(out):
        raise ValueError(f"{label} must not have a negative stride on CUDA")
    target = _beside(label, out, like)
    if target.dtype != like.dtype:
        raise TypeError(f"{label} must be {_type_name(like)}, not {_type_name(target)}")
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


def reads_in_place(tensor: Any, rank: int) -> bool:
    """Whether the library converts such an array as it reads or writes it."""
    return rank < 3 and _type_name(tensor) in _READ_IN_PLACE


def _operands(input: Any, weight: Any, options: _core.Conv2dOptions) -> tuple[Any, Any]:
    name = options.name
    image = _tensor(f"{name}: input", input)
    torch = sys.modules["torch"]
    wide = _arrays.needs_float64(image.is_floating_point(), image.element_size())
    dtype = torch.float64 if wide else torch.float32
    in_place = reads_in_place(image, options.rank) and not options.tune
    image = _real(f"{name}: input", image, image.dtype if in_place else dtype)
    return image, _real(f"{name}: weight", _beside(f"{name}: weight", weight, image), dtype)


def run(image: Any, kernel: Any, bias: Any, target: Any, options: _core.Conv2dOptions) -> None:
    """On tensors of one device, in types that the library takes."""
    device, stream = _placement(image)
    views = _view(image, device), _view(kernel, device)
    result = _view(target, device)
    plan = _core.Plan(*views, result, options)
    # The allocator hands this memory out again only to later work on the same stream.
    scratch = _empty(options.name, image, [plan.workspace_bytes], [1], sys.modules["torch"].uint8)
    offsets = None if bias is None else _view(bias, device)
    with _current(device):
        plan.run(*views, offsets, result, _view(scratch, device), stream)


def conv(input: Any, weight: Any, bias: Any, out: Any, options: _core.Conv2dOptions) -> Any:
    name = options.name
    image, kernel = _operands(input, weight, options)
    if isinstance(bias, (int, float)):
        bias = kernel.new_full((1,), bias)
    if bias is not None:
        bias = _real(f"{name}: bias", _beside(f"{name}: bias", bias, image), kernel.dtype)
        bias = bias[None] if bias.ndim == 0 else bias
    if out is None:
        device, _ = _placement(image)
        layout = _core.view_output(_view(image, device), _view(kernel, device), options)
        target = _empty(name, image, *layout, kernel.dtype)
    else:
        target = _checked_out(f"{name}: out", out, kernel)
    run(image, kernel, bias, target, options)
    return _result(input, out, target)


def explain(input: Any, weight: Any, options: _core.Conv2dOptions) -> _core.Explanation:
    image, kernel = _operands(input, weight, options)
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
