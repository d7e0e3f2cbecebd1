"""Views users' arrays as NumPy arrays, and results as the kind of array that came in.

PyTorch is never imported here: whoever passes a tensor has imported it already.
"""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _core

Array: TypeAlias = NDArray[Any]

GRAY_TYPES = ("float32", "float64", "uint8", "uint16")

BFLOAT16 = np.dtype([("bfloat16", np.uint16)])  # NumPy has none. The binding knows this record.

_DLPACK_HOST_DEVICES = (1, 3)  # Ordinary and page-locked memory.


def is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def detached(value: Any) -> Any:
    return value.detach() if is_tensor(value) else value


def _has_mask(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(_has_mask(item) for item in value if not isinstance(item, (int, float)))
    # NumPy's and Astropy's masks are attributes, pandas' `mask` is a method, and PyTorch's
    # MaskedTensor has `get_mask`.
    mask = getattr(value, "mask", None)
    # xarray shows its metadata and coordinates as attributes too.
    is_own = mask is not None and inspect.getattr_static(value, "mask", None) is not None
    return (is_own and not callable(mask)) or hasattr(type(value), "get_mask")


def check_unmasked(label: str, value: Any) -> None:
    if _has_mask(value):
        raise TypeError(f"{label} is a masked array; fill it first, so that no mask is lost")


def check_no_gradients(label: str, tensor: Any) -> None:
    if tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
        raise ValueError(
            f"{label} requires gradients, which this function does not record; "
            "detach it, call under torch.no_grad(), or use faltung.torch.conv2d"
        )


def needs_float64(is_float: bool, item_size: int) -> bool:
    """Whether such an input is convolved in float64 rather than float32."""
    return item_size >= 8 if is_float else item_size > 2


def check_gray_type(name: str) -> None:
    if name not in GRAY_TYPES:
        raise TypeError(f"rgb_to_gray: image must be float32, float64, uint8 or uint16, not {name}")


class _TensorMemory:
    """``Tensor.numpy`` would forbid resizing the tensor ever after, which FSDP relies on."""

    def __init__(self, tensor: Any, dtype: np.dtype[Any]) -> None:
        self.tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor.data_ptr(), False),
            "typestr": dtype.str,
            "shape": tuple(tensor.shape),
            "strides": tuple([step * dtype.itemsize for step in tensor.stride()]),
        }


@functools.cache
def _numpy_type(dtype: Any) -> np.dtype[Any]:
    result: np.dtype[Any] = sys.modules["torch"].empty(0, dtype=dtype, device="cpu").numpy().dtype
    return result


def numpy_of(tensor: Any) -> Array:
    """Of a tensor on the CPU, for the length of one call."""
    torch = sys.modules["torch"]
    if tensor.dtype == torch.bfloat16:
        return numpy_of(tensor.view(torch.int16)).view(BFLOAT16)
    is_odd = type(tensor) is not torch.Tensor or tensor.is_conj() or tensor.is_neg()
    if is_odd or tensor.is_nested or tensor.layout != torch.strided or tensor.data_ptr() == 0:
        return np.asarray(tensor.numpy())
    return np.asarray(_TensorMemory(tensor, _numpy_type(tensor.dtype)))


def _from_tensor(label: str, tensor: Any, real: bool) -> Array:
    check_no_gradients(label, tensor)
    if not tensor.is_cpu:
        raise ValueError(f"{label} must be on cpu, not on {tensor.device}")
    tensor = tensor.detach()
    if real:
        tensor = tensor.resolve_conj().resolve_neg()
        if tensor.is_floating_point() and tensor.element_size() == 1:
            tensor = tensor.float()
    try:
        return numpy_of(tensor)
    except (RuntimeError, TypeError) as error:
        raise TypeError(f"{label} is a tensor that is not supported: {error}") from None


def _from_dlpack(label: str, value: Any) -> Array:
    if value.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES:
        raise ValueError(f"{label} must be on cpu, not on another device")
    try:
        return np.from_dlpack(value)
    except (BufferError, RuntimeError) as error:
        if hasattr(value, "__array__"):
            array = np.asarray(value)
            # JAX's type, which the buffer protocol lacks.
            return array.astype(np.float32) if array.dtype.name == "bfloat16" else array
        raise TypeError(f"{label} cannot be read through DLPack: {error}") from None


def as_array(label: str, value: Any, *, real: bool = False) -> Array:
    """View `value` without a copy where it is an array. If `real`, odd tensors are copied."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "__dask_graph__"):
        value = value.compute()  # Only then does a mask show, and numpy.asarray would drop it.
    check_unmasked(label, value)
    if is_tensor(value):
        return _from_tensor(label, value, real)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray):
        return _from_dlpack(label, value)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{label} is not an array: {error}") from None


def check_rank(label: str, array: Any) -> None:
    if array.ndim > _core.MAX_RANK:
        raise ValueError(f"{label} {tuple(array.shape)} has too many axes")


def is_plain(array: Array) -> bool:
    return bool(array.dtype.isnative and array.flags.aligned)


def plain(array: Array, dtype: np.dtype[Any]) -> Array:
    """Return `array` aligned and as the native `dtype`, copying only if it is not."""
    if array.dtype == BFLOAT16 != dtype:
        array = (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return array if array.dtype == dtype and is_plain(array) else array.astype(dtype)


def stored(array: Array) -> Array:
    """Return `array` as the library reads it in place, copying only if it cannot."""
    dtype = array.dtype
    if dtype.isnative and dtype.itemsize <= 8 and array.flags.aligned:
        return array
    return array.astype(dtype.newbyteorder("=") if dtype.itemsize <= 8 else np.float64)


def like(original: Any, result: Array) -> Any:
    """Return `result` as the kind of array that `original` is."""
    if isinstance(original, np.ndarray):
        return result
    if is_tensor(original):
        torch = sys.modules["torch"]
        if result.dtype == BFLOAT16:
            return torch.from_numpy(result.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(result)
    return like_foreign(original, result) if hasattr(original, "__dlpack__") else result


def like_foreign(original: Any, result: Any) -> Any:
    """Hand `result` to the library of the DLPack array `original`, if that has a way to take it."""
    if hasattr(original, "__array_namespace__"):
        library = original.__array_namespace__()
    else:
        library = sys.modules.get(type(original).__module__.partition(".")[0])
    return library.from_dlpack(result) if hasattr(library, "from_dlpack") else result


def as_output(label: str, out: Any, shape: list[int] | None, dtype: np.dtype[Any] | None) -> Array:
    if not isinstance(out, np.ndarray) and not hasattr(out, "__dlpack__"):
        raise TypeError(f"{label} must be an array, not {type(out).__name__}")
    array = as_array(label, out)
    if dtype is not None and array.dtype.newbyteorder("=") != dtype:
        raise TypeError(f"{label} must be {dtype}, not {array.dtype}")
    if shape is not None and array.shape != tuple(shape):
        raise ValueError(f"{label} must have shape {tuple(shape)}, not {array.shape}")
    if not array.flags.writeable:
        raise ValueError(f"{label} is read-only")
    return array


def fill(out: Any, array: Array, compute: Callable[[Array], None]) -> None:
    """Have `compute` write to `array`, which is `as_output(out)`."""
    if is_plain(array):
        compute(array)
    else:
        stand_in = np.empty(array.shape, array.dtype.newbyteorder("="))
        compute(stand_in)
        array[...] = stand_in
    if is_tensor(out):
        note_write(out)


def note_write(tensor: Any) -> None:
    """So that autograd notices if it had saved the old values."""
    if not tensor.is_inference():
        sys.modules["torch"].autograd.graph.increment_version(tensor)
