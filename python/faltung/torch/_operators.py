"""The three passes as registered operators. The derivatives of each are the other two.

A transposed convolution is the pass that makes the input, with a bias.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import _choice, _engines
from ._geometry import Geometry, Pass, empty_result, is_channels_last, recycled

_BY_PYTORCH: dict[Any, Callable[..., Tensor]] = {}  # Each operator, made of PyTorch's own.


class Operators(NamedTuple):
    output: Any
    input_gradient: Any
    weight_gradient: Any
    transposed: Any


def _register(name: str, rank: int, which: Pass, tensors: str, biased: bool) -> Any:
    """After the tensors come a bias, if `biased`, the result's shape, unless `which` is "output",
    and the options. `kernels` is "faltung", or says how to choose between those and PyTorch's:
    "model" or "clock"."""

    def fake(first: Tensor, second: Tensor, *rest: Any) -> Tensor:
        geometry = Geometry.of(*rest[-5:-1])
        shape = geometry.output_shape(first.shape, second.shape) if which == "output" else rest[-6]
        return empty_result(shape, first, second)

    def run(first: Tensor, second: Tensor, *rest: Any) -> Tensor:
        geometry, kernels = Geometry.of(*rest[-5:-1]), rest[-1]
        out = fake(first, second, *rest)
        bias = rest[0] if biased else None
        if kernels != "faltung":
            input = {"output": first, "input": out, "weight": second}[which]
            weight = out if which == "weight" else second
            case = _choice.case_of(input.shape, weight.shape, geometry, is_channels_last(out), out)
            if not _choice.takes_ours(which, case, kernels == "clock", first, second):
                return _engines.pytorchs(which, first, second, bias, out, geometry)
        # A layer's result can be resized, like PyTorch's. Recycled memory cannot.
        out = recycled(out) if kernels == "faltung" else out
        return _engines.ours(which, first, second, bias, out, geometry)

    def by_pytorch(first: Tensor, second: Tensor, *rest: Any) -> Tensor:
        like, geometry = fake(first, second, *rest).zero_(), Geometry.of(*rest[-5:-1])
        return _engines.composite(which, first, second, rest[0] if biased else None, like, geometry)

    operands = (
        tensors + ", Tensor? bias" * biased + f", SymInt[{rank + 2}] size" * (which != "output")
    )
    steps = f"int[{rank}] stride, int[{2 * rank}] padding, int[{rank}] dilation"
    qualified = f"faltung::{name}"
    tags = [torch.Tag.pt2_compliant_tag, torch.Tag.needs_fixed_stride_order]
    torch.library.define(
        qualified, f"({operands}, {steps}, int groups, str kernels) -> Tensor", tags=tags
    )
    torch.library.impl(qualified, ("cpu", "cuda"), run)
    torch.library.register_fake(qualified, fake)
    operator = getattr(torch.ops.faltung, name).default
    _BY_PYTORCH[operator] = by_pytorch
    return operator


def _differentiate(operator: Any, by_first: Any, by_second: Any) -> None:
    """The two functions take the result's gradient, the other operand, a shape and the options.

    With ``torch.library.register_autograd``, forward derivatives would silently be zero.
    """

    def untracked(*inputs: Any) -> Tensor:
        with torch._C._AutoDispatchBelowAutograd():
            return operator(*inputs)

    def forward(ctx: Any, first: Tensor, second: Tensor, *rest: Any) -> Tensor:
        ctx.shapes, ctx.options = (first.shape, second.shape), rest[-5:]
        # Each is needed only for the other's gradient.
        ctx.save_for_backward(
            first if second.requires_grad else None, second if first.requires_grad else None
        )
        return untracked(first, second, *rest)

    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        first, second = ctx.saved_tensors
        needs = ctx.needs_input_grad
        return (
            by_first(grad, second, ctx.shapes[0], *ctx.options) if needs[0] else None,
            by_second(grad, first, ctx.shapes[1], *ctx.options) if needs[1] else None,
            grad.sum((0, *range(2, grad.ndim))) if needs[2] else None,
            *(None for _ in needs[3:]),
        )

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type("Faltung", (torch.autograd.Function,), methods)

    def tracked(*inputs: Any) -> Tensor:
        tensors = [each for each in inputs[:3] if isinstance(each, Tensor)]
        if any(torch._unpack_dual(each, 0).tangent is not None for each in tensors):
            return _BY_PYTORCH[operator](*inputs)
        records = torch.is_grad_enabled() and any(each.requires_grad for each in tensors)
        return function.apply(*inputs) if records else untracked(*inputs)

    torch.library.impl(operator.name(), "Autograd", tracked)
    torch.library.impl(operator.name(), "FuncTorchDynamicLayerFrontMode", _BY_PYTORCH[operator])


def _operators(rank: int) -> Operators:
    name = f"conv{rank}d"
    output = _register(name, rank, "output", "Tensor input, Tensor weight", True)
    to_input = _register(f"{name}_input", rank, "input", "Tensor grad, Tensor weight", False)
    to_weight = _register(f"{name}_weight", rank, "weight", "Tensor grad, Tensor input", False)
    transposed = _register(
        f"conv_transpose{rank}d", rank, "input", "Tensor input, Tensor weight", True
    )
    _differentiate(output, to_input, to_weight)
    for operator in to_input, transposed:
        _differentiate(
            operator,
            lambda as_input, weight, _, *options: output(as_input, weight, None, *options),
            lambda as_input, grad, *rest: to_weight(grad, as_input, *rest),
        )
    _differentiate(
        to_weight,
        lambda as_weight, input, _, *options: output(input, as_weight, None, *options),
        lambda as_weight, grad, *rest: to_input(grad, as_weight, *rest),
    )
    return Operators(output, to_input, to_weight, transposed)


OF_RANK = {rank: _operators(rank) for rank in (1, 2, 3)}
