"""`filter --missing ignore` and `deconvolve`."""

import os
import pty
import subprocess

import numpy as np
import pytest
import rasterio
import tifffile
from astropy.io import fits
from images import LOPSIDED, assert_rounded, convolved, notes, pixels
from PIL import Image
from reference import richardson_lucy, sums_along
from test_command import COMMAND, run

import scenes

pytestmark = pytest.mark.usefixtures("folder")


def ignoring(image, kernel=LOPSIDED, border="reflect"):
    present = 1 - convolved(np.isnan(image), kernel, border) / kernel.sum()
    with np.errstate(invalid="ignore", divide="ignore"):
        means = convolved(np.nan_to_num(image), kernel, border) / present
    return np.where(present > 1e-9, means, np.nan)


@pytest.mark.parametrize("border", ["reflect", "zeros"])
def test_an_elevation_map_with_no_data(border, rng):
    heights = rng.integers(0, 3000, (700, 600), "i2")
    heights[rng.random(heights.shape) < 0.001] = heights[100:140, 200:260] = -32768
    place = {"crs": "EPSG:32632", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 5e6)}
    with rasterio.open(
        "in.tif", "w", "GTiff", 600, 700, 1, dtype="int16", nodata=-32768, **place
    ) as f:
        f.write(heights, 1)
    run(f"filter in.tif -k disk:6 --missing ignore --border {border} -o out.tif")
    disk = scenes.disk(6) / scenes.disk(6).sum()
    with rasterio.open("out.tif") as after:
        assert (after.crs, after.transform) == (place["crs"], place["transform"])
        got = after.read(1, masked=True).filled(np.nan)
    assert np.isnan(got[106:134, 206:254]).all()
    assert_rounded(got, ignoring(np.where(heights < 0, np.nan, heights), disk, border), "f4")


@pytest.mark.parametrize("how", ["tag", "flag"])
def test_keeping_a_coast_whose_sea_is_about_the_least_float(how, rng):
    heights = rng.uniform(0, 99, (60, 70)).astype("f4")
    heights[:, :30] = heights[7, 50] = np.finfo("f4").min
    tifffile.imwrite("in.tif", heights, extratags=[(42113, "s", 0, "-3.4e+38")] * (how == "tag"))
    flag = "--nodata -3.4e38" * (how == "flag")
    run(f"filter in.tif -k k.npy --missing ignore --keep-holes {flag} -o out.tif")
    land, got = np.where(heights < 0, np.nan, heights), tifffile.imread("out.tif")
    assert_rounded(np.where(got < -1e38, np.nan, got), ignoring(land) + 0 * land, "f4")


def test_a_cold_pixel_spoils_only_its_surroundings(rng):
    sky, results = scenes.stars(100, rng) - 100, []
    for cold in 0, -1e30:
        sky[0, 0] = cold
        np.save("in.npy", sky)
        run("deconvolve in.npy --psf gaussian:1 --iterations 5 -o out.npy")
        results.append(np.load("out.npy")[50:, 50:])
    np.testing.assert_allclose(*results, rtol=1e-6, atol=1e-6)


def test_a_volume_with_holes(noise):
    cube = noise(12, 20, 30, dtype="f8")
    cube[3:8, 5:12, 5:12] = np.nan
    fits.writeto("in.fits", cube)
    run("filter in.fits -k box:3x3x3 --missing ignore -o out.fits")
    sums, counts = (
        sums_along(each, np.ones((3, 3, 3)), (0, 1, 2), [(1, 1)] * 3, "reflect")
        for each in (np.nan_to_num(cube), ~np.isnan(cube))
    )
    assert_rounded(fits.getdata("out.fits"), sums / np.where(counts > 0, counts, np.nan), "f8")


def test_missing_pixels_beside_clear_ones():
    gray, alpha = [10, 99, 0, 40, 0, 77, 0], [255, 0, 255, 255, 255, 0, 255]
    Image.fromarray(np.dstack([gray, alpha]).astype("u1")).save("in.png")
    run("filter in.png -k box:1x3 --nodata 0 --missing ignore --border edge -o out.png")
    assert pixels("out.png")[0].T.tolist() == [[10, 54, 40, 40, 40, 77, 0], alpha]


def test_taps_of_both_signs_are_refused(noise):
    np.save("in.npy", noise(5, 5))
    told = notes("filter", "in.npy", "-k", "1 -1", "--missing", "ignore", "-o", "o.npy", status=2)
    assert "must have one sign" in told


def test_deconvolving_an_imagej_stack(rng):
    stack = rng.poisson(100, (2, 7, 2, 20, 24)).astype("u2")
    psf = rng.random((3, 4, 5))
    about = {"axes": "TZCYX", "unit": "um", "spacing": 0.3}
    tifffile.imwrite("in.tif", stack, imagej=True, resolution=(10, 10), metadata=about)
    np.save("psf.npy", 7 * psf)
    run("deconvolve in.tif --psf psf.npy --iterations 5 --type float32 -o out.tif")
    truth = richardson_lucy(stack.swapaxes(1, 2), psf / psf.sum(), 5).swapaxes(1, 2)
    with tifffile.TiffFile("out.tif") as after:
        assert (after.series[0].axes, after.pages[0].resolution) == ("TZCYX", (10, 10))
        assert (after.imagej_metadata["unit"], after.imagej_metadata["spacing"]) == ("um", 0.3)
        np.testing.assert_allclose(after.asarray(), truth, 1e-4)


@pytest.mark.parametrize("unit", [1, 1e-300])
def test_dead_pixels_and_a_subtracted_sky(unit, rng):
    sky = (scenes.stars(100, rng) - 100) * unit
    sky[rng.random(sky.shape) < 0.01] = np.nan
    fits.writeto("in.fits", sky)
    run("deconvolve in.fits --psf k.npy --iterations 4 -o out.fits")
    least = np.nanmin(sky)
    truth = richardson_lucy((sky - least) / unit, LOPSIDED, 4)
    got = (fits.getdata("out.fits") - least) / unit
    np.testing.assert_allclose(got, np.where(np.isnan(sky), np.nan, truth), 1e-8, 1e-12)


def test_the_edges_of_a_photograph_do_not_ring(rng):
    sharp = 0.1 + scenes.photograph(256, rng)
    bell = np.exp(-0.5 * (np.arange(-8, 9) / 2) ** 2)
    blurred = sums_along(sharp, np.outer(bell, bell) / bell.sum() ** 2, (0, 1))
    np.save("in.npy", blurred)
    rim = np.pad(np.zeros(np.subtract(blurred.shape, 12), bool), 6, constant_values=True)
    errors = [(blurred - sharp[8:-8, 8:-8])[rim].std()]
    for flags in "", "--border zeros":
        run(f"deconvolve in.npy --psf gaussian:2 {flags} -o out.npy")
        errors.append((np.load("out.npy") - sharp[8:-8, 8:-8])[rim].std())
    assert errors[1] < errors[0] < errors[2] / 2


def test_colours_keep_their_alpha_and_clear_ones_do_not_show():
    image = np.full((30, 30, 4), (50, 100, 200, 255), "u1")
    image[10:20, 10:20] = 255, 0, 0, 0
    Image.fromarray(image).save("in.png")
    run("deconvolve in.png --psf gaussian:1 --iterations 200 -o out.png")
    got = pixels("out.png").astype(int)
    np.testing.assert_array_equal(got[..., 3], image[..., 3])
    assert abs(got - image)[image[..., 3] > 0].max() <= 2


@pytest.mark.parametrize(
    ("pixel", "flags", "status", "words"),
    [
        (1, ["--psf", "1 -1"], 1, "largely negative"),
        (1, ["--psf", "-1 20 1"], 0, "negative taps count as zero; it has 1"),
        (1, ["--psf", "1 1 1 1 9 1 1 1 1"], 0, "seems to have a background"),
        (1, ["--psf", "0 9 1 0 0"], 0, "will be shifted"),
        (1, ["--psf", "airy:3"], 2, "--psf: "),
        (np.inf, ["--psf", "box:3"], 1, "a pixel is infinite"),
        (1, ["--psf", "box:3x3x3"], 1, "only one plane"),
        (1, ["--psf", "box:3", "--iterations", "0"], 2, "--iterations"),
    ],
)
def test_messages(pixel, flags, status, words):
    np.save("in.npy", np.full((9, 9), pixel, "f4"))
    assert words in notes("deconvolve", "in.npy", *flags, "-o", "out.npy", status=status)
    assert os.path.exists("out.npy") == (status == 0)


def test_a_terminal_gets_a_progress_bar(noise):
    np.save("in.npy", noise(300, 300, dtype="u2"))
    ours, theirs = pty.openpty()
    words = ["deconvolve", "in.npy", "--psf", "disk:3", "--iterations", "1000000", "-o", "out.npy"]
    with subprocess.Popen([COMMAND, *words], stderr=theirs) as child:
        os.close(theirs)
        shown = os.read(ours, 200)
        child.terminate()
    os.close(ours)
    assert b"s left  in.npy" in shown
