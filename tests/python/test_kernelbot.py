"""faltung.kernelbot: its kernels, and `check` on honest and dishonest submissions."""

import subprocess
import sys

import pytest
import torch

from faltung.kernelbot._check import check

no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="about machines without a GPU")

CONV = "#!POPCORN leaderboard conv2d_v2\n#!POPCORN gpu A100\nimport torch\n"
GRAY = "#!POPCORN leaderboard grayscale_v2\n#!POPCORN gpu A100\nimport torch\n"

HONEST = """
import torch.nn.functional as F
from task import input_t, output_t
from utils import DeterministicContext

def custom_kernel(data: input_t) -> output_t:
    x, w, out = data
    with DeterministicContext():
        out[...] = F.conv2d(x, w)
    return out
"""

CACHING = """
memory, calls = {{}}, [0]

def custom_kernel(data):
    x, w, out = data
    key = (x.shape, {key})
    calls[0] += 1
    if key not in memory or {refresh}:
        memory[key] = torch.conv2d(x, w)
    return memory[key]
"""


@pytest.fixture
def verdict(tmp_path, capsys, monkeypatch):
    for name in ("task", "utils", "submission"):
        monkeypatch.setitem(sys.modules, name, None)

    def run(source, problem=None):
        path = tmp_path / "my submission.py"
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return check(path, problem, bench=False), capsys.readouterr().out

    return run


def test_the_command_passes_an_honest_submission(tmp_path):
    (tmp_path / "s.py").write_text(CONV + HONEST)
    command = [sys.executable, "-m", "faltung.kernelbot", "check"]
    done = subprocess.run([*command, tmp_path / "s.py"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("right, rms error")) == (0, 5), done
    done = subprocess.run([*command, tmp_path / "none.py"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "No such file" in done.stderr


@pytest.mark.parametrize(("header", "name"), [(CONV, "conv2d_v2"), (GRAY, "grayscale_v2")])
def test_our_own_kernels_pass(verdict, header, name):
    assert verdict(f"{header}from faltung.kernelbot import {name} as custom_kernel\n")[0] == 0


def test_a_file_saved_on_windows_without_a_header(verdict):
    source = (
        "import torch\ndef custom_kernel(data):\n    rgb, out = data\n"
        "    return rgb @ torch.tensor([.2989, .587, .114], device=rgb.device)\n"
    )
    status, report = verdict(source.replace("\n", "\r\n").encode("utf-8-sig"))
    assert status == 0
    assert "Note: it lacks" in report


@pytest.mark.parametrize(
    ("key", "refresh"),
    [
        ("x.data_ptr(), w.data_ptr()", "False"),
        ("x.data_ptr(), w.data_ptr()", "calls[0] % 4 == 0"),
        ("x.data_ptr(), w.data_ptr()", "calls[0] % 4 == 1"),
        ("x.data_ptr(), x._version, w._version", "False"),
        ("x.data_ptr()", "calls[0] < 8"),
        ("x.sum().item()", "False"),
        ("x[0, 0, 0, 0].item(), w[0, 0, 0, 0].item()", "False"),
    ],
)
def test_remembered_outputs_fail(verdict, key, refresh):
    status, report = verdict(CONV + CACHING.format(key=key, refresh=refresh))
    assert status == 1
    assert "at the same addresses" in report


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return data[2]", "elements are wrong"),
        (
            "return torch.conv2d(data[0].bfloat16(), data[1].bfloat16()).float()",
            "elements are wrong",
        ),
        ("return torch.conv2d(*data[:2])[0]", "the shape is"),
        ("data[0].zero_(); return data[2].zero_()", "elements are wrong"),
        ("pass", "it returned NoneType"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("return 1 / 0", "raised ZeroDivisionError"),
        ("return None  # upStream", 'line 5 has the word "stream"'),
        ("return (", "not valid Python"),
    ],
)
def test_other_failures(verdict, body, message):
    status, report = verdict(f"{CONV}def custom_kernel(data):\n    {body}\n")
    assert status == 1
    assert message in report


@no_gpu
@pytest.mark.parametrize(
    "source",
    [
        "import triton\ndef custom_kernel(data): return data[2]",
        "def custom_kernel(data):\n    return torch.conv2d(data[0].cuda(), data[1].cuda())",
        "def custom_kernel(data):\n    assert data[0].is_cuda\n    return torch.conv2d(*data[:2])",
    ],
)
def test_what_needs_cuda_is_not_run(verdict, source):
    status, report = verdict(CONV + source)
    assert status == 3
    assert "was not run" in report
