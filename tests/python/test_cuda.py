"""The path that CUDA tensors take, and the CUDA code in the library.

Without a GPU, CPU tensors are sent down that path, so all of it runs but the stream lookup.
"""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from reference import assert_close, direct_sum

import faltung
import faltung.torch
from faltung import _core, _cuda
from faltung.torch._geometry import Geometry

ON_GPU = torch.cuda.is_available() and faltung.info()["cuda"]
LIBRARY = Path(__file__).parents[2] / "build/src/libfaltung.a"
EMULATOR = Path(__file__).parents[2] / "build/bin/conv_driver"
# Triton, which PyTorch installs, has one too.
TRITON_TOOLS = Path(torch.__file__).parents[1] / "triton/backends/nvidia/bin"
CUOBJDUMP = shutil.which("cuobjdump") or shutil.which("cuobjdump", path=TRITON_TOOLS)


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
    assert faltung.conv2d(x.half(), w).dtype == torch.float32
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
    (torch.bfloat16, (2, 3, 20, 20), (3, 1, 9, 9), 1, 4, 1, 3),
    (torch.float32, (2, 6, 21, 24), (4, 3, 5, 6), 2, (1, 3), (1, 2), 2),
]


@pytest.mark.parametrize("case", STEPS)
def test_a_training_step(device, case):
    check_training_step(device, *case)


@pytest.mark.skipif(not EMULATOR.exists(), reason="needs the C++ tests' build")
@pytest.mark.parametrize("case", STEPS)
def test_a_training_step_in_the_emulator(case, monkeypatch, tmp_path):
    algorithms = []

    def spelt(geometry, *, fitted=True, transposed=False):
        stride, sides, dilation, groups = geometry
        return [*stride, *sides, *dilation, groups, int(transposed), int(fitted)]

    def emulated(input, weight, bias, out, words):
        for name, tensor in zip("xwy", (input, weight, out), strict=True):
            memory = torch.empty(0).set_(tensor.untyped_storage()).numpy()
            memory.tofile(tmp_path / name)
            words += [tmp_path / name, tensor.storage_offset(), *tensor.shape, *tensor.stride()]
        algorithms.append(subprocess.check_output([EMULATOR, *map(str, words)], text=True))
        memory[:] = np.fromfile(tmp_path / "y", np.float32)

    monkeypatch.setattr(_cuda, "holds", torch.is_tensor)
    monkeypatch.setattr(_cuda, "conv", emulated)
    monkeypatch.setattr(Geometry, "options", spelt)
    check_training_step("cpu", *case)
    assert len(algorithms) >= 3
    assert case is not STEPS[0] or "fft" in algorithms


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


@pytest.mark.skipif(not CUOBJDUMP or not faltung.info()["cuda_built"], reason="needs CUDA's tools")
def test_every_card_is_compiled_for_and_no_kernel_spills():
    report = subprocess.check_output([CUOBJDUMP, "--dump-resource-usage", LIBRARY], text=True)
    cache = (LIBRARY.parents[1] / "CMakeCache.txt").read_text()
    cards = re.search(r"^FALTUNG_CUDA_CARDS:STRING=(.*)", cache, re.MULTILINE)[1].split(",")
    assert set(cards) <= set(re.findall(r"arch = (sm_\d+)", report))
    kernels = re.findall(r"Function (\S+):\s+REG:\d+ STACK:(\d+) SHARED:\d+ LOCAL:(\d+)", report)
    assert any("multiply_columns" in name for name, _, _ in kernels)
    assert [name for name, stack, local in kernels if (stack, local) != ("0", "0")] == []
