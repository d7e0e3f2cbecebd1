"""What the tests of `faltung filter` and `faltung gray` share."""

import subprocess

import numpy as np
from PIL import Image
from reference import direct_sum
from test_command import COMMAND

LOPSIDED = np.array([[1, 2, 0, 0], [0, 3, 0, 1], [0, 0, 4, 0]]) / 11
BOX = np.full((3, 3), 1 / 9)
BT601 = [0.299, 0.587, 0.114]


def convolved(image, kernel=LOPSIDED, border="reflect"):
    """Of (rows, columns) or (rows, columns, channels)."""
    planes = np.moveaxis(np.atleast_3d(image), -1, 0)
    return np.moveaxis(convolved_planes(planes, kernel, border), 0, -1).reshape(np.shape(image))


def convolved_planes(planes, kernel=LOPSIDED, border="reflect"):
    """Of (..., rows, columns). A NaN counts only under a tap that is not zero."""
    batch = np.reshape(planes, (-1, 1, *np.shape(planes)[-2:]))
    padding = [((size - 1) // 2, size // 2) for size in kernel.shape]

    def sums(values, taps):
        return direct_sum(values, taps[None, None, ::-1, ::-1], padding=padding, border=border)

    missing = np.isnan(batch)
    result = sums(np.where(missing, 0, batch), kernel)
    if missing.any():
        result[sums(missing, kernel != 0) > 0] = np.nan
    return result.reshape(np.shape(planes))


def convolved_with_alpha(image, opaque, kernel=LOPSIDED, border="reflect"):
    colours, alpha = image[..., :-1], image[..., -1:] / opaque
    hidden = kernel.sum() - convolved(alpha, kernel, border)
    sums = convolved(alpha * colours, kernel, border) + colours * hidden
    return np.dstack([sums, image[..., -1]])


def assert_rounded(got, truth, dtype):
    """Each sample is the type's nearest to the truth, give or take the rounding of the sum."""
    assert (got.dtype.name, got.shape) == (np.dtype(dtype).name, truth.shape)
    if got.dtype.kind == "f":
        slack = 2e-14 * np.abs(truth[np.isfinite(truth)]).max()
        tiny = float(np.finfo(dtype).smallest_subnormal)
        half = float(np.finfo(dtype).eps) / 2
        return np.testing.assert_allclose(got.astype(float), truth, half, slack + tiny)
    limits = np.iinfo(dtype)
    slack = limits.max * (1e-6 if limits.bits == 8 else 1e-14)
    assert np.abs(got - truth.clip(limits.min, limits.max)).max() <= 0.5 + slack


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def notes(*arguments, status=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stderr
    return done.stderr
