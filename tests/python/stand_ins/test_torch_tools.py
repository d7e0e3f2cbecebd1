"""A converted model gives the original's answer under PyTorch's transforms and tools."""

import copy
import os
import subprocess
import sys

import pytest
import torch
from torch import func, nn
from torch.autograd import forward_ad
from torch.utils.flop_counter import FlopCounterMode

import faltung.torch
from faltung.torch import _choice

pytestmark = pytest.mark.filterwarnings("ignore")


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, backend="aot_eager")


def exported(model, x):
    return torch.export.export(model, (x,)).module()


def tangent(model, x, v):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(model(forward_ad.make_dual(x, v))).tangent


def forward_over_backward(model, x, v):
    y = model(x := x.clone().requires_grad_())
    return tangent(lambda grad: torch.autograd.grad(y, x, grad)[0], y.detach(), model(v).detach())


def flops(model, x, _):
    with FlopCounterMode(display=False) as counter:
        model(x).sum().backward()
    return torch.tensor(float(counter.get_total_flops()))


@torch.no_grad()
def resized(model, x, _):
    y = model(x := x.repeat(16, 1, 1, 1))
    size = y.numel()
    for tensor in x, y, *model.parameters():
        tensor.untyped_storage().resize_(2 * tensor.nbytes)
    return y.resize_(2 * size)[:size]


def energy(model):
    return lambda x: model(x).square().sum()


TOOLS = {
    "compiled jvp": lambda m, x, v: compiled(lambda x, v: func.jvp(m, (x,), (v,))[1])(x, v),
    "compiled grad": lambda m, x, v: compiled(func.grad(energy(m)))(x),
    "compiled vmap": lambda m, x, v: compiled(func.vmap(m))(torch.stack([x, v])),
    "compiled dual": lambda m, x, v: compiled(lambda x, v: tangent(m, x, v))(x, v),
    "exported jvp": lambda m, x, v: func.jvp(exported(m, x), (x,), (v,))[1],
    "exported grad": lambda m, x, v: func.grad(energy(exported(m, x)))(x),
    "exported dual": lambda m, x, v: tangent(exported(m, x), x, v),
    "forward over backward": forward_over_backward,
    "flops": flops,
    "resized": resized,
}


@pytest.fixture(autouse=True)
def _always_ours(monkeypatch):
    torch.manual_seed(0)
    monkeypatch.setattr(_choice, "prefers_ours", lambda *_: True)


@pytest.mark.parametrize("tool", TOOLS)
def test_the_originals_answer(tool):
    model = nn.Sequential(nn.Conv2d(4, 4, 9, groups=4), nn.ConvTranspose2d(4, 8, 5, 2)).double()
    converted = faltung.torch.convert(copy.deepcopy(model))
    x, v = torch.randn(2, 2, 4, 24, 24, dtype=torch.float64).unbind()
    expected, got = (TOOLS[tool](each, x.clone(), v.clone()) for each in (model, converted))
    assert expected.abs().max() > 0
    torch.testing.assert_close(got, expected)


@pytest.mark.parametrize("fused", [[], [["1", "2", "3"]]])
def test_fusing_and_quantising(fused):
    from torch.ao import quantization

    layers = nn.Conv2d(3, 4, 9), nn.BatchNorm2d(4), nn.ReLU()
    model = nn.Sequential(quantization.QuantStub(), *layers, quantization.DeQuantStub()).eval()
    x, results = torch.randn(2, 3, 20, 20), []
    for each in model, faltung.torch.convert(copy.deepcopy(model)):
        floats = quantization.fuse_modules(each, fused) if fused else each
        torch.testing.assert_close(floats(x), model(x))
        floats.qconfig = quantization.get_default_qconfig()
        (observed := quantization.prepare(floats))(x)
        results.append(quantization.convert(observed))
    assert type(results[0][1]) is type(results[1][1])
    torch.testing.assert_close(
        results[1](x), results[0](x), rtol=0, atol=1.01 * results[0][1].scale
    )


def test_one_channel_can_be_channels_last():
    x, weight = torch.randn(2, 1, 9, 9), torch.randn(4, 1, 3, 3)
    last = {"memory_format": torch.channels_last}
    for operands in (x, weight), (x.to(**last), weight), (x, weight.to(**last)):
        assert faltung.torch.conv2d(*operands).stride() == torch.conv2d(*operands).stride()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_openmps_binding_leaves_all_cores():
    program = """
import os, torch, faltung
before = set(os.listdir("/proc/self/task"))
faltung.convolve(torch.ones(999, 999).numpy(), [[1.0] * 9] * 9, threads=2)
ours = max(map(int, set(os.listdir("/proc/self/task")) - before))
print(faltung.info()["threads"], len(os.sched_getaffinity(ours)))
"""
    plain = {k: v for k, v in os.environ.items() if not k.startswith(("OMP_", "FALTUNG_THREADS"))}
    free, bound = (
        subprocess.check_output([sys.executable, "-c", program], env=plain | more)
        for more in ({}, {"OMP_PROC_BIND": "true"})
    )
    assert bound == free
