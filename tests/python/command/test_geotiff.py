"""Maps, which GDAL writes and reads."""

import os

import numpy as np
import pytest
import rasterio
import tifffile
from images import BOX, BT601, LOPSIDED, assert_rounded, convolved_planes, notes
from test_command import run

pytestmark = pytest.mark.usefixtures("folder")

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 500_000.125, 0, -30, 4e6)}


def write_map(path, bands, driver="GTiff", **options):
    count, height, width = bands.shape
    size = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    target = rasterio.open(path, "w", driver=driver, **size, **PLACE | options)
    target.write(bands)
    return target


@pytest.mark.parametrize("output", ["out.tif", "in.tif"])
def test_terrain_keeps_its_place_and_its_holes(output, rng):
    heights = rng.integers(-400, 3000, (2, 20, 30), np.int16)
    heights[0, 7, 9] = -9999
    with write_map("in.tif", heights, nodata=-9999, compress="lzw", predictor=2) as before:
        before.descriptions = ("Höhe", "<a & b>")
        before.scales, before.offsets, before.units = (0.1, 2), (5, 0), ("m", "ft")
        before.update_tags(SOURCE="測量", AREA_OR_POINT="Point")
        before.update_tags(1, STATISTICS_MEAN="12", NOTE="kept")
    assert notes("filter", "in.tif", "-k", "box:3", "-o", output) == ""
    with rasterio.open(output) as after:
        assert (after.crs, after.transform) == (PLACE["crs"], PLACE["transform"])
        assert (after.nodata, after.compression.name) == (-9999, "lzw")
        assert after.descriptions == ("Höhe", "<a & b>")
        assert (after.scales, after.offsets, after.units) == ((0.1, 2), (5, 0), ("m", "ft"))
        assert after.tags() == {"SOURCE": "測量", "AREA_OR_POINT": "Point"}
        assert after.tags(1) == {"NOTE": "kept"}
        assert (after.read() == -9999).sum() == 9
        got = after.read(masked=True).filled(np.nan)
    assert_rounded(got, convolved_planes(np.where(heights == -9999, np.nan, heights), BOX), "f4")


def test_a_slope_has_no_offset(noise):
    with write_map("in.tif", stored := noise(1, 9, 8, dtype="u2")) as before:
        before.scales, before.offsets = (0.5,), (273.15,)
    run("filter in.tif -k [1,0,-1] -o out.tif")
    with rasterio.open("out.tif") as after:
        got = after.read() * after.scales[0] + after.offsets[0]
    truth = convolved_planes(stored * 0.5 + 273.15, np.array([[1, 0, -1]]))
    np.testing.assert_allclose(got, truth, atol=1e-9)


@pytest.mark.parametrize(("dtype", "nodata"), [("i2", 0), ("f4", 0), ("f4", -9999), ("f8", -9999)])
def test_gdal_takes_no_real_result_for_a_hole(dtype, nodata):
    bands = np.full((1, 4, 8), nodata + 1, dtype)
    bands[..., ::2] = nodata - 1
    write_map("in.tif", bands, nodata=nodata).close()
    run("filter in.tif -k [0.5,0.5] --type input -o out.tif")
    with rasterio.open("out.tif") as after:
        assert after.read_masks().all()
        assert np.abs(after.read() - nodata).max() <= (1 if dtype == "i2" else 0.01)


@pytest.mark.parametrize("nodata", [np.nan, float(np.finfo("f4").min), -3.4e38, 1e20])
def test_usual_no_data_values_of_floats(nodata, normal):
    bands = normal(1, 40, 40)
    bands[0, 20, 20] = np.nan
    write_map("in.tif", np.nan_to_num(bands, nan=nodata), nodata=nodata).close()
    run("filter in.tif -k k.npy -o out.tif")
    with rasterio.open("out.tif") as after:
        assert (after.read_masks() == 0).sum() == np.count_nonzero(LOPSIDED)
        assert_rounded(after.read(masked=True).filled(np.nan), convolved_planes(bands), "f4")


def test_a_value_that_the_user_calls_missing():
    bands = np.full((1, 9, 9), 7, "u1")
    bands[0, 4, 4] = 255
    write_map("in.tif", bands).close()
    run("filter in.tif -k box:3 --nodata 255 -o out.tif")
    with rasterio.open("out.tif") as after:
        assert (after.nodata, after.dtypes) == (255, ("uint8",))
        assert after.read(masked=True).compressed().tolist() == [7] * 72


@pytest.mark.parametrize("compression", ["deflate", "zstd", "lerc", "lerc_deflate"])
def test_cloud_optimised(compression, normal):
    bands = normal(1, 300, 520)
    write_map("in.tif", bands, "COG", blocksize=128, compress=compression).close()
    with rasterio.open("in.tif") as before:
        assert before.overviews(1)
    run("filter in.tif -k box:3 -o in.tif")
    with rasterio.open("in.tif") as after:
        assert (after.overviews(1), after.block_shapes) == ([], [(128, 128)])
        assert after.compression.name == compression
        assert_rounded(after.read(), convolved_planes(bands, BOX), "f4")


def test_lossless_webp_stays_so(noise):
    write_map("in.tif", bands := noise(3, 40, 50), compress="webp", webp_lossless=True).close()
    run("filter in.tif -k k.npy -o out.tif")
    with rasterio.open("out.tif") as after:
        assert after.compression.name == "webp"
        assert_rounded(after.read(), convolved_planes(bands), "u1")


def test_tiles_that_are_left_out_are_holes():
    bands = np.full((1, 64, 64), -1, "f4")
    bands[0, :16, :16] = 5
    blocks = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    write_map("in.tif", bands, nodata=-1, sparse_ok=True, **blocks).close()
    assert os.path.getsize("in.tif") < bands.nbytes / 4
    run("filter in.tif -k box:3 -o out.tif")
    with rasterio.open("out.tif") as after:
        assert after.read(masked=True).compressed().tolist() == [5] * 15 * 15


def test_a_mask_grows_by_the_kernels_reach(noise):
    valid = np.ones((40, 50), bool)
    valid[10:14, 20:] = False
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), write_map("in.tif", noise(3, 40, 50)) as file:
        file.write_mask(valid)
        file.build_overviews([2])
    truth = convolved_planes(np.where(valid, tifffile.imread("in.tif").transpose(2, 0, 1), np.nan))
    run("filter in.tif -k k.npy -o out.tif")
    with rasterio.open("out.tif") as after:
        got = after.read(masked=True)
    assert np.array_equal(got.mask, np.isnan(truth))
    assert_rounded(got.compressed(), truth[~got.mask], "u1")
    for words in "filter in.tif -k box:3 --missing ignore", "deconvolve in.tif --psf box:3":
        assert "holes are in a mask" in notes(*words.split(), "-o", "other.tif", status=1)


def test_a_map_of_one_bit_keeps_its_zeros_and_ones(noise):
    write_map("in.tif", bands := noise(1, 20, 30) >> 7, nbits=1).close()
    run("filter in.tif -k [1,1,1;1,1,1] -o out.tif")
    with rasterio.open("out.tif") as after:
        assert np.array_equal(after.read(), convolved_planes(bands, np.ones((2, 3))))


def test_gray_keeps_the_place_and_another_format_says_that_it_does_not(noise):
    write_map("in.tif", bands := noise(3, 9, 8)).close()
    run("gray in.tif -o gray.tif")
    with rasterio.open("gray.tif") as after:
        assert (after.crs, after.transform) == (PLACE["crs"], PLACE["transform"])
        assert_rounded(after.read(1), np.tensordot(BT601, bands, 1), "u1")
    assert "lacks the coordinates" in notes("filter", "in.tif", "-k", "1", "-o", "out.png")


def test_alpha_of_16_bits_stays_a_mask(noise):
    bands = noise(2, 9, 8, dtype="u2")
    bands[1] = np.where(np.arange(8) < 3, 0, 65535)
    write_map("in.tif", bands, alpha="YES").close()
    run("filter in.tif -k box:3 -o in.tif")
    with rasterio.open("in.tif") as after:
        assert np.array_equal(after.read_masks(1) > 0, bands[1] > 0)


def test_files_beside_a_map():
    heights = np.full((1, 32, 32), 100, "i2")
    heights[0, 4, 4] = -9999
    write_map("in.tif", heights, profile="BASELINE", nodata=-9999).close()
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open("in.tif", "r+") as before:
        before.build_overviews([2])
    message = notes("filter", "in.tif", "-k", "box:3", "-o", "out.tif")
    assert "lacks the coordinates in in.tif.aux.xml" in message
    assert "removed in.tif.ovr" in notes("filter", "in.tif", "-k", "box:3", "-o", "in.tif")
    for name in ["out.tif", "in.tif"]:
        with rasterio.open(name) as after:
            assert after.overviews(1) == []
            assert after.read(masked=True).compressed().tolist() == [100] * (32 * 32 - 9)


def test_holes_that_would_be_averaged_in_are_refused(noise):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), write_map("a.tif", noise(3, 9, 8)) as file:
        file.write_mask(np.eye(9, 8, dtype=bool))
    with write_map("b.tif", noise(3, 9, 8)) as file:
        file.update_tags(NODATA_VALUES="0 0 0")
    assert "its mask is in a.tif.msk" in run("filter a.tif -k box:3 -o out.tif", 1)
    assert "NODATA_VALUES" in run("filter b.tif -k box:3 -o out.tif", 1)
