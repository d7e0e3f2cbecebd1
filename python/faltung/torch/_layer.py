"""The layers, and putting them into a model."""

import functools
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .. import _options
from . import _functional, _quantization

Model = TypeVar("Model", bound=nn.Module)


def _kernels(layer: Any) -> str:
    return "clock" if layer.tune else "model"


def _convolve(layer: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    padding = layer.padding
    if layer.padding_mode != "zeros":
        input = nn.functional.pad(input, layer._reversed_padding_repeated_twice, layer.padding_mode)
        padding = 0
    options = layer.stride, padding, layer.dilation, layer.groups
    return _functional.plain(_kernels(layer), len(layer.kernel_size), input, weight, bias, *options)


class _Layer(nn.Module):  # type: ignore[misc]
    def __init__(self, *arguments: Any, tune: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.tune = _options.switch(f"{type(self).__name__}: tune", tune)

    def _get_name(self) -> str:
        """What printing a model shows."""
        return ("faltung." if type(self) in _OURS.values() else "") + type(self).__name__


class _Plain(_Layer):
    def forward(self, input: Tensor) -> Tensor:
        if torch.jit.is_scripting():  # A script must run without Python.
            return self._conv_forward(input, self.weight, self.bias)
        else:
            return _convolve(self, input, self.weight, self.bias)


class _Transposed(_Layer):
    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        rank = len(self.kernel_size)
        extra = self._output_padding(
            input, output_size, self.stride, self.padding, self.kernel_size, rank, self.dilation
        )
        if torch.jit.is_scripting():
            image = input if input.dim() == rank + 2 else input[None]
            result = torch.convolution(
                image,
                self.weight,
                self.bias,
                self.stride,
                self.padding,
                self.dilation,
                True,
                extra,
                self.groups,
            )
            return result if input.dim() == rank + 2 else result[0]
        else:
            options = self.stride, self.padding, tuple(extra), self.groups, self.dilation
            return _functional.transposed(
                _kernels(self), rank, input, self.weight, self.bias, *options
            )


class Conv1d(_Plain, nn.Conv1d):  # type: ignore[misc]
    """As `Conv2d`, for ``nn.Conv1d``."""


class Conv2d(_Plain, nn.Conv2d):  # type: ignore[misc]
    """An ``nn.Conv2d`` that runs each pass on faltung's kernels where those beat PyTorch's.

    A cost model decides, or with ``tune=True`` the clock, when each input shape is first seen.
    """


class Conv3d(_Plain, nn.Conv3d):  # type: ignore[misc]
    """As `Conv2d`, for ``nn.Conv3d``."""


class ConvTranspose1d(_Transposed, nn.ConvTranspose1d):  # type: ignore[misc]
    """As `Conv2d`, for ``nn.ConvTranspose1d``."""


class ConvTranspose2d(_Transposed, nn.ConvTranspose2d):  # type: ignore[misc]
    """As `Conv2d`, for ``nn.ConvTranspose2d``."""


class ConvTranspose3d(_Transposed, nn.ConvTranspose3d):  # type: ignore[misc]
    """As `Conv2d`, for ``nn.ConvTranspose3d``."""


_OURS = {
    nn.Conv1d: Conv1d,
    nn.Conv2d: Conv2d,
    nn.Conv3d: Conv3d,
    nn.ConvTranspose1d: ConvTranspose1d,
    nn.ConvTranspose2d: ConvTranspose2d,
    nn.ConvTranspose3d: ConvTranspose3d,
}
_PLAIN_FORWARDS = [each._conv_forward for each in (nn.Conv1d, nn.Conv2d, nn.Conv3d)]


def convert(model: Model, *, tune: bool = False) -> Model:
    """Make each convolution layer in `model` one of ours, in place, and return `model`.

    The layers stay the same objects, with their parameters and hooks. A layer of a subclass keeps
    its class, and gains if it convolves through ``nn.Conv1d``, ``nn.Conv2d`` or ``nn.Conv3d``.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"convert: model must be a torch.nn.Module, not {type(model).__name__}")
    tune = _options.switch("convert: tune", tune)
    for layer in model.modules():
        kind = type(layer)
        if kind in _OURS or kind in _OURS.values():
            layer.__class__ = _OURS.get(kind, kind)
        elif getattr(kind, "_conv_forward", None) in _PLAIN_FORWARDS:
            layer._conv_forward = functools.partial(_convolve, layer)
        else:
            continue
        layer.tune = tune
    return model


_quantization.register(_OURS, convert)
