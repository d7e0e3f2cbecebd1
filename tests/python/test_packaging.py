"""What users install works in a new environment, away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow


def try_installed(requirement, folder):
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    python = folder / "env/bin/python"
    subprocess.run([python, "-m", "pip", "install", "-q", requirement], cwd=folder, check=True)
    subprocess.run([python, ROOT / "tests/python/installed.py"], cwd=folder, check=True)


def test_the_wheel_that_is_built_from_the_sdist(tmp_path):
    subprocess.run(["make", "-C", ROOT, "dist", f"DIST={tmp_path}"], check=True)
    assert len(list(tmp_path.glob("*.tar.gz"))) == 1
    (wheel,) = tmp_path.glob("*manylinux*.whl")
    assert ("abi3" in wheel.name) == (sys.version_info >= (3, 12))
    try_installed(wheel, tmp_path)


def test_a_git_url(tmp_path):
    try_installed(f"git+{ROOT.as_uri()}", tmp_path)
