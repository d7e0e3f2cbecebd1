"""Threads, forks and the environment."""

import importlib.metadata
import multiprocessing
import os
import subprocess
import sys
import textwrap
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


def start_python(code):
    command = [sys.executable, "-c", "import numpy as np, faltung\n" + textwrap.dedent(code)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


# Each would take minutes or hours.
LONG_CALLS = {
    "direct": "wide(3000, 3000), noise(1500, 1500), algorithm='direct'",
    "fft": "wide(4000, 2000, 200, 200), noise(1, 2000, 199, 199), algorithm='fft'",
    "winograd": "wide(20000, 2000, 20, 20), noise(8, 2000, 3, 3), algorithm='winograd'",
    "separable": "wide(9000, 4, 2000, 2000), wide(1, 4, 1999, 1999), algorithm='separable'",
    "guard": "np.full((3000, 3000), np.inf, 'f'), noise(1500, 1500)",
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_ends_a_long_call_and_the_next_one_works(name):
    with start_python(f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        wide = lambda *shape: np.broadcast_to(np.float32(1), shape)
        noise = lambda *shape: np.random.default_rng().random(shape, "f")
        def call(*arguments, **options):
            threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
            faltung.conv2d(*arguments, **options)
        try:
            call({LONG_CALLS[name]})
        except KeyboardInterrupt:
            print(faltung.conv2d(wide(300, 300), wide(3, 3)).min())
    """) as child:
        try:
            assert child.communicate(timeout=30)[0] == "9.0\n"
        finally:
            child.kill()


def test_the_interpreter_may_exit_during_calls():
    children = [
        start_python(f"""
            import atexit, threading, time
            x = np.ones(({side}, {side}), "f")
            w = np.random.default_rng().random(({side // 3},) * 2)
            def work():
                while True:
                    faltung.conv2d(x, w, algorithm="direct")
            for _ in range(3):
                threading.Thread(target=work, daemon=True).start()
            atexit.register(lambda: print(faltung.conv2d(x[:3, :3], x[:3, :3]).item()))
            time.sleep(0.2)
        """)
        for side in (9, 30, 200, 1500)
    ]
    for child in children:
        with child:
            assert (child.communicate(timeout=60)[0], child.returncode) == ("9.0\n", 0)
