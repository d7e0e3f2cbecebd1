"""SciPy's own installed tests, run in place with the drop-ins swapped in."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

# It expects a warning that a NaN has spread over the whole output, which here it has not.
EXCEPTIONS = ["test_fft_nan"]


@pytest.mark.slow
def test_scipys_own_tests_pass(tmp_path):
    modules = "scipy.signal.tests.test_signaltools", "scipy.ndimage.tests.test_filters"
    chosen = " and not ".join(["(conv or corr)", *EXCEPTIONS])
    options = "-q", "-p", "swap_into_scipy", "-p", "no:cacheprovider", "-k", chosen, "--pyargs"
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *modules],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-5000:]
    assert "served: convolve convolve2d correlate correlate2d fftconvolve oaconvolve" in done.stdout
    assert int(re.search(r"in (\d+) calls", done.stdout)[1]) > 10_000
