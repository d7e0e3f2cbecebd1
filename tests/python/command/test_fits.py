"""FITS files, which Astropy writes and reads."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from astropy.wcs import WCS
from images import BOX, BT601, assert_rounded, convolved, convolved_planes, notes
from reference import assert_close
from test_command import run

pytestmark = pytest.mark.usefixtures("folder")


def test_fits_keeps_its_headers_and_other_parts(normal):
    science = fits.ImageHDU(cube := normal(3, 9, 8), name="SCI")
    science.header["CRVAL1"] = (83.8, "degrees")
    science.header["HISTORY"] = "calibrated"
    mask = fits.ImageHDU(np.eye(9, dtype="i2"), name="DQ")
    parts = fits.HDUList([fits.PrimaryHDU(header=fits.Header({"OBJECT": "M42"})), science, mask])
    parts.writeto("in[1].fits", checksum=True)
    assert "1 after it are copied unchanged" in notes(
        "filter", "in[1].fits", "-k", "k.npy", "-o", "!out[1].fits"
    )
    run("gray in[1].fits -o gray.fits")
    planes = np.moveaxis(cube, 0, -1)
    blurred = np.moveaxis(convolved(planes), -1, 0)
    for name, truth in [("!out[1].fits", blurred), ("gray.fits", planes @ BT601)]:
        with fits.open(name) as result:
            result.verify("exception")
            assert result[0].header["OBJECT"] == "M42"
            assert (
                result["SCI"].header.cards["CRVAL1"].image == science.header.cards["CRVAL1"].image
            )
            assert list(result["SCI"].header["HISTORY"]) == ["calibrated"]
            assert "CHECKSUM" not in result["SCI"].header
            assert_close(result["SCI"].data.astype("f4"), truth)
            assert result["DQ"].verify_checksum() == 1


def test_fits_to_and_from_another_format(noise):
    tifffile.imwrite("in.tif", image := noise(9, 8, 3, dtype=np.uint16), photometric="rgb")
    run("filter in.tif -k 1 -o out.fits")
    assert np.array_equal(fits.getdata("out.fits"), np.moveaxis(image, -1, 0))
    fits.writeto("in.fits", doubles := image[..., 0] / 3)
    run("filter in.fits -k 1 -o out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), doubles)


SOBEL = np.array([[1, 0, -1], [2, 0, -2], [1, 0, -1]])
LAPLACIAN = np.array([[0, 1, 0], [1, -4, 1], [0, 1, 0]])


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_every_type_in_the_files_row_order(dtype, noise):
    fits.writeto("in.fits", image := noise(300, 7, dtype=dtype))
    run("filter in.fits -k k.npy --type input -o same.fits")
    assert_rounded(fits.getdata("same.fits"), convolved(image), dtype)
    run("filter in.fits -k k.npy -o out.fits")
    floats = "f4" if dtype == "f4" or image.itemsize <= 2 else "f8"
    assert_rounded(fits.getdata("out.fits"), convolved(image), floats)


@pytest.mark.parametrize("kernel", [BOX, SOBEL], ids=["box", "sobel"])
def test_single_counts_give_floats(kernel):
    counts = np.zeros((20, 20), "i2")
    counts[5, 5] = counts[12, 9] = 1
    fits.writeto("in.fits", counts)
    np.save("k.npy", kernel)
    run("filter in.fits -k k.npy -o out.fits")
    assert np.array_equal(fits.getdata("out.fits"), convolved(counts, kernel).astype("f4"))


def write_scaled(stored, **cards):
    part = fits.PrimaryHDU(stored)
    part.header.update(cards)
    part.writeto("in.fits")


def test_a_laplacian_leaves_the_stored_range(noise):
    write_scaled(stored := noise(9, 8, dtype="i2"), BSCALE=1e-3, BZERO=1e5)
    np.save("k.npy", LAPLACIAN)
    run("filter in.fits -k k.npy -o out.fits")
    got, header = fits.getdata("out.fits", header=True)
    assert not {"BSCALE", "BZERO"} & set(header)
    np.testing.assert_allclose(got, 1e-3 * convolved(stored, LAPLACIAN), rtol=0, atol=1e-9)


def test_scaled_integers_with_blanks(noise):
    stored = noise(9, 8, dtype=np.int16) // 2
    stored[4, 4] = -32768
    write_scaled(stored, BSCALE=0.1, BZERO=7.3, BLANK=-32768)
    truth = convolved(np.where(stored == -32768, np.nan, stored))
    run("filter in.fits -k k.npy -o out.fits")
    assert "BLANK" not in fits.getheader("out.fits")
    assert_rounded(fits.getdata("out.fits"), 7.3 + 0.1 * truth, np.float32)
    run("filter in.fits -k k.npy --type input -o same.fits")
    with fits.open("same.fits", do_not_scale_image_data=True) as result:
        assert [result[0].header[key] for key in ("BSCALE", "BZERO", "BLANK")] == [0.1, 7.3, -32768]
        assert_rounded(result[0].data, np.nan_to_num(truth, nan=-32768), np.int16)


def table():
    return fits.BinTableHDU.from_columns([fits.Column("FLUX", "E", array=[1, 2])], name="STARS")


def compression_of(path):
    return fits.getheader(path, "SCI", disable_image_compression=True).get("ZCMPTYPE")


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2", "i4"])
@pytest.mark.parametrize("method", ["RICE_1", "GZIP_1", "GZIP_2", "HCOMPRESS_1", "PLIO_1"])
def test_compressed_integers(method, dtype, rng):
    if (method, dtype) == ("PLIO_1", "u2"):
        dtype = "i2"  # PLIO has no unsigned type of 16 bits.
    cube = rng.integers(0, min(np.iinfo(dtype).max, 1 << 20), (2, 37, 41)).astype(dtype)
    if method == "PLIO_1":
        cube = np.sort(cube % 4)  # It is made for masks, and Astropy crashes on noise.
    header = fits.Header({"OBJECT": "M42"})
    image = fits.CompImageHDU(cube, header, "SCI", method, tile_shape=(1, 16, 24))
    fits.HDUList([fits.PrimaryHDU(), image, table()]).writeto("in.fits.fz")
    kept = "RICE_1" if method == "PLIO_1" else method
    floats = "f8" if dtype == "i4" else "f4"
    for flag, result, compression in [
        ("--type input", dtype, kept),
        ("", floats, "GZIP_1" if method == "GZIP_1" else "GZIP_2"),
        ("--no-compress", floats, None),
    ]:
        run(f"filter in.fits.fz -k k.npy {flag} -o out.fits.fz")
        assert compression_of("out.fits.fz") == compression
        with fits.open("out.fits.fz") as after:
            after.verify("exception")
            assert after["SCI"].header["OBJECT"] == "M42"
            assert after["STARS"].data["FLUX"].tolist() == [1, 2]
            assert_rounded(after["SCI"].data, convolved_planes(cube), result)


@pytest.mark.parametrize("dither", [-1, 1, 2])
def test_quantised_floats_are_not_quantised_again(dither, normal):
    image = 100 + normal(40, 50)
    image[20, 20] = np.nan
    fits.CompImageHDU(image, name="SCI", quantize_method=dither, dither_seed=7).writeto("in.fits")
    truth = convolved(fits.getdata("in.fits", memmap=False))
    run("filter in.fits -k k.npy -o in.fits")
    assert compression_of("in.fits") == "GZIP_2"
    assert_rounded(fits.getdata("in.fits"), truth, np.float32)


def test_gzipped(normal):
    fits.writeto("in.fits.gz", image := normal(9, 8))
    run("filter in.fits.gz -k k.npy -o plain.fits")
    run("filter in.fits.gz -k k.npy -o in.fits.gz")
    assert gzip.decompress(Path("in.fits.gz").read_bytes()) == Path("plain.fits").read_bytes()
    assert_rounded(fits.getdata("plain.fits"), convolved(image), np.float32)


def test_four_axes_and_one_plane_of_them(normal):
    sky = WCS(naxis=4)
    sky.wcs.ctype = ["RA---SIN", "DEC--SIN", "FREQ", "STOKES"]
    sky.wcs.crpix, sky.wcs.cdelt = [4, 5, 2, 1], [-0.01, 0.01, 1e6, 1]
    fits.writeto("in.fits", cube := normal(2, 3, 9, 8), sky.to_header())
    run("filter in.fits -k k.npy -o out.fits")
    assert dict(fits.getheader("out.fits")) == dict(fits.getheader("in.fits"))
    assert_rounded(fits.getdata("out.fits"), convolved_planes(cube), np.float32)
    run("filter in.fits -k k.npy --page 6 -o one.fits")
    got, header = fits.getdata("one.fits", header=True)
    assert_rounded(got, convolved(cube[1, 2]), np.float32)
    assert (header["CRPIX1"], header["CRPIX3"], header["CRPIX4"]) == (4, 0, 0)


@pytest.mark.parametrize(
    ("flag", "chosen"), [("", 2), ("--hdu 3", 3), ("--hdu err", 3), ("--hdu SCI,2", 4)]
)
def test_choosing_among_extensions(flag, chosen, normal):
    names = [("SCI", 1), ("ERR", 1), ("SCI", 2)]
    images = [fits.ImageHDU(normal(9, 8), name=name, ver=version) for name, version in names]
    fits.HDUList([fits.PrimaryHDU(), table(), *images]).writeto("in.fits", checksum=True)
    run(f"filter in.fits -k k.npy {flag} -o out.fits")
    with fits.open("in.fits") as before, fits.open("out.fits") as after:
        assert [part.verify_checksum() == 1 for part in after] == [n != chosen for n in range(5)]
        assert_rounded(after[chosen].data, convolved(before[chosen].data), np.float32)
    message = run("filter in.fits -k 1 --hdu STARS -o out.fits", 1)
    assert "the file has images in 2 (SCI), 3 (ERR), 4 (SCI)" in message


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_text_in_a_header_stays_as_it_is(kind, noise):
    header = fits.Header({"OBSERVER": "Mxxller", "LONG": "words " * 30, "HIERARCH A B": 1.5})
    kind(noise(9, 8), header).writeto("in.fits")
    Path("in.fits").write_bytes(Path("in.fits").read_bytes().replace(b"Mxx", "Mü".encode()))
    run("filter in.fits -k 1 -o out.fits")
    for card in header.cards:
        assert card.image.replace("Mxx", "Mü").encode() in Path("out.fits").read_bytes()


def test_a_file_without_its_last_padding(normal):
    fits.writeto("in.fits", image := normal(9, 8))
    os.truncate("in.fits", 2880 + image.nbytes)
    run("filter in.fits -k k.npy -o out.fits")
    assert_rounded(fits.getdata("out.fits"), convolved(image), np.float32)


def test_a_plane_keeps_its_frequency_without_a_reference_pixel(normal):
    header = fits.Header({"CTYPE3": "FREQ", "CRVAL3": 1e9, "CDELT3": 1e6})
    fits.writeto("in.fits", normal(4, 9, 8), header)
    run("filter in.fits -k 1 --page 3 -o one.fits")
    assert fits.getheader("one.fits")["CRPIX3"] == -2


def test_a_name_in_fz_asks_for_compression(normal):
    image = fits.PrimaryHDU(cube := normal(2, 9, 8), fits.Header({"EXTNAME": "SCI"}))
    fits.HDUList([image, table()]).writeto("in.fits")
    run("filter in.fits -k 1 -o out.fits.fz")
    assert compression_of("out.fits.fz") == "GZIP_2"
    with fits.open("out.fits.fz") as after:
        after.verify("exception")
        assert np.array_equal(after["SCI"].data, cube)
        assert after["STARS"].data["FLUX"].tolist() == [1, 2]
