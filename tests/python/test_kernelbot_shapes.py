"""Every element of every KernelBot shape, against float64."""

import numpy as np
import pytest
from reference import direct_sum

import faltung

# (size, kernel, channels, batch)
TESTS = [(32, 4, 16, 1), (32, 4, 16, 2), (64, 4, 32, 1), (64, 8, 32, 2), (128, 8, 64, 1)]
BENCHMARKS = [
    (128, 8, 64, 4),
    (128, 16, 64, 4),
    pytest.param(256, 16, 128, 2, marks=pytest.mark.slow),
]


@pytest.mark.parametrize(("size", "kernel", "channels", "batch"), TESTS + BENCHMARKS)
def test_conv2d(normal, size, kernel, channels, batch):
    x, w = normal(batch, channels, size, size), normal(channels, channels, kernel, kernel)
    np.testing.assert_allclose(faltung.conv2d(x, w), direct_sum(x, w), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("rows", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_last_benchmark_keeps_its_error_and_memory_budgets(normal, rows):
    x, w = normal(1, 128, 256, 256), normal(128, 128, 32, 32)
    truth = direct_sum(x, w, stride=(rows, 1))
    for precision, budget in [("auto", 1.4e-4), ("high", 2e-5)]:
        got = faltung.conv2d(x, w, precision=precision)[:, :, ::rows]
        np.testing.assert_allclose(got, truth, rtol=1e-3, atol=1e-3)
        rms = np.sqrt(np.mean((got - truth) ** 2))
        print(
            f"precision={precision}: rms error {rms:.3g}, largest {np.abs(got - truth).max():.3g}"
        )
        assert rms <= budget
    assert faltung.explain(x, w).workspace_bytes <= 256 << 20


@pytest.mark.parametrize(
    "side", [128, 256, 512, 1024, 2048, 4096, 8192, pytest.param(16384, marks=pytest.mark.slow)]
)
def test_gray(rng, side):
    rgb = rng.random((side, side, 3), dtype=np.float32)
    gray = faltung.rgb_to_gray(rgb, weights="kernelbot")
    assert gray.shape == (side, side)
    for first in range(0, side, 16):
        truth = rgb[first : first + 16].astype(np.float64) @ [0.2989, 0.5870, 0.1140]
        assert np.abs(gray[first : first + 16] - truth).max() <= 1e-6
