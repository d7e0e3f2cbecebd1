"""SciPy's and Astropy's own installed tests, run in place with the drop-ins swapped in."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from faltung import astropy, ndimage, signal

# It expects a warning that a NaN has spread over the whole output, which here it has not.
EXCEPTIONS = ["test_fft_nan"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "module", "chosen"),
    [
        (signal, "scipy.signal.tests.test_signaltools", "conv or corr"),
        (ndimage, "scipy.ndimage.tests.test_filters", "not (rank or median or vectorized)"),
        (astropy, "astropy.convolution.tests", "test"),
    ],
    ids=["signal", "ndimage", "astropy"],
)
def test_their_own_tests_pass(ours, module, chosen, tmp_path):
    chosen = " and not ".join([f"({chosen})", *EXCEPTIONS])
    options = "-q", "-p", "swap_in", "-p", "no:cacheprovider", "-k", chosen, "--pyargs"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, module],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert {*ours.__all__} <= {*re.search("served: (.*)", done.stdout)[1].split()}
    assert int(re.search(r"in (\d+) calls", done.stdout)[1]) > 1000
