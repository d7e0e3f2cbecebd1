"""faltung.torch. Truth is PyTorch's own convolution in float64, which is a direct sum."""

import copy
import io
import itertools
import subprocess
import sys
import threading

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_close
from torch import nn
from torch.nn import functional

import faltung
from faltung.torch import Conv2d, _engines, conv2d, convert

pytestmark = pytest.mark.filterwarnings("ignore:Using padding='same'")


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def passes(monkeypatch):
    """The passes that ran on our kernels."""
    seen, original = [], _engines.ours

    def recording(which, first, *rest):
        calls_again = first.element_size() < 4 and _engines.widens(
            which, first.ndim - 2, first.is_cuda
        )
        if not first.is_meta and not calls_again:
            seen.append(which)
        return original(which, first, *rest)

    monkeypatch.setattr(_engines, "ours", recording)
    return seen


def with_gradients(function, tensors, *options, dtype=None):
    leaves = [each.detach().to(dtype).requires_grad_() for each in tensors]
    result = function(*leaves, *options)
    seed = torch.randn(result.shape, generator=torch.Generator().manual_seed(1)).bfloat16()
    return [result.detach(), *torch.autograd.grad(result, leaves, seed.to(result))]


def assert_as_pytorch(function, tensors, *options):
    truths = with_gradients(functional.conv2d, tensors, *options, dtype=torch.float64)
    for got, truth in zip(with_gradients(function, tensors, *options), truths, strict=True):
        assert got.dtype == tensors[0].dtype
        assert_close(got, truth.numpy())


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@settings(max_examples=300)
@given(
    batch=st.sampled_from([(), (1,), (3,)]),
    channels=pairs(1, 3),
    groups=st.integers(1, 3),
    size=pairs(1, 24),
    kernel=pairs(1, 9),
    stride=st.just(1) | pairs(1, 4),
    padding=st.sampled_from(["same", "valid", 2]) | pairs(0, 12),
    dilation=st.just(1) | pairs(1, 4),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    last=st.booleans(),
)
def test_values_gradients_and_errors(
    batch, channels, groups, size, kernel, stride, padding, dilation, dtype, last
):
    x = torch.randn(*batch, channels[0] * groups, *size, dtype=dtype)
    x = x.movedim(-3, -1).contiguous().movedim(-1, -3) if last else x
    w = torch.randn(channels[1] * groups, channels[0], *kernel, dtype=dtype)
    tensors, options = (x, w, torch.randn(len(w), dtype=dtype)), (stride, padding, dilation, groups)
    try:
        functional.conv2d(*tensors, *options)
    except RuntimeError:
        with pytest.raises(RuntimeError):
            conv2d(*tensors, *options)
    else:
        assert_as_pytorch(conv2d, tensors, *options)


@pytest.mark.parametrize(
    ("input", "weight", "options"),
    [
        ((3, 20, 40, 44), (20, 1, 21, 23), (1, "same", 1, 20)),
        ((2, 18, 45, 40), (20, 9, 15, 16), (2, 6, 1, 2)),
        ((2, 3, 90, 90), (6, 1, 12, 12), (1, "same", 2, 3)),
    ],
)
def test_large_kernels(input, weight, options, passes):
    assert_as_pytorch(conv2d, [*map(torch.randn, (input, weight, weight[:1]))], *options)
    assert sorted(passes) == ["input", "output", "weight"]


def test_a_kernel_larger_than_the_image():
    w = torch.ones(1, 1, 27, 27, requires_grad=True)
    y = conv2d(torch.ones(1, 1, 14, 14), w, padding=13)
    y.sum().backward()
    overlap = 14 - torch.arange(-13.0, 14).abs()
    torch.testing.assert_close(y, torch.full((1, 1, 14, 14), 196.0))
    torch.testing.assert_close(w.grad[0, 0], overlap[:, None] * overlap, rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    "options", [(1, "same", 1, 1), (2, (1, 3), 1, 2), ((3, 2), 4, (2, 2), 4), (1, 0, (1, 2), 4)]
)
def test_gradcheck_and_gradgradcheck(options):
    shapes = (2, 4, 5, 6), (4, 4 // options[3], 3, 2), (4,)
    tensors = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    for check in torch.autograd.gradcheck, torch.autograd.gradgradcheck:
        assert check(lambda *each: conv2d(*each, *options), tensors, fast_mode=True)


@pytest.mark.parametrize("kernels", ["faltung", "model"])
def test_opcheck(kernels):
    x, w, bias, y = (
        torch.randn(shape) for shape in [(2, 4, 9, 8), (6, 2, 3, 4), (6,), (2, 6, 5, 8)]
    )
    x = x.contiguous(memory_format=torch.channels_last)
    for each in x, w, bias, y:
        each.requires_grad_()
    options = (2, 1), (1, 1, 1, 2), (1, 1), 2, kernels
    torch.library.opcheck(torch.ops.faltung.conv2d.default, (x, w, bias, *options))
    torch.library.opcheck(torch.ops.faltung.conv2d_input.default, (y, w, x.shape, *options))
    torch.library.opcheck(torch.ops.faltung.conv2d_weight.default, (y, x, w.shape, *options))


@pytest.mark.parametrize("size", [(14, 13), (40, 37)])
@pytest.mark.parametrize("filters", [3, 6])
def test_depthwise_gradients_on_small_and_large_planes(size, filters):
    tensors = [*map(torch.randn, [(4, 3, *size), (filters, 1, 27, 25), (filters,)])]
    assert_as_pytorch(conv2d, tensors, 1, (13, 12), 1, 3)


@pytest.mark.parametrize("groups", [1, 4])
def test_pytorchs_kernels_behind_the_operator(groups, monkeypatch):
    monkeypatch.setattr(_engines, "ours", _engines.pytorchs)
    tensors = [*map(torch.randn, [(2, 4, 11, 12), (4, 4 // groups, 4, 5), (4,)])]
    assert_as_pytorch(conv2d, tensors, 1, "same", 1, groups)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_small_floats_are_summed_in_float32(dtype):
    tensors = [torch.randn(shape).to(dtype) for shape in [(2, 4, 30, 30), (4, 2, 15, 15), (4,)]]
    truths = with_gradients(functional.conv2d, tensors, 1, 7, 1, 2, dtype=torch.float64)
    for got, truth in zip(with_gradients(conv2d, tensors, 1, 7, 1, 2), truths, strict=True):
        assert got.dtype == dtype
        torch.testing.assert_close(got.double(), truth, rtol=torch.finfo(dtype).eps, atol=1e-3)


def test_autocast_and_inference_mode(passes):
    layer, x = Conv2d(32, 32, 31, padding=15, groups=32), torch.randn(4, 32, 56, 56)
    with torch.autocast("cpu", torch.bfloat16):
        y = layer(x)
        assert conv2d(x.double(), layer.weight.double(), groups=32).dtype == torch.float64
    y.float().sum().backward()
    assert (y.dtype, layer.weight.grad.dtype) == (torch.bfloat16, torch.float32)
    with torch.inference_mode():
        torch.testing.assert_close(layer(x.clone()), y.float(), rtol=0.02, atol=0.02)
    assert passes == ["output", "output", "weight", "output"]


def test_the_layout_follows_pytorch():
    x, w = torch.randn(2, 4, 9, 9), torch.randn(5, 4, 3, 3)
    last = [each.contiguous(memory_format=torch.channels_last) for each in (x, w)]
    for operands in (x, w), (last[0], w), (x, last[1]):
        assert conv2d(*operands).stride() == functional.conv2d(*operands).stride()


def test_what_is_left_to_pytorch():
    x, w = torch.randn(2, 2, 6, 6), torch.randn(3, 2, 3, 3)
    for operands in (x.cfloat(), w.cfloat()), (x.long(), w.long()), (x[:0], w):
        torch.testing.assert_close(conv2d(*operands), functional.conv2d(*operands))
    assert conv2d(x.to("meta"), w.to("meta")).shape == (2, 3, 4, 4)
    for transform in (
        lambda f: torch.func.vmap(f, (0, None))(x, w),
        lambda f: torch.func.jvp(f, (x, w), (x, w))[1],
        lambda f: torch.func.grad(lambda a: f(a, w).sum())(x),
    ):
        torch.testing.assert_close(transform(conv2d), transform(functional.conv2d))
    with torch.autograd.forward_ad.dual_level():
        dual = conv2d(torch.autograd.forward_ad.make_dual(x, x), w)
        torch.testing.assert_close(*torch.autograd.forward_ad.unpack_dual(dual))


@pytest.mark.parametrize(
    "changes",
    [
        {"weight": torch.ones(3, 2, 3, 3).double()},
        {"weight": torch.ones(3, 1, 3, 3)},
        {"weight": torch.ones(3, 2, 7, 3)},
        {"weight": [[1.0]]},
        {"input": torch.ones(6, 6)},
        {"input": None},
        {"bias": torch.ones(2)},
        {"stride": 0},
        {"stride": 1.5},
        {"padding": -1},
        {"padding": "full"},
        {"padding": "same", "stride": 2},
        {"dilation": (1, 1, 1)},
        {"groups": 0},
    ],
)
def test_errors_are_pytorchs(changes):
    arguments = {"input": torch.ones(1, 2, 6, 6), "weight": torch.ones(3, 2, 3, 3), **changes}
    with pytest.raises((RuntimeError, TypeError)) as theirs:
        functional.conv2d(**arguments)
    with pytest.raises(theirs.type):
        conv2d(**arguments)


@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("padding", ["same", (11, 5)])
def test_the_layer_has_every_padding_mode(mode, padding, passes, monkeypatch):
    # A padded copy's gradient is so much rim that PyTorch would be left to make it.
    monkeypatch.setattr("faltung.torch._choice.prefers_ours", lambda *_: True)
    arguments = 16, 16, (24, 25), 1, padding, 1, 16, True, mode
    original, layer = nn.Conv2d(*arguments), Conv2d(*arguments)
    layer.load_state_dict(original.state_dict())
    x = torch.randn(4, 16, 60, 60)
    truths = with_gradients(original.double(), [x], dtype=torch.float64)
    for got, truth in zip(with_gradients(layer, [x]), truths, strict=True):
        assert_close(got, truth.numpy())
    assert passes == ["output", "input", "weight"]


class Standardised(nn.Conv2d):
    def forward(self, input):
        return self._conv_forward(input, self.weight - self.weight.mean(), self.bias)


def large_kernel_network(width=16):
    def block():
        depthwise = nn.Conv2d(width, width, 31, padding=15, groups=width)
        return [depthwise, nn.BatchNorm2d(width), nn.GELU(), nn.Conv2d(width, width, 1)]

    return nn.Sequential(nn.Conv2d(3, width, 3, padding=1), *block(), *block())


def test_convert_keeps_parameters_hooks_and_subclasses(passes):
    model = nn.Sequential(*large_kernel_network(), Standardised(16, 16, 31, groups=16)).eval()
    x, calls = torch.randn(2, 3, 64, 64), []
    model[1].register_forward_hook(lambda *_: calls.append(1))
    parameters, before = list(model.parameters()), model(x)
    assert convert(model) is model
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert (type(model[1]), type(model[-1])) == (Conv2d, Standardised)
    assert str(model[1]).startswith("faltung.Conv2d(16, 16, kernel_size=(31, 31)")
    torch.testing.assert_close(model(x), before)
    assert (len(calls), passes) == (2, ["output"] * 3)
    with pytest.raises(TypeError, match=r"convert: model must be a torch\.nn\.Module, not dict"):
        convert({})


@pytest.mark.filterwarnings("ignore:.*torch.jit.*")
def test_a_converted_model_can_be_copied_saved_and_traced():
    model, x = convert(large_kernel_network()).eval(), torch.randn(2, 3, 40, 40)
    torch.save(model, saved := io.BytesIO())
    saved.seek(0)
    for other in (
        copy.deepcopy(model),
        torch.load(saved, weights_only=False),
        torch.jit._script.script(model),
        torch.jit._trace.trace(model, x),
        torch.fx.symbolic_trace(model),
        torch.export.export(model, (x,)).module(),
    ):
        torch.testing.assert_close(other(x), model(x))


def test_small_layers_stay_with_pytorch(passes):
    layer, x = Conv2d(64, 64, 1), torch.randn(2, 64, 20, 20, requires_grad=True)
    assert type(layer(x).grad_fn).__name__.startswith("ConvolutionBackward")
    assert passes == []


@pytest.mark.parametrize(("units", "ours"), [((), True), (("avx512_bf16", "amx_tile"), False)])
def test_bfloat16_goes_by_the_processors_units(units, ours, monkeypatch):
    from faltung.torch import _choice, _geometry

    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: bool(units))
    for unit in "avx512_bf16", "amx_tile":
        monkeypatch.setattr(torch.cpu, f"_is_{unit}_supported", lambda u=unit: u in units, False)
    monkeypatch.setattr(_choice, "_half_speed", _choice._half_speed.__wrapped__)
    geometry = _geometry.Geometry((1, 1), (1, 1, 1, 1), (1, 1), 1)
    like = torch.empty(0, dtype=torch.bfloat16)
    case = _choice.case_of((1, 64, 56, 56), (64, 64, 3, 3), geometry, False, like)
    assert _choice.prefers_ours.__wrapped__("output", case, False) == ours


@pytest.mark.parametrize(("laps", "ours"), [((3e-4, 4.2e-4), False), ((3e-3, 4.2e-3), True)])
def test_tuning_declines_a_lead_that_the_dispatch_would_eat(monkeypatch, laps, ours):
    from faltung.torch import _choice, _geometry

    clock = itertools.cycle(laps)
    monkeypatch.setattr(_choice, "_seconds", lambda run, device: next(clock))
    geometry = _geometry.Geometry((1, 1), (1, 1, 1, 1), (1, 1), 1)
    case = _choice.case_of((1, 8, 14, 14), (8, 8, 3, 3), geometry, False, torch.empty(0))
    assert _choice._wins_race("output", case) == ours


def test_tuning_leaves_values_and_random_numbers_alone():
    original, x = nn.Conv2d(8, 8, 7, padding=3, groups=8), torch.randn(2, 8, 30, 30)
    layer, state = convert(copy.deepcopy(original), tune=True), torch.get_rng_state()
    torch.testing.assert_close(with_gradients(layer, [x]), with_gradients(original, [x]))
    assert torch.equal(state, torch.get_rng_state())


def test_large_kernel_blocks_train_to_the_same_losses(passes):
    x = torch.randn(2, 3, 32, 32)
    target = x.mean(1, keepdim=True).roll((5, -7), (2, 3)).expand(-1, 16, -1, -1)

    def losses(model):
        optimiser = torch.optim.SGD(model.parameters(), 0.3)
        for _ in range(8):
            optimiser.zero_grad()
            (loss := functional.mse_loss(model(x), target)).backward()
            optimiser.step()
            yield loss.item()

    model = large_kernel_network()
    ours, theirs = list(losses(convert(copy.deepcopy(model)))), list(losses(model))
    assert ours == pytest.approx(theirs, rel=1e-4)
    assert ours[-1] < 0.8 * ours[0]
    assert passes.count("weight") == 16


@pytest.mark.parametrize("backend", ["aot_eager", pytest.param("inductor", marks=pytest.mark.slow)])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_compile_with_one_graph(backend, passes):
    torch.compiler.reset()
    original = large_kernel_network()
    model, w = convert(copy.deepcopy(original)), torch.randn(4, 16, 4, 5)
    compiled = torch.compile(
        lambda x: conv2d(model(x), w, padding="same"), fullgraph=True, backend=backend
    )
    for size in 40, 45:  # The second makes the sizes symbols.
        x = torch.randn(2, 3, size, size)
        truths = with_gradients(lambda a: functional.conv2d(original(a), w, padding="same"), [x])
        torch.testing.assert_close(with_gradients(compiled, [x]), truths, rtol=1e-4, atol=1e-3)
    assert passes.count("output") == 6


def test_forked_loaders_after_a_call_in_the_parent():
    x, w = torch.randn(4, 8, 200, 200), torch.randn(8, 1, 15, 15)
    expected = conv2d(x, w, groups=8)
    loader = torch.utils.data.DataLoader(
        x,
        batch_size=4,
        num_workers=1,
        multiprocessing_context="fork",
        timeout=60,
        worker_init_fn=lambda _: torch.set_num_threads(2),
        collate_fn=lambda _: conv2d(x, w, groups=8).numpy(),
    )
    assert (next(iter(loader)) == expected.numpy()).all()


def test_calls_from_several_threads():
    x, w = torch.randn(2, 8, 100, 100), torch.randn(8, 8, 11, 11)
    results = []
    threads = [threading.Thread(target=lambda: results.append(conv2d(x, w))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [torch.equal(each, faltung.conv2d(x, w)) for each in results] == [True] * 4


def test_it_runs_on_pytorchs_threads_and_is_imported_only_when_used():
    script = """if True:
        import os, sys, faltung
        assert not {"torch", "scipy", "cv2", "dask"} & set(sys.modules)
        import torch
        torch.set_num_threads(2)
        x = torch.ones(4, 8, 200, 200) + 1
        before = len(os.listdir("/proc/self/task"))
        faltung.torch.conv2d(x, torch.ones(8, 8, 15, 15))
        assert len(os.listdir("/proc/self/task")) == before
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("tune", [False, True])
def test_a_pretrained_resnet_gives_the_same_logits(tune):
    import timm

    model, x = timm.create_model("resnet18.a1_in1k", pretrained=True), torch.randn(8, 3, 224, 224)
    with torch.no_grad():
        before = model.eval()(x)
        torch.testing.assert_close(convert(model, tune=tune)(x), before, rtol=0, atol=1e-3)
