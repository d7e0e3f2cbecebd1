"""The path that CUDA tensors take.

Without a GPU, CPU tensors are sent down that path, so all of it runs but the stream lookup.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from reference import assert_close, direct_sum, sums_along

import faltung
import faltung.torch
from faltung import _core, _cuda
from faltung.torch import _choice, _engines
from faltung.torch._geometry import Geometry

ON_GPU = torch.cuda.is_available() and faltung.info()["cuda"]
EMULATOR = Path(__file__).parents[2] / "build/bin/conv_driver"


@pytest.fixture
def device(monkeypatch):
    torch.manual_seed(0)
    if ON_GPU:
        return "cuda"
    monkeypatch.setattr(_cuda, "holds", torch.is_tensor)
    monkeypatch.setattr(_cuda, "_placement", lambda tensor: (None, 0))
    return "cpu"


@pytest.mark.parametrize("algorithm", ["auto", "direct", "fft"])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_conv2d(device, algorithm, layout):
    x, w, bias = torch.randn(2, 6, 40, 37), torch.randn(10, 3, 9, 7), torch.randn(10)
    options = (1, 2), ((1, 2), (3, 4)), (2, 1), 2
    image = x.to(device, memory_format=layout)
    got = faltung.conv2d(
        image, w.to(device).double(), bias.to(device), *options, border="wrap", algorithm=algorithm
    )
    assert got.device == image.device
    assert got.is_contiguous(memory_format=layout)
    assert_close(got.cpu(), direct_sum(x, w, bias, *options, "wrap"))


def test_out_types_and_empty_batches(device):
    x, w = torch.ones(3, 3, dtype=torch.int32, device=device), torch.ones(2, 2, device=device)
    out = torch.empty(2, 2, dtype=torch.float64, device=device)
    assert faltung.conv2d(x, w, 1, out=out) is out
    assert out.tolist() == [[5, 5], [5, 5]]
    for narrow in torch.float16, torch.bfloat16, torch.uint8, torch.bool:
        got = faltung.conv2d(x.to(narrow), w / 2, 0.25)
        assert (got.dtype, got.tolist()) == (torch.float32, [[2.25, 2.25]] * 2)
    assert faltung.conv2d(w.new_ones(0, 1, 3, 3), w[None, None]).shape == (0, 1, 2, 2)
    assert faltung.explain(x, w).algorithm == "direct"


def test_filter_and_cache(device):
    x, w = torch.ones(3, 3, device=device), torch.ones(2, 2, device=device)
    box, cache = faltung.Filter(w, 1), faltung.ResultCache()
    w.zero_()
    assert box(x).tolist() == [[5, 5], [5, 5]]
    assert [cache.conv2d(x, x).item() for _ in range(2)] == [9, 9]
    assert (cache.hits, cache.misses) == (0, 2)


def test_gray(device):
    image = torch.rand(3, 50, 61)
    got = faltung.rgb_to_gray(image.to(device), weights=(1, 2, 3), order="bgr", channel_axis=0)
    torch.testing.assert_close(got.cpu(), 3 * image[0] + 2 * image[1] + image[2])


def test_errors(device):
    x = torch.ones(3, 3, device=device)
    with pytest.raises(ValueError, match="conv2d: weight must be on the input's CUDA device"):
        faltung.conv2d(x, [[1.0]])
    with pytest.raises(ValueError, match="conv2d: weight requires gradients"):
        faltung.conv2d(x, x.clone().requires_grad_())
    with pytest.raises(ValueError, match=r"conv2d: out must have shape \(1, 1\), not \(3, 3\)"):
        faltung.conv2d(x, x, out=x)
    with pytest.raises(TypeError, match="conv2d: input must hold real numbers"):
        faltung.conv2d(x.cfloat(), x)
    with pytest.raises(TypeError, match="rgb_to_gray: image must be float32"):
        faltung.rgb_to_gray(x.half())


def check_training_step(device, dtype, input, weight, *options):
    def step(conv2d, device, dtype):
        x, w = (each.to(device, dtype).requires_grad_() for each in tensors)
        y = conv2d(x, w, None, *options)
        seed = torch.randn(y.shape, generator=torch.Generator().manual_seed(0)).bfloat16()
        return [each.detach().cpu() for each in (y, *torch.autograd.grad(y, (x, w), seed.to(y)))]

    tensors = [torch.randn(shape).bfloat16() for shape in (input, weight)]
    truths = step(torch.nn.functional.conv2d, "cpu", torch.float64)
    for got, truth in zip(step(faltung.torch.conv2d, device, dtype), truths, strict=True):
        assert got.dtype == dtype
        if dtype == torch.float32:
            assert_close(got, truth.numpy())
        else:
            torch.testing.assert_close(got.double(), truth, rtol=torch.finfo(dtype).eps, atol=1e-3)


STEPS = [
    (torch.float32, (2, 4, 56, 56), (4, 1, 31, 31), 1, 15, 1, 4),
    (torch.bfloat16, (2, 3, 16, 16), (3, 1, 15, 15), 1, 7, 1, 3),
    (torch.float32, (2, 6, 21, 24), (4, 3, 5, 6), 2, (1, 3), (1, 2), 2),
]


@pytest.mark.parametrize("case", STEPS)
def test_a_training_step(device, case):
    check_training_step(device, *case)


@pytest.mark.cpu
@pytest.mark.skipif(not EMULATOR.exists(), reason="needs the C++ tests' build")
@pytest.mark.parametrize("case", STEPS)
def test_a_training_step_in_the_emulator(case, monkeypatch, tmp_path):
    plans = []

    def spelt(geometry, *, fitted=True, transposed=False):
        stride, sides, dilation, groups = geometry
        return [*stride, *sides, *dilation, groups, int(transposed), int(fitted)]

    def emulated(input, weight, bias, out, words):
        for name, tensor in zip("xwy", (input, weight, out), strict=True):
            memory = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage()).numpy()
            memory.tofile(tmp_path / name)
            words += [tmp_path / name, tensor.element_size(), tensor.storage_offset()]
            words += [*tensor.shape, *tensor.stride()]
        plans.append(subprocess.check_output([EMULATOR, *map(str, words)], text=True))
        memory[:] = np.fromfile(tmp_path / "y", np.uint8)

    monkeypatch.setattr(_cuda, "holds", torch.is_tensor)
    monkeypatch.setattr(_cuda, "run", emulated)
    monkeypatch.setattr(Geometry, "options", spelt)
    check_training_step("cpu", *case)
    assert len(plans) >= 3
    assert case is not STEPS[0] or any("in one block" in plan for plan in plans)
    assert case is not STEPS[1] or all("of halves" in plan for plan in plans)


class Foreign:
    """Another library's array, which claims to be on a card."""

    def __init__(self, array):
        self.array, self.strides, self.ndim = array, array.strides, array.ndim

    def __getitem__(self, index):
        return Foreign(self.array[index])

    def __dlpack__(self, **options):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return 1, 0


@pytest.mark.cpu
def test_an_array_with_negative_strides(monkeypatch, normal):
    monkeypatch.setattr(_cuda, "holds", lambda value: isinstance(value, Foreign))
    monkeypatch.setattr(_cuda, "_placement", lambda tensor: (None, 0))
    x, w = normal(9, 8)[::-1], normal(3, 4)[:, ::-1]
    assert_close(faltung.conv2d(Foreign(x), Foreign(w)), sums_along(x, w, (0, 1)))
    with pytest.raises(ValueError, match="conv2d: out must not have a negative stride"):
        faltung.conv2d(Foreign(x), Foreign(w), out=Foreign(normal(7, 5)[::-1]))


@pytest.mark.skipif(not ON_GPU, reason="needs a GPU")
@pytest.mark.parametrize("kind", ["cupy", "reversed", "managed", "jax"])
def test_other_libraries_arrays(kind):
    x, w = torch.randn(40, 50).numpy(), torch.randn(9, 7).numpy()
    library = pytest.importorskip("jax.numpy" if kind == "jax" else "cupy")
    image = library.asarray(x)
    if kind == "reversed":
        image, x = image[::-1], x[::-1]
    if kind == "managed":
        image = library.ndarray(x.shape, x.dtype, library.cuda.malloc_managed(x.nbytes))
        image.set(x)
    got = faltung.conv2d(image, library.asarray(w))
    assert type(got) is type(image)
    assert_close(np.asarray(got) if kind == "jax" else got.get(), sums_along(x, w, (0, 1)))


def on_a_card(input, weight, dtype):
    geometry = Geometry((1, 1), (weight[-1] // 2,) * 4, (1, 1), input[1] // weight[1])
    return _choice.Case(input, weight, geometry, False, dtype, torch.device("cuda", 0), 1, True)


@pytest.mark.skipif(not faltung.info()["cuda_built"], reason="needs CUDA's plans")
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("which", ["output", "input", "weight"])
def test_the_model_gives_us_large_depthwise_layers_only(monkeypatch, which, dtype):
    facts = faltung.info() | {"cuda": True}
    monkeypatch.setattr(_core, "info", lambda: facts)
    prefers_ours = _choice.prefers_ours.__wrapped__
    assert prefers_ours(which, on_a_card((32, 128, 56, 56), (128, 1, 31, 31), dtype), False)
    assert not prefers_ours(which, on_a_card((32, 64, 56, 56), (64, 64, 3, 3), dtype), False)


@pytest.mark.cpu
def test_with_cudnns_benchmark_a_layer_races_once_on_its_own_tensors(monkeypatch):
    seen = []

    def slow_pytorch(which, first, second, *rest):
        seen.append((which, first.data_ptr()))
        time.sleep(0.05)
        return pytorchs(which, first, second, *rest)

    pytorchs = _engines.pytorchs
    monkeypatch.setattr(_engines, "pytorchs", slow_pytorch)
    monkeypatch.setattr(_choice, "races", lambda device: True)
    monkeypatch.setattr(_choice, "_winners", {})
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: False)
    plain, x = torch.nn.Conv2d(2, 2, 3), torch.randn(1, 2, 9, 9)
    truth = plain(x)
    layer = faltung.torch.convert(torch.nn.Sequential(plain))
    torch.testing.assert_close(layer(x), truth)
    raced = list(seen)
    layer(x)
    assert set(raced) == {("output", x.data_ptr())}
    assert seen == raced


def test_the_newer_switches_for_tf32():
    script = """
import torch
from faltung.torch._choice import _allows_tf32
assert _allows_tf32()
torch.backends.cudnn.conv.fp32_precision = "ieee"
assert not _allows_tf32()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(not ON_GPU, reason="needs a GPU")
def test_a_side_stream_and_a_graph():
    x, w = torch.randn(1, 8, 50, 50, device="cuda"), torch.randn(8, 8, 11, 11, device="cuda")
    faltung.conv2d(x, w, algorithm="fft")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # Fails on any other stream, allocation or wait.
        got = faltung.conv2d(x, w, algorithm="fft")
    x.normal_()
    graph.replay()
    assert_close(got.cpu(), direct_sum(x.cpu(), w.cpu()))


@pytest.mark.skipif(faltung.info()["cuda"], reason="about machines without a GPU")
def test_asking_for_a_gpu_that_is_not_there():
    image, gray = (_core.View(a, "float32", s, s, 0) for a, s in [(256, [1, 3]), (512, [1])])
    reason = (
        "cannot find a GPU" if faltung.info()["cuda_built"] else "this build of faltung has no CUDA"
    )
    with pytest.raises(RuntimeError, match=f"rgb_to_gray: {reason}"):
        _core.view_to_gray(image, gray, _core.GrayOptions("bt601", "rgb", 0, -1), 0)
