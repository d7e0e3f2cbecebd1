"""A value reaches only the outputs whose windows hold it, whichever algorithm runs."""

import numpy as np
import pytest
from reference import assert_close, direct_sum

import faltung

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture(params=["auto", "direct", "fft", "winograd", "separable"])
def method(request):
    return request.param


@pytest.fixture(params=[(64, 13), (330, 41)], ids=["small", "large"])
def sizes(request, method):
    """An image's side and a kernel's."""
    side, kernel = request.param
    return side, 3 if method == "winograd" else kernel


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e8, -3.4e38])
def test_one_pixel_among_ones(method, sizes, dtype, value):
    side, kernel = sizes
    x = np.ones((side, side), dtype)
    x[side // 2, side // 2] = value
    got = faltung.conv2d(x, np.ones((kernel, kernel)), algorithm=method)
    reach = slice(side // 2 - kernel + 1, side // 2 + 1)
    np.testing.assert_allclose(got[reach, reach], value + kernel**2 - 1, rtol=1e-5)
    got[reach, reach] = kernel**2
    np.testing.assert_allclose(got, kernel**2, rtol=1e-5)


def test_one_pixel_among_zeros(method, sizes, dtype):
    side, kernel = sizes
    x = np.zeros((side, side), dtype)
    x[side // 2, side // 2] = 65535
    bell = np.exp(-0.5 * (np.arange(kernel) - kernel // 2) ** 2 / (kernel / 14) ** 2)
    got = faltung.conv2d(x, np.outer(bell, bell), padding="same", algorithm=method)
    assert got.min() == 0
    reach = slice(side // 2 - kernel // 2, side // 2 + kernel // 2 + 1)
    np.testing.assert_allclose(got[reach, reach], 65535 * np.outer(bell, bell), atol=0.1)
    got[reach, reach] = 0
    assert not got.any()


def test_an_infinity_in_a_row(method, dtype):
    x = np.array([[1, np.inf, 1, 1, 1]], dtype)
    w = np.ones((3 if method == "winograd" else 1, 3))
    got = faltung.conv2d(x, w, padding="same", algorithm=method)
    np.testing.assert_allclose(got, [[np.inf, np.inf, np.inf, 3, 2]], rtol=1e-6)


def test_opposite_infinities_give_a_nan_where_both_reach(method, sizes, dtype):
    side, kernel = sizes
    x = np.ones((1, 1, side, side), dtype)
    x[..., 45, 45:47] = np.inf, -np.inf
    w = np.ones((1, 1, kernel, kernel))
    with np.errstate(invalid="ignore"):
        truth = direct_sum(x, w)
    assert {"nan", "inf", "-inf"} < set(np.unique(truth).astype(str))
    np.testing.assert_allclose(faltung.conv2d(x, w, algorithm=method), truth, rtol=1e-5)


def test_other_images_and_channels_are_unharmed(method, sizes, dtype, rng):
    kernel = sizes[1]
    x = rng.standard_normal((2, 11, 50, 50)).astype(dtype)
    w = rng.integers(1, 9, (11, 1, kernel, 1)) * rng.integers(-9, 9, (11, 1, 1, kernel))
    truth = direct_sum(x, w, groups=11)
    x[1, 4, 25, 25] = np.nan
    got = faltung.conv2d(x, w, groups=11, algorithm=method)
    hit = np.zeros(got.shape, bool)
    hit[1, 4, max(0, 26 - kernel) : 26, max(0, 26 - kernel) : 26] = True
    assert np.array_equal(np.isnan(got), hit)
    assert_close(got[~hit], truth[~hit])


def test_a_nan_under_a_zero_tap_counts(method, sizes, dtype):
    side, kernel = sizes
    x = np.ones((side, side), dtype)
    x[side // 2, side // 2] = np.nan
    w = np.zeros((kernel, kernel))
    w[kernel // 2, kernel // 2] = 1
    assert np.isnan(faltung.conv2d(x, w, algorithm=method)).sum() == kernel**2


@pytest.mark.parametrize("algorithm", ["auto", "direct", "fft"])
def test_a_nan_tap_counts_even_where_it_meets_only_padding(algorithm, dtype):
    w = np.ones((31, 31), dtype)
    w[0, 0] = np.nan
    got = faltung.conv2d(np.ones((5, 5), dtype), w, padding="same", algorithm=algorithm)
    assert np.isnan(got).all()


def test_a_blur_of_the_largest_number_does_not_overflow(method, sizes, dtype):
    side, kernel = sizes
    x = np.ones((side, side), dtype)
    x[: side // 2] = np.finfo(dtype).min
    w = np.full((kernel, kernel), 0.999 / kernel**2)
    got = faltung.conv2d(x, w, algorithm=method)
    np.testing.assert_allclose(got[: side // 2 - kernel], 0.999 * x[0, 0], rtol=1e-4)
    np.testing.assert_allclose(got[side // 2 :], 0.999, rtol=1e-4)
    assert np.isfinite(got).all()


@pytest.mark.parametrize(("shape", "kernel", "stride"), [((256, 96), 31, 1), ((64, 40), 8, 4)])
def test_a_long_sum_of_flat_channels_leaves_a_faint_corner_alone(dtype, shape, kernel, stride):
    channels, side = shape
    x = np.full((channels, side, side), 50.3, dtype)
    x[:, : kernel + 1, : kernel + 1] = 1
    w = np.full((1, channels, kernel, kernel), 0.7311, dtype)
    got = faltung.conv2d(x, w, stride=stride, algorithm="fft")[0, 0, 0]
    assert got == pytest.approx(
        w.size * float(w.flat[0]), rel=1e-4 if dtype is np.float32 else 1e-12
    )
