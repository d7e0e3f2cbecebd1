import numpy as np
import pytest
from images import LOPSIDED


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
