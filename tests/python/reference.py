"""The truth: a float64 direct sum in NumPy, which shares no code with the library."""

import os
import subprocess
import sys

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def direct_sum(
    x,
    w,
    bias=None,
    stride=(1, 1),
    padding=((0, 0), (0, 0)),
    dilation=(1, 1),
    groups=1,
    border="zeros",
):
    """One output row at a time, so that only that row's windows are ever unfolded."""
    mode = "constant" if border == "zeros" else border
    x = np.pad(np.asarray(x, np.float64), ((0, 0), (0, 0), *padding), mode)
    w = np.asarray(w, np.float64)
    span = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilation, strict=True)]
    windows = sliding_window_view(x, span, axis=(2, 3))
    windows = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    batch, _, rows, columns = windows.shape[:4]
    filters = w.reshape(groups, w.shape[0] // groups, -1)
    result = np.empty((batch, w.shape[0], rows, columns))
    for item, row in np.ndindex(batch, rows):
        unfolded = windows[item, :, row].transpose(0, 2, 3, 1).reshape(groups, -1, columns)
        result[item, :, row] = (filters @ unfolded).reshape(-1, columns)
    return result if bias is None else result + np.asarray(bias, np.float64)[:, None, None]


def assert_close(got, truth):
    """For standard-normal data."""
    got = np.asarray(got)
    assert got.shape == truth.shape
    tolerance = 5e-6 if got.dtype == np.float32 else 2e-14
    np.testing.assert_allclose(got, truth, rtol=0, atol=tolerance * max(1, np.abs(truth).max()))


def sums_along(x, kernel, axes, pads=None, border="constant", **fill):
    """The correlation over some axes, one tap at a time. A zero tap is no term."""
    widths = [(0, 0)] * x.ndim
    for axis, pad in zip(axes, pads or [(0, 0)] * len(axes), strict=True):
        widths[axis] = pad
    padded = np.pad(np.asarray(x, np.longdouble), widths, border, **fill)
    windows = sliding_window_view(padded, kernel.shape, axes)
    result = np.zeros(windows.shape[: x.ndim], np.longdouble)
    for tap in zip(*np.nonzero(kernel), strict=True):
        result += kernel[tap] * windows[(..., *tap)]
    return result.astype(np.float64)


def peak_growth(start, work):
    """By how many bytes `work` raises the peak memory of a new process that has run `start`."""
    peak = "int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])"
    program = f"import re, numpy as np; {start}; a = {peak}; {work}; print({peak} - a)"
    environment = {**os.environ, "FALTUNG_THREADS": "2"}
    return 1024 * int(subprocess.check_output([sys.executable, "-c", program], env=environment))


def richardson_lucy(image, psf, iterations, border="symmetric", start=None):
    """Over the last axes. A NaN is taken to be what the estimate predicts."""
    axes, estimate = range(-psf.ndim, 0), np.zeros(image.shape)
    estimate += start or np.nanmean(image, (*axes,), keepdims=True)
    pads = [((size - 1) // 2, size // 2) for size in psf.shape]
    for _ in range(iterations):
        blurred = sums_along(estimate, np.flip(psf), axes, pads, border)
        ratios = np.where(np.isnan(image), 1, image / (blurred + (1e-12 if start else 1e-300)))
        estimate = estimate * sums_along(ratios, psf, axes, [pad[::-1] for pad in pads], border)
    return estimate
