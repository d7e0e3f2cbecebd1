"""The examples run, those of the manual and those in examples/."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import zarr

ROOT = Path(__file__).parents[2]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/moving.md", "docs/filters.md"]
)
def test_python_examples(page):
    blocks = examples(page, "python")
    assert blocks
    for block in blocks:
        exec(block, {})


def test_the_cpp_project_builds_against_the_installed_package(installed, tmp_path):
    source = ROOT / "examples/cpp"
    project = (source / "CMakeLists.txt").read_text().replace("blur", "my_program").splitlines()
    for line in examples("docs/cpp.md", "cmake")[0].splitlines():
        assert line.partition("#")[0].strip() in project
    configure = [
        "cmake",
        "-G",
        "Ninja",
        "-S",
        source,
        "-B",
        ".",
        f"-DCMAKE_PREFIX_PATH={installed}",
    ]
    for command in configure, ["cmake", "--build", "."]:
        subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "blur"], text=True) == "0.299 and 0.598\n"


def test_the_cpp_example_builds_with_pkg_config(installed, tmp_path):
    (tmp_path / "main.cpp").write_text(examples("docs/cpp.md", "cpp")[0])
    environment = {**os.environ, "PKG_CONFIG_PATH": str(next(installed.rglob("pkgconfig")))}
    command = "c++ -std=c++20 main.cpp $(pkg-config --cflags --libs faltung)"
    subprocess.run(command, shell=True, cwd=tmp_path, env=environment, check=True)
    assert float(subprocess.check_output([tmp_path / "a.out"])) == pytest.approx(961)


@pytest.mark.parametrize("name", ["deblur", "train"])
def test_the_error_falls(name, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(f"{ROOT}/examples/{name}.py", run_name="__main__")
    before, after = map(float, re.search(r"from (\S+) to (\S+)", capsys.readouterr().out).groups())
    assert after < before / 2


def test_the_dask_job(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/dask_zarr.py", tmp_path], check=True)
    heights, smooth = (zarr.open(tmp_path / f"{name}.zarr") for name in ("heights", "smooth"))
    assert smooth[1024, 1020] == pytest.approx(heights[974:1075, 970:1071].mean(dtype=float), 1e-5)
