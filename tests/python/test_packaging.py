"""What users install works in a new environment, away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SCRIPT = """
import numpy, faltung, faltung.signal
assert faltung.conv2d(numpy.ones((40, 40)), numpy.ones((31, 31))).round(9).min() == 961
assert faltung.signal.convolve([1, 2], [1, 10]).tolist() == [1, 12, 20]
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libhwy" in line})
"""

pytestmark = pytest.mark.slow


def highway_libraries_after_installing(requirement, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    python = folder / "env/bin/python"
    subprocess.run([python, "-m", "pip", "install", "-q", requirement], cwd=folder, check=True)
    return subprocess.check_output([python, "-c", SCRIPT], cwd=folder, text=True).split()


def test_the_wheel_that_is_built_from_the_sdist_brings_its_own_highway(tmp_path):
    subprocess.run(["make", "-C", ROOT, "dist", f"DIST={tmp_path}"], check=True)
    assert len(list(tmp_path.glob("*.tar.gz"))) == 1
    (wheel,) = tmp_path.glob("*manylinux*.whl")
    libraries = highway_libraries_after_installing(wheel, tmp_path)
    assert all(Path(each).is_relative_to(tmp_path) for each in libraries)


def test_a_git_url(tmp_path):
    highway_libraries_after_installing(f"git+{ROOT.as_uri()}", tmp_path)
