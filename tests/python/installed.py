"""Tries an installed package with NumPy alone, on any system. Each wheel must pass it."""

import os
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import faltung
import faltung.signal

print(faltung.info())
assert faltung.info()["simd"] != "scalar"
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    assert not sys._is_gil_enabled()

assert faltung.signal.convolve([1, 2], [1, 10]).tolist() == [1, 12, 20]
assert faltung.rgb_to_gray(np.full((2, 2, 3), 200, np.uint8)).min() == 200

rng = np.random.default_rng(0)
kernel = rng.integers(-9, 10, (9, 9)).astype(np.float32)
images = rng.integers(0, 256, (4, 540, 540)).astype(np.float32)  # Their results are recycled.
truths = np.einsum(
    "nijkl,kl->nij", sliding_window_view(images, kernel.shape, (1, 2)), kernel, dtype=float
)
shared, cache = faltung.Filter(kernel), faltung.ResultCache()
ways = [
    *(lambda x, a=a: faltung.conv2d(x, kernel, algorithm=a) for a in ("auto", "direct", "fft")),
    lambda x: faltung.convolve(x, kernel, mode="valid", flip=False),
    lambda x: cache.conv2d(x, kernel),
    shared,
]


def is_exact(turn):
    image, way = divmod(turn % (len(images) * len(ways)), len(ways))
    return np.array_equal(ways[way](images[image]), truths[image])


with ThreadPoolExecutor(8) as pool:
    assert all(pool.map(is_exact, range(1200)))

with tempfile.TemporaryDirectory() as folder:
    os.environ["FALTUNG_TUNING_FILE"] = str(Path(folder, "Grüße", "tuning.txt"))
    assert np.array_equal(faltung.conv2d(images[0], kernel, tune=True), truths[0])
    assert "(540, 540)" in Path(faltung.tuning_file()).read_text("utf-8").replace("1, 1, ", "")
