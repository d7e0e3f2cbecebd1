import os
import subprocess
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _same_environment():
    """A Dask cluster leaves OMP_NUM_THREADS=1 behind, which later commands would obey."""
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = Path(__file__).parents[2] / "build"
    subprocess.run(["cmake", "--install", build, "--prefix", folder], check=True)
    return folder


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape, dtype=np.float32)


@pytest.fixture(params=["auto", "direct", "fft"])
def algorithm(request):
    return request.param
