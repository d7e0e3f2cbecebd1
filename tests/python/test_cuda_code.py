"""What can be known of the GPU's kernels without a card: their machine code and their traffic."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import gpu_counts
from gpu_counts import BUILD, DIRECT, FFT, ROOT, WORKS

pytestmark = pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
UNALIGNED = pytest.mark.xfail(strict=True, reason="its rows of 88 bytes straddle sectors")
ROWS = [
    pytest.param(name, marks=[UNALIGNED] * (name == "siamese-tracker"))
    for name, work in WORKS.items()
    if work.suite in ("kernelbot", "large")
]


def test_no_kernel_of_the_library_spills():
    kernels = gpu_counts.resources(BUILD / "src/libfaltung.a")
    assert any("multiply_on_tensor_cores" in name for name, _, _ in kernels)
    assert [name for name, _, stack in kernels if stack] == []


@pytest.mark.slow
@pytest.mark.parametrize("source", [FFT, DIRECT, "src/cuda/algorithms/elementwise.cu"])
def test_no_kernel_spills_on_any_card(source):
    kernels = gpu_counts.resources(gpu_counts.compiled(source, gpu_counts.CARDS))
    assert len(kernels) == len(gpu_counts.CARDS) * len({name for name, _, _ in kernels}) > 0
    assert [name for name, _, stack in kernels if stack] == []


@pytest.mark.slow
def test_the_model_has_the_instructions_of_the_machine_code():
    header = (ROOT / "src/cuda/schedules/machine_code.h").read_text()
    assumed = {name: float(count) for name, count in re.findall(r"k(\w+) = ([\d.]+);", header)}
    assert assumed == pytest.approx(gpu_counts.instruction_counts(), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("taps", [7, 8])
def test_the_direct_sum_is_mostly_multiply_adds(taps):
    assert max(gpu_counts.instructions_for_each_product(taps).values()) < 1.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "sectors", "turns"), [(0, 1, 1), (1, 4, 1), (3, 12, 1), (8, 32, 8)]
)
def test_the_counts_of_a_known_kernel(step, sectors, turns):
    launch = gpu_counts.counted("strided", str(step))[1]["strided"]
    assert (launch.sectors, launch.needed_sectors) == (sectors, min(4, sectors))
    assert (launch.wavefronts, launch.needed_wavefronts) == (turns, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_traffic(name):
    for kernel, launch in gpu_counts.counted(*WORKS[name].numbers)[1].items():
        assert launch.sector_ratio <= 1.1, kernel
        assert launch.conflicts < 0.05, kernel
        cached = 128 * launch.wavefronts + 32 * launch.sectors  # Both pass the first-level cache.
        assert launch.shared_bytes == pytest.approx(cached, rel=0.4), kernel


@pytest.mark.slow
@pytest.mark.parametrize("name", gpu_counts.SLICES)
def test_real_data_is_modelled_at_under_twice_the_time_of_noise(name):
    assert max(gpu_counts.time_over_noise(name, **gpu_counts.SLICES[name]).values()) < 2


LAYOUTS = """
#include <cstdio>
#include <cute/atom/mma_traits.hpp>
#include <cute/atom/mma_traits_sm80.hpp>

template <class Layout>
void show(Layout layout) {
  for (int thread = 0; thread < 32; ++thread)
    for (int value = 0; value < cute::size<1>(layout); ++value)
      std::printf("%d ", int(layout(thread, value)));
  std::printf("\\n");
}
int main() {
  using Traits = cute::MMA_Traits<cute::ATOM>;
  show(Traits::ALayout()), show(Traits::BLayout()), show(Traits::CLayout());
}
"""
ATOMS = {
    "tf32": ("SM80_16x8x8_F32TF32TF32F32_TN", 8, torch.float32),
    "f16": ("SM80_16x8x16_F32F16F16F32_TN", 16, torch.float16),
    "bf16": ("SM80_16x8x16_F32BF16BF16F32_TN", 16, torch.bfloat16),
}


def emulated_mma(kind, a, b, c, path):
    """From each thread's parts."""
    parts = [torch.tensor(each).to(ATOMS[kind][2]) for each in (a, b)] + [torch.tensor(c).float()]
    torch.cat([each.contiguous().view(torch.int32) for each in parts], 1).numpy().tofile(path)
    subprocess.run([BUILD / "bin/mma_driver", kind, path], check=True)
    return np.fromfile(path, np.float32).reshape(32, 10)[:, 6:]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ATOMS)
def test_the_emulated_mma_has_cutes_layouts(kind, rng, tmp_path):
    atom, depth, _ = ATOMS[kind]
    headers = (
        Path(importlib.util.find_spec("cutlass_library").origin).with_name("source") / "include"
    )
    (tmp_path / "layouts.cu").write_text(LAYOUTS)
    flags = ["-std=c++17", "--expt-relaxed-constexpr", f"-I{headers}", f"-DATOM={atom}"]
    subprocess.run(["nvcc", *flags, "layouts.cu", "-o", "layouts"], cwd=tmp_path, check=True)
    lines = subprocess.check_output([tmp_path / "layouts"], text=True).splitlines()
    places = [np.array(line.split(), int).reshape(32, -1) for line in lines]
    # CuTe numbers (M, K), (N, K) and (M, N) down the columns.
    a, b, c = (rng.integers(-99, 99, shape) for shape in [(16, depth), (8, depth), (16, 8)])
    parts = (each.ravel("F")[at] for each, at in zip((a, b, c), places, strict=True))
    got = emulated_mma(kind, *parts, tmp_path / "words")
    np.testing.assert_array_equal(got, (a @ b.T + c).ravel("F")[places[2]])


@pytest.mark.slow
def test_the_emulated_mma_truncates(tmp_path):
    # Each term is three quarters of the last bit of 1, and the factor's low bits do not count.
    a, b = np.full((32, 4), 3 * 2.0**-25), np.full((32, 2), 1 + 2.0**-11)
    assert (emulated_mma("tf32", a, b, np.ones((32, 4)), tmp_path / "words") == 1).all()
    assert (emulated_mma("tf32", a, b, np.zeros((32, 4)), tmp_path / "words") == 8 * a).all()


@pytest.mark.slow
def test_a_rehearsal_of_gpu_check(tmp_path):
    settings = {"GPU_CHECK_BUILD": str(tmp_path / "build"), "GPU_CHECK_SLOWNESS": "4"}
    command = [ROOT / "scripts/gpu-check", tmp_path / "out", "build", "package", "exports"]
    subprocess.run(command, env=os.environ | settings | {"PYTHON": sys.executable}, check=True)
    report = (tmp_path / "out/report.md").read_text()
    assert "| build | passed |" in report
    assert "'simd': 'none'" in report
    assert len(list((tmp_path / "out").iterdir())) == 4
    read = subprocess.check_output(["ninja", "-C", tmp_path / "build", "-t", "deps"], text=True)
    assert "cuda_runtime.h" in read
    assert not re.search("/(hwy|vips|CLI)/", read)
