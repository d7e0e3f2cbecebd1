"""The manual's examples run."""

import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(page):
    blocks = examples(page, "python")
    assert blocks
    for block in blocks:
        exec(block, {})


def test_cpp_example_against_the_installed_package(tmp_path):
    (tmp_path / "main.cpp").write_text(examples("docs/cpp.md", "cpp")[0])
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(example CXX)\n"
        "add_executable(my_program main.cpp)\n" + examples("docs/cpp.md", "cmake")[0]
    )
    for command in [
        ["cmake", "--install", ROOT / "build", "--prefix", tmp_path / "prefix"],
        ["cmake", "-G", "Ninja", "-B", "out", f"-DCMAKE_PREFIX_PATH={tmp_path / 'prefix'}"],
        ["cmake", "--build", "out"],
    ]:
        subprocess.run(command, cwd=tmp_path, check=True)
    assert float(subprocess.check_output([tmp_path / "out/my_program"])) == pytest.approx(961)
