"""The layer, and putting it into a model."""

import functools
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .. import _options
from ._functional import by_operator

Model = TypeVar("Model", bound=nn.Module)


def _convolve(layer: nn.Conv2d, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    padding = layer.padding
    if layer.padding_mode != "zeros":
        input = nn.functional.pad(input, layer._reversed_padding_repeated_twice, layer.padding_mode)
        padding = 0
    options = layer.stride, padding, layer.dilation, layer.groups
    result = by_operator(input, weight, bias, options, "clock" if layer.tune else "model")
    return nn.functional.conv2d(input, weight, bias, *options) if result is None else result


class Conv2d(nn.Conv2d):  # type: ignore[misc]
    """An ``nn.Conv2d`` that runs each pass on faltung's kernels where those beat PyTorch's.

    A cost model decides, or with ``tune=True`` the clock, when each input shape is first seen.
    """

    def __init__(self, *arguments: Any, tune: bool = False, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.tune = _options.switch("Conv2d: tune", tune)

    def _get_name(self) -> str:
        """What printing a model shows."""
        return "faltung.Conv2d" if type(self) is Conv2d else type(self).__name__

    def forward(self, input: Tensor) -> Tensor:
        if torch.jit.is_scripting():  # A script must run without Python.
            return self._conv_forward(input, self.weight, self.bias)
        else:
            return _convolve(self, input, self.weight, self.bias)


def convert(model: Model, *, tune: bool = False) -> Model:
    """Make every ``nn.Conv2d`` in `model` a `Conv2d`, in place, and return `model`.

    The layers stay the same objects, with their parameters and hooks. A layer of a subclass keeps
    its class, and gains if it convolves through ``nn.Conv2d``.
    """
    if not isinstance(model, nn.Module):
        raise TypeError(f"convert: model must be a torch.nn.Module, not {type(model).__name__}")
    tune = _options.switch("convert: tune", tune)
    for layer in model.modules():
        if type(layer) in (nn.Conv2d, Conv2d):
            layer.__class__ = Conv2d
        elif getattr(type(layer), "_conv_forward", None) is nn.Conv2d._conv_forward:
            layer._conv_forward = functools.partial(_convolve, layer)
        else:
            continue
        layer.tune = tune
    return model
