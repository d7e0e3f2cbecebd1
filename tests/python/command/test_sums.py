"""The sums of `faltung filter`: borders, types, missing values and alpha."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from images import assert_rounded, convolved, convolved_planes, convolved_with_alpha, notes, pixels
from PIL import Image
from reference import assert_close
from test_command import run

pytestmark = pytest.mark.usefixtures("folder")

BORDERS = ["zeros", "edge", "symmetric", "reflect", "wrap"]


@pytest.mark.parametrize("border", BORDERS)
def test_borders_across_strips_and_tiles(border, normal):
    """Strips have at most 256 rows here, and tiles 256 columns."""
    shapes = {"large": (770, 300), "one-more": (257, 3), "tiny": (2, 3), "dot": (1, 1)}
    images = {f"{name}.tif": normal(*shape) for name, shape in shapes.items()}
    for name, image in images.items():
        tifffile.imwrite(name, image, photometric="minisblack")
    np.save("k.npy", kernel := normal(8, 9))
    run(f"filter {' '.join(images)} -k k.npy --border {border} -o out")
    for name, image in images.items():
        assert_close(tifffile.imread(f"out/{name}"), convolved(image, kernel, border))


@pytest.mark.parametrize("border", BORDERS)
def test_kernel_larger_than_the_image(border, normal):
    tifffile.imwrite("in.tif", image := normal(9, 14))
    np.save("k.npy", kernel := normal(41, 60))
    run(f"filter in.tif -k k.npy --border {border} -o out.tif")
    assert_close(tifffile.imread("out.tif"), convolved(image, kernel, border))


@pytest.mark.parametrize(
    ("flag", "result"), [("", [12, 23, 34, 40]), ("--correlate", [10, 21, 32, 43])]
)
def test_an_even_kernel_is_centred_as_in_ndimage(flag, result):
    Image.fromarray(np.uint8([[1, 2, 3, 4]])).save("in.png")
    message = notes("filter", "in.png", "-k", "1 10", *f"--border zeros -o out.png {flag}".split())
    assert pixels("out.png").tolist() == [result]
    assert "the kernel sums to 11" in message


def test_the_thread_count_changes_no_bit(normal):
    tifffile.imwrite("in.tif", normal(600, 700, 3), photometric="rgb")
    run("filter in.tif -k disk:15 --threads 1 -o one.tif")
    run("filter in.tif -k disk:15 --threads 5 -o five.tif")
    assert Path("one.tif").read_bytes() == Path("five.tif").read_bytes()


def test_nans_stay_within_their_windows(normal):
    image = normal(300, 60)
    image[255, 30], image[20, 0] = np.nan, np.inf
    tifffile.imwrite("in.tif", image)
    fits.writeto("in.fits", image)
    run("filter in.tif in.fits -k box:21 -o out")
    truth = convolved(image, np.full((21, 21), 1 / 441))
    assert np.isnan(truth).sum() == 441
    for got in [tifffile.imread("out/in.tif"), fits.getdata("out/in.fits")]:
        np.testing.assert_allclose(got, truth, rtol=0, atol=5e-6)


def disk(radius):
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    return (x * x + y * y <= radius * radius) * 1.0


def test_a_nan_counts_only_under_a_tap():
    image = np.ones((50, 50), "f")
    image[25, 25] = np.nan
    tifffile.imwrite("in.tif", image)
    run("filter in.tif -k disk:10 -o out.tif")
    missing = np.isnan(tifffile.imread("out.tif"))
    assert missing.sum() == 317
    assert np.array_equal(missing[15:36, 15:36], disk(10) > 0)


def test_infinities_keep_their_kind():
    np.save("in.npy", [[0, 0, np.inf, 0, 0, 0, np.inf, 0, np.inf, 0, 0]])
    run("filter in.npy -k [1,0,-1] --border zeros -o out.npy")
    truth = [[0, np.inf, 0, -np.inf, 0, np.inf, 0, np.nan, 0, -np.inf, 0]]
    np.testing.assert_array_equal(np.load("out.npy"), truth)


def test_scenes_are_right_in_every_sample(rng):
    """The sky beside a bright star, and a mask's counts."""
    stars = rng.normal(1, 0.01, (200, 300)).astype("f")
    stars[rng.integers(200, size=9), rng.integers(300, size=9)] = np.logspace(4, 8, 9)
    y, x = np.ogrid[-20:21, -20:21]
    np.save("moffat.npy", moffat := (1 + (x * x + y * y) / 4.0) ** -4)
    fits.writeto("stars.fits", stars)
    run("filter stars.fits -k moffat.npy -o out.fits")
    np.testing.assert_allclose(fits.getdata("out.fits"), convolved(stars, moffat), rtol=1e-6)

    np.save("mask.npy", mask := convolved(rng.random((200, 300)), disk(6)) > 57)
    np.save("disk.npy", disk(15))
    run("filter mask.npy -k disk.npy --type uint16 -o out.npy")
    assert np.array_equal(np.load("out.npy"), convolved(mask, disk(15)))


@pytest.mark.parametrize(("flag", "exact"), [("", True), ("--precision fast", False)])
def test_wide_samples_are_summed_in_float64(flag, exact, normal):
    np.save("in.npy", pressures := 101_325 + 10 * normal(40, 50))
    np.save("k.npy", kernel := np.array([[0.1, 0.2, -0.3]]))
    run(f"filter in.npy -k k.npy {flag} -o out.npy")
    assert (np.abs(np.load("out.npy") - convolved(pressures, kernel)).max() < 1e-6) == exact


def test_precision_high_sums_bytes_in_float64():
    np.save("in.npy", np.uint8([[1]]))
    for flag, result in [("", 0), ("--precision high", 1)]:
        run(f"filter in.npy -k 0.500000001 {flag} -o out.npy")
        assert np.load("out.npy").item() == result


@pytest.mark.parametrize(
    "dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
)
def test_each_type_of_output(dtype, normal):
    np.save("in.npy", image := 200 * normal(20, 30))
    run(f"filter in.npy -k k.npy --type {np.dtype(dtype).name} -o out.npy")
    assert_rounded(np.load("out.npy"), convolved(image), dtype)


def test_ties_go_to_even_and_clipped_samples_are_counted():
    Image.fromarray(np.uint8([[1, 3, 5, 102, 103, 200]])).save("in.png")
    message = notes("filter", "in.png", "-k", "2.5", "-o", "out.png")
    assert pixels("out.png").tolist() == [[2, 8, 12, 255, 255, 255]]
    assert "2 samples clipped to the range of uint8; --type float32" in message
    assert notes("filter", "in.png", "-k", "1", "-o", "out.png") == ""


def test_a_real_result_never_lands_on_the_no_data_value():
    np.save("in.npy", np.uint8([[1, 1, 1, 0, 9, 9, 9]]))
    run("filter in.npy -k [0.1,0.1,0.1] --nodata 0 -o out.npy")
    assert np.load("out.npy").tolist() == [[1, 1, 0, 0, 0, 3, 3]]


def test_integers_need_a_value_for_what_is_missing():
    np.save("in.npy", [[1, np.nan]])
    assert "give --nodata" in run("filter in.npy -k 1 --type int16 -o out.npy", 1)
    run("filter in.npy -k 1 --type int16 --nodata -1 -o out.npy")
    assert np.load("out.npy").tolist() == [[1, -1]]


def test_a_clear_pixel_never_shows():
    image = np.uint8([[[255, 255, 255, 255]] * 4 + [[0, 255, 0, 0]] * 4] * 8)
    Image.fromarray(image).save("in.png")
    run("filter in.png -k box:3 -o out.png")
    assert np.array_equal(pixels("out.png")[:, :4], image[:, :4])
    assert np.array_equal(pixels("out.png")[..., 3], image[..., 3])


def test_alpha_under_a_kernel_that_sums_to_zero(rng):
    image = rng.random((300, 270, 4))
    tifffile.imwrite("in.tif", image, photometric="rgb", extrasamples=["unassalpha"])
    np.save("k.npy", kernel := np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0.0]]))
    run("filter in.tif -k k.npy -o out.tif")
    assert_close(tifffile.imread("out.tif"), convolved_with_alpha(image, 1, kernel))


@pytest.mark.parametrize(
    ("shape", "flag", "channels_last"),
    [
        ((9, 8), "", False),
        ((9, 8, 3), "", True),
        ((2, 3, 9, 8), "", False),
        ((2, 9, 8, 7), "--channel-axis -1", True),
        ((5, 9, 4), "--channel-axis 0", False),
    ],
)
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays(shape, flag, channels_last, order, normal):
    np.save("in.npy", array := normal(*shape).astype(">f4", order=order))
    run(f"filter in.npy -k k.npy {flag} -o out.npy")
    axis = -1 if channels_last else 0
    truth = np.moveaxis(convolved_planes(np.moveaxis(array, axis, 0)), 0, axis)
    assert_rounded(np.load("out.npy"), truth, np.float32)
