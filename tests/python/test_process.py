"""Threads, forks and the environment."""

import importlib.metadata
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import faltung


def info_under(key, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("FALTUNG_", "OMP_"))}
    command = [sys.executable, "-c", f"import faltung; print(faltung.info()[{key!r}])"]
    child = subprocess.run(command, env=inherited | variables, capture_output=True, text=True)
    return (child.stdout or child.stderr).splitlines()[-1]


def test_info():
    info = faltung.info()
    assert set(info) == {"version", "simd", "threads", "cuda", "cuda_built"}
    assert info["version"] == faltung.__version__ == importlib.metadata.version("faltung")


def test_where_the_thread_count_comes_from():
    assert info_under("threads", FALTUNG_THREADS="5", OMP_NUM_THREADS="3") == "5"
    assert info_under("threads", FALTUNG_THREADS="", OMP_NUM_THREADS="3,2") == "3"
    assert info_under("threads", OMP_NUM_THREADS="many") == info_under("threads")
    assert info_under("threads", FALTUNG_THREADS="0").startswith(
        "ValueError: FALTUNG_THREADS must be"
    )


def test_set_threads(normal):
    before = faltung.info()["threads"]
    x, w = normal(1, 16, 64, 64), normal(16, 16, 9, 9)
    try:
        faltung.set_threads(3)
        assert faltung.info()["threads"] == faltung.explain(x, w).threads == 3
        assert faltung.explain(x, w, threads=2).threads == 2
    finally:
        faltung.set_threads(None)
    assert faltung.info()["threads"] == before


def test_simd_cap():
    assert info_under("simd", FALTUNG_SIMD="Scalar") == "scalar"
    assert info_under("simd", FALTUNG_SIMD="avx512") == info_under("simd")
    assert info_under("simd", FALTUNG_SIMD="avx3").startswith("ValueError: FALTUNG_SIMD must be")


def convolve(arrays):
    return faltung.conv2d(*arrays, threads=2)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_worker_processes_give_the_same_bits(normal, start):
    arrays = normal(1, 16, 64, 64), normal(16, 16, 9, 9)
    expected = convolve(arrays)
    with multiprocessing.get_context(start).Pool(2) as pool:
        results = pool.map_async(convolve, [arrays] * 4).get(timeout=120)
    assert all(np.array_equal(result, expected) for result in results)


def test_python_threads_give_the_same_bits(normal):
    jobs = [(normal(1, 16, 40 + i, 64), normal(16, 16, 9, 9)) for i in range(24)]
    with ThreadPoolExecutor(6) as pool:
        for job, result in zip(jobs, pool.map(convolve, jobs), strict=True):
            assert np.array_equal(result, convolve(job))
