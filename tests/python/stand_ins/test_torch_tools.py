"""A converted model gives the original's answer under PyTorch's transforms and tools."""

import copy
import io
import os
import subprocess
import sys

import pytest
import torch
from torch import func, nn
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.utils import prune
from torch.utils.checkpoint import checkpoint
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


def checkpointed(model, x, _, reentrant=False):
    y = checkpoint(model, x.requires_grad_(), use_reentrant=reentrant)
    y.square().sum().backward()
    return x.grad


def by_sample(model, x, _):
    def loss(parameters, sample):
        return func.functional_call(model, parameters, sample).square().sum()

    return func.vmap(func.grad(loss), (None, 0))(dict(model.named_parameters()), x)["0.weight"]


def batched_gradients(model, x, v):
    y = model(x.requires_grad_())
    return torch.autograd.grad(y, x, torch.stack([y, model(v)]).detach(), is_grads_batched=True)[0]


def reloaded(save, load, made):
    save(made, file := io.BytesIO())
    file.seek(0)
    return load(file)


def wrapped(wrap):
    def tool(model, x, _):
        model = copy.deepcopy(model)
        torch.manual_seed(1)
        model[0] = wrap(model[0])
        model(x).square().sum().backward()
        return torch.cat([each.grad.ravel() for each in model.parameters()])

    return tool


def on_another_size(model, x, _):
    sides = dict.fromkeys((0, 2, 3), torch.export.Dim.AUTO)
    module = torch.export.export(model, (x,), dynamic_shapes=(sides,)).module()
    return module(torch.cat([x, x])[..., 3:, 2:].contiguous())


TOOLS = {
    "hessian": lambda m, x, v: func.hessian(energy(m))(x[0, :, :9, :9]),
    "linearize": lambda m, x, v: func.linearize(m, x)[1](v),
    "functionalize": lambda m, x, v: func.functionalize(m)(x),
    "gradients by sample": by_sample,
    "batched gradients": batched_gradients,
    "hvp": lambda m, x, v: torch.autograd.functional.hvp(energy(m), x, v)[1],
    "checkpoint": checkpointed,
    "reentrant checkpoint": lambda m, x, v: checkpointed(m, x, v, True),
    "compiled checkpoint": lambda m, x, v: checkpointed(compiled(m), x, v),
    "fx": lambda m, x, v: torch.fx.symbolic_trace(m)(x),
    "fx jvp": lambda m, x, v: func.jvp(torch.fx.symbolic_trace(m), (x,), (v,))[1],
    "make_fx": lambda m, x, v: make_fx(m)(x)(v),
    "traced gradient": lambda m, x, v: checkpointed(torch.jit._trace.trace(m, x), v, x, True),
    "saved export": lambda m, x, v: reloaded(
        torch.export.save, torch.export.load, torch.export.export(m, (x,))
    ).module()(v),
    "decomposed export": lambda m, x, v: (
        torch.export.export(m, (x,)).run_decompositions().module()(v)
    ),
    "dynamic export": on_another_size,
    "exported vmap": lambda m, x, v: func.vmap(exported(m, x))(torch.stack([x, v])),
    "exported batched gradients": lambda m, x, v: batched_gradients(exported(m, x), x, v),
    "weight_norm": wrapped(nn.utils.parametrizations.weight_norm),
    "spectral_norm": wrapped(nn.utils.spectral_norm),
    "prune": wrapped(lambda layer: prune.l1_unstructured(layer, "weight", 0.5)),
    "DataParallel": wrapped(nn.DataParallel),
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


@pytest.mark.parametrize("training", [False, True])
def test_quantising_a_graph(training):
    from torch.ao import quantization
    from torch.ao.quantization import quantize_fx

    model = nn.Sequential(nn.Conv2d(3, 4, 9), nn.BatchNorm2d(4, momentum=1.0), nn.ReLU())
    x, errors = torch.randn(2, 3, 20, 20), []
    expected = model(x)  # The running statistics are then those of x.
    model.train(training)
    for each in copy.deepcopy(model), faltung.torch.convert(copy.deepcopy(model)):
        prepare = quantize_fx.prepare_qat_fx if training else quantize_fx.prepare_fx
        settings = getattr(quantization, f"get_default{'_qat' * training}_qconfig_mapping")()
        observed = prepare(each, settings, (x,))
        observed(x)
        errors.append(
            (quantize_fx.convert_fx(observed.eval())(x) - expected).square().mean().sqrt()
        )
    # The normalisation is not folded into a converted layer, which costs one more rounding.
    assert errors[1] < 2 * errors[0] < 0.1 * expected.std()


@pytest.mark.slow
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx(dynamo, tmp_path):
    from onnx.reference import ReferenceEvaluator

    model, x = nn.Sequential(nn.Conv2d(4, 4, 15, groups=4)).eval(), torch.randn(2, 4, 24, 24)
    expected, path = model(x), str(tmp_path / "model.onnx")
    torch.onnx.export(faltung.torch.convert(model), (x,), path, input_names=["x"], dynamo=dynamo)
    (got,) = ReferenceEvaluator(path).run(None, {"x": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(got), expected)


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
