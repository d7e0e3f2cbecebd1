"""faltung.torch on signals and volumes, and transposed. Truth is PyTorch's sum in float64."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_close
from test_torch import passes, with_gradients  # noqa: F401
from torch import nn
from torch.nn import functional

import faltung.torch
from faltung.torch import _choice, _engines, convert

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")

NAMES = ["conv1d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"]


def tensors_for(name, size, kernel, channels=(2, 3), groups=2, dtype=torch.float64):
    rank, (ins, outs) = int(name[-2]), channels
    filters = (groups * ins, outs) if "transpose" in name else (groups * outs, ins)
    shapes = (2, groups * ins, *size[:rank]), (*filters, *kernel[:rank]), (groups * outs,)
    return [torch.randn(shape, dtype=dtype) for shape in shapes]


def triples(least, most):
    return st.tuples(*[st.integers(least, most)] * 3)


@settings(max_examples=300)
@given(
    name=st.sampled_from(NAMES),
    size=triples(1, 11),
    kernel=triples(1, 5),
    channels=st.tuples(st.integers(1, 3), st.integers(1, 3)),
    groups=st.integers(1, 3),
    steps=st.tuples(triples(1, 3), triples(0, 4), triples(0, 1), triples(1, 2)),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    form=st.sampled_from(["plain", "plain", "last", "single", "same"]),
)
def test_values_gradients_and_errors(name, size, kernel, channels, groups, steps, dtype, form):
    torch.manual_seed(0)
    x, w, bias = tensors_for(name, size, kernel, channels, groups, dtype)
    stride, padding, extra, dilation = (each[: x.ndim - 2] for each in steps)
    x = {"last": x.movedim(1, -1).contiguous().movedim(-1, 1), "single": x[0]}.get(form, x)
    if "transpose" in name:
        options = (
            stride,
            padding,
            tuple(a * (b > 1) for a, b in zip(extra, stride, strict=True)),
            groups,
            dilation,
        )
    else:
        options = (
            (1, "same", dilation, groups) if form == "same" else (stride, padding, dilation, groups)
        )
    ours, theirs = getattr(faltung.torch, name), getattr(functional, name)
    try:
        truths = with_gradients(theirs, (x, w, bias), *options, dtype=torch.float64)
    except RuntimeError:
        with pytest.raises(RuntimeError):
            with_gradients(ours, (x, w, bias), *options, dtype=torch.float64)
        return
    for got, truth in zip(with_gradients(ours, (x, w, bias), *options), truths, strict=True):
        if truth.numel() > 0:
            assert_close(got, truth.numpy())


@pytest.mark.parametrize("name", NAMES)
def test_gradcheck_and_gradgradcheck(name, passes):  # noqa: F811
    tensors = [each.requires_grad_() for each in tensors_for(name, (5, 4, 6), (3, 2, 4))]
    options = {"stride": 2, "padding": 1, "groups": 2} | (
        {"output_padding": 1} if "transpose" in name else {}
    )
    function = getattr(faltung.torch, name)
    for check in torch.autograd.gradcheck, torch.autograd.gradgradcheck:
        assert check(lambda *each: function(*each, **options), tensors, fast_mode=True)
    assert set(passes) == {"output", "input", "weight"}


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("kernels", ["faltung", "model"])
def test_opcheck(rank, kernels):
    x, w, bias = tensors_for(f"conv{rank}d", (7, 6, 8), (3, 2, 4), dtype=torch.float32)
    y, back = getattr(torch, f"conv{rank}d")(x, w, bias, 2, 1, 1, 2), torch.randn(4)
    for each in x, w, bias, y, back:
        each.requires_grad_()
    options = (2,) * rank, (1,) * 2 * rank, (1,) * rank, 2, kernels
    operands = {f"conv_transpose{rank}d": (y, w, back, x.shape)}
    if rank != 2:
        name = f"conv{rank}d"
        operands |= {
            name: (x, w, bias),
            f"{name}_input": (y, w, x.shape),
            f"{name}_weight": (y, x, w.shape),
        }
    for name, each in operands.items():
        torch.library.opcheck(getattr(torch.ops.faltung, name).default, (*each, *options))


@pytest.mark.parametrize("name", NAMES)
def test_pytorchs_kernels_behind_the_operator(name, monkeypatch):
    monkeypatch.setattr(_engines, "ours", _engines.pytorchs)
    tensors = tensors_for(name, (6, 7, 5), (4, 3, 2))
    options = (2, 1, 1, 2) if "transpose" in name else (1, "same", 1, 2)
    got, truths = (
        with_gradients(getattr(each, name), tensors, *options)
        for each in (faltung.torch, functional)
    )
    torch.testing.assert_close(got, truths)


LAYERS = {
    "Conv1d": ((16, 16, 301), {"padding": "same", "padding_mode": "circular"}, (2, 16, 3000)),
    "Conv3d": ((2, 2, 15), {"padding": 7, "groups": 2}, (1, 2, 30, 30, 30)),
    "ConvTranspose1d": ((16, 16, 601, 2), {}, (2, 16, 2000)),
    "ConvTranspose2d": ((16, 16, 32, 2), {"padding": 3}, (2, 16, 48, 48)),
    "ConvTranspose3d": ((2, 2, 15), {"groups": 2}, (1, 2, 24, 24, 24)),
}


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:.*torch.jit.*")
def test_converted_layers_run_compile_and_script(name, passes, monkeypatch):  # noqa: F811
    monkeypatch.setattr(_choice, "prefers_ours", lambda *_: True)
    arguments, options, shape = LAYERS[name]
    original, x = getattr(nn, name)(*arguments, **options), torch.randn(shape)
    layer = convert(copy.deepcopy(original))
    assert type(layer) is getattr(faltung.torch, name)
    assert str(layer) == f"faltung.{original}"
    truths = with_gradients(original, [x])
    torch.compiler.reset()
    for each in layer, torch.compile(layer, fullgraph=True, backend="aot_eager"):
        passes.clear()
        torch.testing.assert_close(with_gradients(each, [x]), truths, rtol=1e-4, atol=1e-3)
        assert {"output", "input"} <= set(passes)
    torch.testing.assert_close(
        torch.jit._script.script(layer)(x[0]), truths[0][0], rtol=1e-4, atol=1e-3
    )


def test_a_transposed_layer_takes_the_size_of_its_output():
    original, x = nn.ConvTranspose2d(16, 16, 32, 2), torch.randn(1, 16, 40, 40)
    got = convert(copy.deepcopy(original))(x, output_size=(111, 110))
    torch.testing.assert_close(got, original(x, output_size=(111, 110)))


def test_a_stride_with_very_many_phases():
    x, w = torch.randn(1, 1, 2, 2, 2), torch.randn(1, 1, 41, 41, 41)
    torch.testing.assert_close(faltung.torch.conv_transpose3d(x, w, stride=41), torch.kron(x, w))


def test_small_layers_stay_with_pytorch(passes):  # noqa: F811
    for layer in nn.Conv1d(64, 64, 1), nn.Conv3d(64, 64, 1), nn.ConvTranspose2d(64, 64, 2, 2):
        convert(layer)(torch.randn(2, 64, *[8] * len(layer.kernel_size))).sum().backward()
    assert passes == []
