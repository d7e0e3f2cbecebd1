import os
from unittest import mock

import numpy as np
import pytest
from hypothesis import settings
from images import LOPSIDED

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _same_environment():
    """A Dask cluster leaves OMP_NUM_THREADS=1 behind, which later commands would obey."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape, dtype=np.float32)


@pytest.fixture
def noise(rng):
    """Over an integer type's whole range."""

    def draw(*shape, dtype=np.uint8):
        if np.dtype(dtype).kind == "f":
            return rng.standard_normal(shape).astype(dtype)
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    return draw


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The command runs there, beside a kernel."""
    monkeypatch.chdir(tmp_path)
    np.save("k.npy", LOPSIDED)


@pytest.fixture(params=["auto", "direct", "fft"])
def algorithm(request):
    return request.param
