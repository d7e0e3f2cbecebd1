"""Tensors and other DLPack arrays, in and out."""

import subprocess
import sys
import tracemalloc
import types

import numpy as np
import pytest
import torch
from reference import assert_close

import faltung


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stride": (2, 3), "padding": (1, 4)},
        {"padding": "same", "dilation": (3, 2)},
        {"groups": 2},
    ],
)
def test_same_arguments_as_pytorch(algorithm, options):
    x, bias = torch.randn(2, 6, 20, 23), torch.randn(4)
    w = torch.randn(4, 6 // options.get("groups", 1), 4, 5)
    got = faltung.conv2d(x, w, bias, **options, algorithm=algorithm)
    assert isinstance(got, torch.Tensor)
    assert_close(got, torch.conv2d(x.double(), w.double(), bias.double(), **options).numpy())


def test_channels_last_tensor():
    x = torch.randn(2, 6, 9, 9).contiguous(memory_format=torch.channels_last)
    assert faltung.conv2d(x, torch.randn(4, 6, 3, 3)).is_contiguous(
        memory_format=torch.channels_last
    )


def test_the_input_fixes_the_kind():
    assert isinstance(faltung.conv2d(np.ones((3, 3)), torch.ones(2, 2)), np.ndarray)
    got = faltung.conv2d(torch.ones(2, 2, dtype=torch.bfloat16), np.ones((2, 2)))
    assert (got.dtype, got.item()) == (torch.float32, 4)
    assert faltung.rgb_to_gray(torch.ones(2, 3, dtype=torch.uint8)).dtype == torch.uint8


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy])
def test_nothing_is_copied(kind):
    x, w, out = (
        kind(np.ones(shape, "f")) for shape in [(3, 600, 1200), (1, 3, 1, 1), (1, 600, 600)]
    )
    tracemalloc.start()
    try:
        assert faltung.conv2d(x[..., ::2], w, out=out) is out
        assert out.min() == 3
        faltung.rgb_to_gray(x[..., ::2], channel_axis=0, out=out[0])
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def test_gradients_are_never_dropped_silently():
    x, w = torch.ones(1, 3, 3), torch.nn.Parameter(torch.ones(1, 1, 3, 3))
    with pytest.raises(ValueError, match="conv2d: weight requires gradients"):
        faltung.conv2d(x, w)
    assert faltung.explain(x, w).algorithm == "direct"
    with torch.no_grad():
        assert faltung.conv2d(x, w).item() == 9
    with torch.inference_mode():
        assert faltung.conv2d(x, w, out=torch.empty(1, 1, 1)).item() == 9


def test_autograd_notices_an_overwritten_out():
    saved = torch.ones(2, 2)
    loss = (torch.ones(2, 2, requires_grad=True) * saved).sum()
    faltung.conv2d(torch.ones(3, 3), torch.ones(2, 2), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_tensors_that_cannot_be_served():
    w = torch.ones(1, 1)
    with pytest.raises(ValueError, match="input must be on cpu, not on meta"):
        faltung.conv2d(torch.ones(2, 2, device="meta"), w)
    with pytest.raises(TypeError, match="input is a tensor that is not supported"):
        faltung.conv2d(torch.ones(2, 2).to_sparse(), w)
    with pytest.raises(ValueError, match="out has elements that share memory"):
        faltung.conv2d(torch.ones(2, 2), w, out=torch.ones(1).expand(2, 2))


class Foreign:
    def __init__(self, array):
        self.array = np.from_dlpack(array)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __array_namespace__(self):
        return types.SimpleNamespace(from_dlpack=Foreign)


def test_other_dlpack_arrays():
    got = faltung.conv2d(Foreign(np.ones((2, 3))), Foreign(np.ones((2, 2))))
    assert isinstance(got, Foreign)
    assert got.array.tolist() == [[4, 4]]


@pytest.mark.slow
def test_jax_in_bfloat16():
    script = """
import faltung, jax.numpy as jnp
x = jnp.full((3, 3), 1.5, jnp.bfloat16)
print(faltung.conv2d(x, x).item(), faltung.convolve(x, x, mode="valid").item())
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "20.25 20.25\n"


def test_importing_faltung_does_not_import_torch():
    script = "import faltung, sys; faltung.conv2d([[1]], [[1]]); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_metadata_named_mask_is_no_mask():
    class Labelled:
        def __array__(self, dtype=None, copy=None):
            return np.ones((2, 2))

        def __getattr__(self, name):
            if name != "mask":
                raise AttributeError(name)
            return "land"

    assert faltung.conv2d(Labelled(), np.ones((2, 2))).tolist() == [[4]]
