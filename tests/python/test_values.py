"""The promise on the data that people have. Truth is a direct sum in the next wider type."""

import cv2
import dask.array as da
import numpy as np
import pytest
import scipy.ndimage
import torch
from numpy.lib.stride_tricks import sliding_window_view

import faltung
import faltung.cv
import faltung.dask
import faltung.torch
import scenes
from faltung import ndimage, signal
from scenes import disk

EACH_TYPE = pytest.mark.parametrize("dtype", [np.float32, np.float64])
EACH_ALGORITHM = pytest.mark.parametrize("algorithm", ["auto", "direct", "fft"])
WITH_SEPARABLE = pytest.mark.parametrize("algorithm", ["auto", "direct", "fft", "separable"])
TOLERANCE = {"float32": 1e-4, "float64": 1e-10}


def same(image, kernel, algorithm, **options):
    return faltung.conv2d(image, kernel, padding="same", algorithm=algorithm, **options)


def sums(image, kernel):
    wide = np.float64 if image.itemsize <= 4 else np.longdouble
    padded = np.pad(image.astype(wide), [((n - 1) // 2, n // 2) for n in kernel.shape])
    return np.einsum("yxij,ij->yx", sliding_window_view(padded, kernel.shape), kernel.astype(wide))


def assert_kept(got, image, kernel):
    kernel = kernel.astype(image.dtype)
    sizes = sums(np.abs(image), np.abs(kernel))
    allowed = TOLERANCE[image.dtype.name] * sizes + kernel.size * np.finfo(image.dtype).tiny
    assert (np.abs(got - sums(image, kernel)) <= allowed).all()
    assert not got[sizes == 0].any()


def gaussian(radius, sigma):
    side = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return np.outer(side, side) / side.sum() ** 2


def scattered(ground, values, count, rng, side=200):
    image = np.full((side, side), ground, np.float64)
    image.flat[rng.integers(image.size, size=count)] = values
    return image


@EACH_TYPE
@EACH_ALGORITHM
@pytest.mark.parametrize("scene", scenes.SCENES)
@pytest.mark.parametrize("kernel", scenes.KERNELS)
def test_scenes(dtype, algorithm, scene, kernel, rng):
    image, taps = scenes.SCENES[scene](128, rng).astype(dtype), scenes.KERNELS[kernel](8)
    assert_kept(same(image, taps, algorithm), image, taps)


@EACH_TYPE
@EACH_ALGORITHM
@pytest.mark.parametrize("radius", [6, 15])
@pytest.mark.parametrize("size", [1e-30, 1])
def test_ragged_areas_of_the_lowest_number(dtype, algorithm, radius, size, rng):
    photograph = scenes.photograph(256, rng)
    image = np.where(photograph > 0.7, np.finfo(dtype).min, size * photograph).astype(dtype)
    taps = scenes.tilted_gaussian(radius) / 2
    got = same(image, taps, algorithm)
    assert_kept(got, image, taps)
    assert got.tobytes() == same(image, taps, algorithm, threads=1).tobytes()


@EACH_TYPE
@EACH_ALGORITHM
@pytest.mark.parametrize("kernel", ["noise", *scenes.KERNELS])
def test_the_rim_of_a_full_convolution(dtype, algorithm, kernel, rng):
    image = rng.standard_normal((300, 280)).astype(dtype)
    image[:2, :2] = 1e-9
    taps = rng.standard_normal((21, 21)) if kernel == "noise" else scenes.KERNELS[kernel](10)
    got = faltung.conv2d(image, taps, padding=20, algorithm=algorithm)
    assert_kept(got, np.pad(image, 10), taps)


@EACH_TYPE
def test_a_disk_of_ones_over_ones(dtype):
    ones = np.ones((400, 400), dtype)
    assert (ndimage.convolve(ones, disk(5)) == 81).all()
    for algorithm in "auto", "direct", "fft":
        assert (same(ones, disk(5), algorithm, border="wrap") == 81).all()


@EACH_TYPE
@pytest.mark.parametrize("algorithm", ["auto", "direct", "fft", "separable", "winograd"])
def test_whole_numbers_are_exact(dtype, algorithm, rng):
    image = rng.integers(-1000, 1000, (1, 8, 50, 50)).astype(dtype)
    kernel = np.einsum("kci,kcj->kcij", *rng.integers(-7, 8, (2, 4, 8, 3))).astype(dtype)
    bias = np.arange(4, dtype=dtype)
    truth = np.einsum("ncyxij,kcij->nkyx", sliding_window_view(image, (3, 3), (2, 3)), kernel)
    got = faltung.conv2d(image, kernel, bias, algorithm=algorithm)
    assert (got == truth + bias[:, None, None]).all()


@EACH_TYPE
@EACH_ALGORITHM
def test_dilation_and_erosion(dtype, algorithm, rng):
    mask = scipy.ndimage.gaussian_filter(rng.standard_normal((300, 300)), 25) > 0
    counts = same(mask.astype(dtype), disk(15), algorithm)
    assert ((counts > 0) == scipy.ndimage.binary_dilation(mask, disk(15))).all()
    assert ((counts == disk(15).sum()) == scipy.ndimage.binary_erosion(mask, disk(15))).all()


@EACH_ALGORITHM
@pytest.mark.parametrize("count", [60, 4000])
def test_sparse_counts_under_a_tilted_gaussian(algorithm, count, rng):
    counts = scattered(0, rng.integers(1, 5, count), count, rng)
    counts[60:140, 60:140] = 0
    kernel = scenes.tilted_gaussian(15) ** 2
    density = same(counts, kernel, algorithm)
    assert ((density > 0) == (sums(counts, kernel) > 0)).all()
    assert_kept(density, counts, kernel)


@EACH_ALGORITHM
@pytest.mark.parametrize("star", [6e4, 1e6, 1e8])
def test_the_sky_beside_stars(algorithm, star, rng):
    sky = scattered(1, star, 12, rng).astype(np.float32)
    psf = (1 + np.hypot(*np.ogrid[-20:21, -20:21]) ** 2 / 4) ** -4.5
    assert_kept(same(sky, psf, algorithm), sky, psf)


@WITH_SEPARABLE
@pytest.mark.parametrize("sigma", [1, 2])  # The first one's corners underflow.
def test_crowded_stars_never_darken_the_sky(algorithm, sigma, rng):
    sky = scattered(1, 1e9, 400, rng).astype(np.float32)
    assert same(sky, gaussian(12, sigma), algorithm, border="wrap").min() >= 1 - 1e-4
    assert_kept(same(sky, gaussian(12, sigma), algorithm), sky, gaussian(12, sigma))


@EACH_TYPE
@EACH_ALGORITHM
def test_holes_stay_holes(dtype, algorithm, rng):
    valid = (np.hypot(*np.ogrid[-100:100, -100:100]) > 50).astype(dtype)
    data = rng.uniform(5, 6, valid.shape).astype(dtype)
    kernel = disk(10) / disk(10).sum()
    with np.errstate(invalid="ignore"):
        mean = same(data * valid, kernel, algorithm) / same(valid, kernel, algorithm)
    holes = sums(valid, kernel) == 0
    assert holes.sum() > 4000
    assert (np.isnan(mean) == holes).all()
    assert (np.abs(mean[~holes] - 5.5) < 0.502).all()


@EACH_ALGORITHM
def test_no_data_under_the_corners_of_a_disk(algorithm, rng):
    image = rng.standard_normal((150, 150)).astype(np.float32)
    image[::40, ::40] = -3.4e38
    kernel = disk(15) / 1000
    assert_kept(same(image, kernel, algorithm), image, kernel)


@pytest.mark.parametrize("radius", [1, 15])
def test_stand_ins_sum_in_float64_as_their_originals_do(radius, rng):
    pressure = (101_325 + 10 * rng.standard_normal((200, 200))).astype(np.float32)
    kernel = rng.standard_normal((2 * radius + 1,) * 2)
    kernel -= kernel.mean()
    for taps in kernel, kernel.astype(np.float32):
        pairs = [(ndimage.convolve(pressure, taps), scipy.ndimage.convolve(pressure, taps))]
        if radius > 1:
            # OpenCV would round wider taps to float32, whose sum is then not zero.
            theirs = (
                cv2.filter2D(pressure, -1, taps)
                if taps.dtype == np.float32
                else scipy.ndimage.correlate(pressure, taps, mode="mirror")
            )
            pairs.append((faltung.cv.filter2D(pressure, -1, taps), theirs))
        for got, theirs in pairs:
            assert np.abs(got - theirs).max() <= 1e-6 * theirs.std()


@pytest.mark.parametrize(("channels", "side", "groups"), [(8, 21, 8), (8, 9, 1), (32, 3, 1)])
def test_no_gradient_comes_from_the_future(channels, side, groups):
    torch.manual_seed(0)
    x = torch.randn(2, channels, 48, 48, requires_grad=True)
    weight = torch.randn(channels, channels // groups, side, side)
    weight.flatten(2)[..., side * side // 2 + 1 :] = 0
    y = faltung.torch.conv2d(x, weight, padding=side // 2, groups=groups)
    (gradient,) = torch.autograd.grad((y * torch.randn_like(y)).flatten(2)[..., :1000].sum(), x)
    assert gradient.flatten(2)[..., :1000].all()
    assert not gradient.flatten(2)[..., 1000:].any()


@pytest.mark.parametrize("algorithm", ["auto", "direct", "fft", "winograd"])
def test_a_causal_layer_sees_no_future(algorithm, rng):
    x = rng.standard_normal((1, 16, 30, 30)).astype(np.float32)
    x.reshape(16, -1)[:, :400] = 0
    weight = rng.standard_normal((16, 16, 3, 3)).astype(np.float32)
    weight.reshape(256, -1)[:, 5:] = 0
    y = same(x, weight, algorithm).reshape(16, -1)
    assert not y[:, :400].any()
    assert y[:, 400:].all()


@pytest.mark.parametrize(("value", "gain"), [(255, 1), (0, 1), (128, 2), (1, -1), (255, 256 / 255)])
@pytest.mark.parametrize("side", [3, 14, 16, 19])
def test_bytes_never_wrap_round_by_our_rounding(value, gain, side, rng):
    image = np.full((90, 90), value, np.uint8)
    image[:5] = rng.integers(256, size=(5, 90))
    for kernel in np.ones((side, side)), rng.random((side, side)):
        kernel *= gain / kernel.sum()
        theirs = scipy.ndimage.convolve(image, kernel).astype(int)
        assert np.abs(ndimage.convolve(image, kernel) - theirs).max() <= 1


def test_long_doubles_are_summed_in_float64():
    image = np.full((5, 5), 1 + 2.0**-40, np.longdouble)
    for got in faltung.conv2d(image, np.ones((2, 2))), faltung.convolve(image, np.ones((2, 2))):
        assert got.dtype == np.float64
        assert (got == 4 + 2.0**-38).all()


def test_a_tap_of_two_to_the_63():
    got = signal.convolve(np.ones(2, np.uint64), np.array([2**63, 1], np.uint64))
    assert got.tolist() == [2**63, 2**63 + 1, 1]


def test_a_masked_dask_array_is_refused():
    plain = da.ones((9, 9), chunks=4)
    unannounced = plain.map_blocks(np.ma.masked_less, 2, meta=np.empty((0, 0)))
    for masked in da.ma.masked_less(plain, 2), unannounced:
        for function in faltung.conv2d, faltung.convolve, faltung.dask.conv2d:
            with pytest.raises(TypeError, match="masked array"):
                np.asarray(function(masked, np.ones((3, 3))))
    assert (faltung.conv2d(plain, np.ones((3, 3))) == 9).all()


@EACH_ALGORITHM
def test_a_signal_that_fades_through_300_decades(algorithm):
    bell = 10 ** (-300 * np.linspace(-1, 1, 9000) ** 2)[None]
    assert_kept(same(bell, bell[:, ::3], algorithm), bell, bell[:, ::3])


@EACH_ALGORITHM
def test_sound_that_fades_under_a_response_that_decays(algorithm, rng):
    sound = rng.standard_normal((1, 20_000)) * np.logspace(0, -14, 20_000)
    sound[:, 15_000:] = 0
    response = rng.standard_normal((1, 4001)) * np.logspace(-8, 0, 4001)
    assert_kept(same(sound, response, algorithm), sound, response)


def test_high_precision_bounds_float64_by_1e_12(rng):
    sky, psf = scattered(1, 1e5, 30, rng), scenes.moffat(15)
    truth = sums(sky, psf)
    assert (np.abs(same(sky, psf, "fft", precision="high") - truth) <= 1e-12 * truth).all()
