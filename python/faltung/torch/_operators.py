"""The three passes as registered operators. The derivatives of each are the other two."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _choice, _engines
from ._geometry import Geometry, Pass, empty_result, is_channels_last, recycled

# `kernels` is "faltung", or says how to choose between those and PyTorch's: "model" or "clock".
_OPTIONS = "int[2] stride, int[4] padding, int[2] dilation, int groups, str kernels"


def _result(which: Pass, first: Tensor, second: Tensor, third: Any, geometry: Geometry) -> Tensor:
    shape = geometry.output_shape(first.shape, second.shape) if which == "output" else third
    return empty_result(shape, first, second)


def _register(name: str, which: Pass, operands: str) -> Any:
    def fake(first: Tensor, second: Tensor, third: Any, *options: Any) -> Tensor:
        return _result(which, first, second, third, Geometry.of(*options[:4]))

    def run(first: Tensor, second: Tensor, third: Any, *options: Any) -> Tensor:
        geometry, kernels = Geometry.of(*options[:4]), options[4]
        out = _result(which, first, second, third, geometry)
        bias = third if which == "output" else None
        if kernels != "faltung":
            input = {"output": first, "input": out, "weight": second}[which]
            weight = out if which == "weight" else second
            case = _choice.case_of(input.shape, weight.shape, geometry, is_channels_last(out), out)
            if not _choice.prefers_ours(which, case, kernels == "clock"):
                return _engines.pytorchs(which, first, second, bias, out, geometry)
        return _engines.ours(which, first, second, bias, recycled(out), geometry)

    qualified = f"faltung::{name}"
    tags = [torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order]
    torch.library.define(qualified, f"({operands}, {_OPTIONS}) -> Tensor", tags=tags)
    torch.library.impl(qualified, ("cpu", "cuda"), run)
    torch.library.register_fake(qualified, fake)
    return getattr(torch.ops.faltung, name).default


output = _register("conv2d", "output", "Tensor input, Tensor weight, Tensor? bias")
input_gradient = _register("conv2d_input", "input", "Tensor grad, Tensor weight, SymInt[4] size")
weight_gradient = _register("conv2d_weight", "weight", "Tensor grad, Tensor input, SymInt[4] size")


def _remember(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    first, second, _, *ctx.options = inputs
    ctx.shapes = first.shape, second.shape
    # Each is needed only for the other's gradient.
    ctx.save_for_backward(
        first if second.requires_grad else None, second if first.requires_grad else None
    )


def _differentiate(operator: Any, by_first: Any, by_second: Any) -> None:
    """The two functions take the result's gradient, the other operand, a shape and the options."""

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        first, second = ctx.saved_tensors
        needs = ctx.needs_input_grad
        return (
            by_first(grad, second, ctx.shapes[0], *ctx.options) if needs[0] else None,
            by_second(grad, first, ctx.shapes[1], *ctx.options) if needs[1] else None,
            grad.sum((0, 2, 3)) if operator is output and needs[2] else None,
            *(None for _ in ctx.options),
        )

    torch.library.register_autograd(operator, backward, setup_context=_remember)


_differentiate(output, input_gradient, weight_gradient)
_differentiate(
    input_gradient,
    lambda as_input, weight, _, *options: output(as_input, weight, None, *options),
    lambda as_input, grad, *rest: weight_gradient(grad, as_input, *rest),
)
_differentiate(
    weight_gradient,
    lambda as_weight, input, _, *options: output(input, as_weight, None, *options),
    lambda as_weight, grad, *rest: input_gradient(grad, as_weight, *rest),
)
