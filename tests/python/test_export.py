"""The exported submissions: within the rules, buildable, and right in the emulator."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from reference import assert_close, direct_sum

from faltung.kernelbot._export import CARDS, submission
from faltung.kernelbot._rules import PROBLEMS, kernelguard_findings

ROOT = Path(__file__).parents[2]
KERNELBOT = [sys.executable, "-m", "faltung.kernelbot"]


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("gpu", CARDS)
def test_within_the_rules(problem, gpu):
    text = submission(problem, gpu)
    assert text.startswith(f"#!POPCORN leaderboard {problem}\n#!POPCORN gpu {gpu}\n")
    assert len(text.encode()) < 1_000_000
    assert "stream" not in text.lower()
    assert '#include "' not in text
    assert kernelguard_findings(text.encode()) == []


@pytest.mark.parametrize("problem", PROBLEMS)
def test_export_then_check(tmp_path, problem):
    subprocess.run(
        [*KERNELBOT, "export", problem, "--gpu", "h100", "-o", "s.py"], cwd=tmp_path, check=True
    )
    assert os.listdir(tmp_path) == ["s.py"]
    done = subprocess.run([*KERNELBOT, "check", tmp_path / "s.py"], capture_output=True, text=True)
    assert done.returncode == (0 if torch.cuda.is_available() else 3), done


@pytest.mark.skipif(not shutil.which("nvcc") or not torch.version.cuda, reason="needs nvcc")
@pytest.mark.parametrize(
    ("problem", "call"),
    [
        ("conv2d_v2", "extension.scratch_bytes(torch.Size([1, 8, 40, 40]), (8, 8, 5, 5)) > 0"),
        ("grayscale_v2", "extension.to_gray(0, 0, 0) is None"),
    ],
)
@pytest.mark.slow
def test_pytorch_builds_and_loads_it(tmp_path, problem, call):
    (tmp_path / "s.py").write_text(submission(problem, "A100"))
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    environment = {"CUDA_HOME": str(toolkit), **os.environ, "TORCH_EXTENSIONS_DIR": str(tmp_path)}
    script = f"from s import *; assert {call}"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def emulated(problem, folder, product="auto"):
    assignments = (
        node
        for node in ast.parse(submission(problem, "A100", product)).body
        if isinstance(node, ast.Assign)
    )
    source = next(node.value.value for node in assignments if node.targets[0].id == "CUDA_SOURCE")
    (folder / "export.cpp").write_text(source)
    libraries = [
        ROOT / f"build/tests/cuda/lib{name}.a" for name in ("export_driver", "cuda_emulator")
    ]
    flags = (
        "-std=c++20 -O1 -fno-strict-aliasing -fsanitize=address,undefined -fno-sanitize-recover=all"
    )
    command = [
        "c++",
        *flags.split(),
        f"-I{ROOT}/tests/cuda/emulator",
        "export.cpp",
        *libraries,
        "-o",
        "driver",
    ]
    subprocess.run(command, cwd=folder, check=True)
    return lambda *arguments: subprocess.run(
        ["./driver", *map(str, arguments)], cwd=folder, check=True
    )


@pytest.mark.parametrize("product", ["auto", pytest.param("float32", marks=pytest.mark.slow)])
def test_conv2d_launch_code_in_the_emulator(tmp_path, normal, product):
    run = emulated("conv2d_v2", tmp_path, product)
    for shapes in [((2, 16, 32, 32), (16, 16, 4, 4)), ((1, 5, 256, 256), (3, 5, 32, 32))]:
        x, w = normal(*shapes[0]), normal(*shapes[1])
        x.tofile(tmp_path / "x")
        w.tofile(tmp_path / "w")
        run("x", "w", "y", *x.shape, *w.shape)
        truth = direct_sum(x, w)
        assert_close(np.fromfile(tmp_path / "y", np.float32).reshape(truth.shape), truth)


def test_gray_launch_code_in_the_emulator(tmp_path, rng):
    rgb = rng.random((129 * 131, 3), dtype=np.float32)
    rgb.tofile(tmp_path / "rgb")
    emulated("grayscale_v2", tmp_path)("rgb", "gray")
    assert_close(np.fromfile(tmp_path / "gray", np.float32), rgb @ [0.2989, 0.5870, 0.1140])
