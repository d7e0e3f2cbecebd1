"""Stacks of microscopes, which tifffile writes and reads."""

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from images import BOX, BT601, assert_rounded, convolved, convolved_planes, pixels
from test_command import run

pytestmark = pytest.mark.usefixtures("folder")

IMAGEJ = {"axes": "TZCYX", "spacing": 0.25, "unit": "um", "finterval": 1.5}
OME = {"axes": "TZCYX", "PhysicalSizeX": 0.1, "PhysicalSizeZ": 0.25, "PhysicalSizeZUnit": "µm"}


def pixels_of(ome):
    return tifffile.xml2dict(ome)["OME"]["Image"]["Pixels"]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("truncate", [False, True], ids=["directories", "one directory"])
def test_imagej(order, truncate, noise):
    stack = noise(2, 3, 2, 9, 8, dtype=np.uint16)
    metadata = IMAGEJ | {"Labels": [f"Größe {n}" for n in range(12)], "Ranges": (0.0, 9.0) * 2}
    options = {"resolution": (10, 10), "byteorder": order, "truncate": truncate}
    tifffile.imwrite("in.tif", stack, imagej=True, metadata=metadata, **options)
    run("filter in.tif -k box:3 -o out.tif")
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        assert after.imagej_metadata == before.imagej_metadata
        assert (after.series[0].axes, after.pages[0].resolution) == ("TZCYX", (10, 10))
    # ImageJ reads the frames as one array, as a memory map does.
    assert_rounded(tifffile.memmap("out.tif"), convolved_planes(stack, BOX), np.uint16)

    run("filter in.tif -k box:3 --page 4 -o one.tif")
    with tifffile.TiffFile("one.tif") as one:
        assert (one.pages[0].resolution, one.pages[0].resolutionunit) == ((10, 10), 1)
        assert one.imagej_metadata["unit"] == "um"
        assert_rounded(one.asarray(), convolved(stack[0, 1, 1], BOX), np.uint16)


@pytest.mark.parametrize("dtype", ["u2", "i2"])
def test_ome(dtype, noise):
    stack = noise(2, 3, 2, 9, 8, dtype=dtype)
    metadata = OME | {"Channel": {"Name": ["DAPI", "Grün"]}}
    tifffile.imwrite("in.ome.tif", stack, metadata=metadata, compression="zlib")
    run("filter in.ome.tif -k box:3 -o out.ome.tif")
    result = "u2" if dtype == "u2" else "f4"
    with tifffile.TiffFile("in.ome.tif") as before, tifffile.TiffFile("out.ome.tif") as after:
        typed = {"Type": "uint16" if dtype == "u2" else "float"}
        assert pixels_of(after.ome_metadata) == pixels_of(before.ome_metadata) | typed
        assert (after.series[0].kind, after.series[0].axes) == ("ome", "TZCYX")
        assert_rounded(after.asarray(), convolved_planes(stack, BOX), result)

    run("filter in.ome.tif -k box:3 --page 4 -o one.ome.tif")
    with tifffile.TiffFile("one.ome.tif") as one:
        described = pixels_of(one.ome_metadata)
        assert (described["Channel"]["Name"], described["PhysicalSizeX"]) == ("Grün", 0.1)
        assert one.series[0].kind == "ome"
        assert_rounded(one.asarray(), convolved(stack[0, 1, 1], BOX), result)


def test_an_ome_pyramid_of_colours_goes_gray(noise):
    image = noise(2, 64, 64, 3)
    with tifffile.TiffWriter("in.ome.tif") as file:
        file.write(image, subifds=1, tile=(32, 32), metadata={"axes": "ZYXS"})
        file.write(image[:, ::2, ::2], subfiletype=1, tile=(32, 32))
    run("gray in.ome.tif -o in.ome.tif")
    with tifffile.TiffFile("in.ome.tif") as after:
        assert (after.series[0].kind, after.series[0].axes) == ("ome", "ZYX")
        assert len(after.series[0].levels) == 1
        assert_rounded(after.asarray(), image @ BT601, np.uint8)


@pytest.mark.parametrize("truncate", [False, True])
def test_an_array_keeps_its_shape(truncate, normal):
    tifffile.imwrite("in.tif", stack := normal(2, 5, 9, 8), truncate=truncate)
    run("filter in.tif -k k.npy -o out.tif")
    assert_rounded(tifffile.imread("out.tif"), convolved_planes(stack), np.float32)


def test_one_page_is_not_written_over_five(noise):
    tifffile.imwrite("in.tif", pages := noise(5, 9, 8), photometric="minisblack")
    assert "would lose the other pages" in run("filter in.tif -k box:3 --page 2 -o in.tif", 1)
    assert np.array_equal(tifffile.imread("in.tif"), pages)
    assert "at most 5" in run("filter in.tif -k 1 --page 6 -o out.tif", 1)
    assert "has 5 pages; choose one with --page" in run("filter in.tif -k 1 -o out.png", 1)
    run("filter in.tif -k 1 --page 2 -o out.png")
    assert np.array_equal(pixels("out.png"), pages[1])


def test_a_stack_becomes_a_cube_or_an_array(normal):
    tifffile.imwrite("in.tif", stack := normal(5, 9, 8))
    for name, read in [("out.fits", fits.getdata), ("out.npy", np.load)]:
        run(f"filter in.tif -k k.npy -o {name}")
        assert_rounded(read(name), convolved_planes(stack), np.float32)


def test_pages_of_all_sizes_and_types(noise):
    pages = [noise(9, 8), noise(1100, 700, dtype="f4"), noise(5, 6, 3), noise(9, 8, dtype="u2")]
    with tifffile.TiffWriter("in.tif") as file:
        for page, compression in zip(pages, [None, None, "lzw", None], strict=True):
            file.write(page, compression=compression, metadata=None)
    run("filter in.tif -k k.npy -o out.tif")
    with tifffile.TiffFile("out.tif") as after:
        for page, got in zip(pages, after.pages, strict=True):
            assert_rounded(got.asarray(), convolved(page), page.dtype)
    assert "pages of different sizes or types" in run("filter in.tif -k 1 -o out.fits", 1)


def test_gray_keeps_the_axes_of_a_stack(noise):
    tifffile.imwrite("in.tif", stack := noise(2, 5, 9, 8, 3), metadata={"axes": "TZYXS"})
    run("gray in.tif -o in.tif")
    with tifffile.TiffFile("in.tif") as after:
        assert (after.series[0].kind, after.series[0].axes) == ("shaped", "TZYX")
        assert_rounded(after.asarray(), stack @ BT601, np.uint8)


def test_each_ome_image_is_described_by_its_own_pages(noise):
    with tifffile.TiffWriter("in.ome.tif") as file:
        for image in [noise(2, 9, 8, dtype="u2"), noise(9, 8, dtype="i2"), noise(7, 6, 3)]:
            file.write(image)
    for command, truth in [
        ("filter -k box:3", [("uint16", 2), ("float", 1), ("uint8", 3)]),
        ("gray", [("uint16", 2), ("int16", 1), ("uint8", 1)]),
    ]:
        run(f"{command} in.ome.tif -o out.ome.tif")
        images = tifffile.xml2dict(tifffile.tiffcomment("out.ome.tif"))["OME"]["Image"]
        assert [(each["Pixels"]["Type"], each["Pixels"]["SizeC"]) for each in images] == truth


def test_a_slides_label_is_no_overview(noise):
    with tifffile.TiffWriter("in.tif") as file:
        file.write(noise(256, 256, 3), metadata=None)
        file.write(noise(20, 70, 3), subfiletype=1, metadata=None)
    assert "would lose the small pictures" in run("filter in.tif -k box:3 -o in.tif", 1)


def test_imagejs_calibration_is_followed():
    stored = np.tile(np.uint16(32768 + 100 + 2 * np.arange(8)), (9, 1))
    tifffile.imwrite("in.tif", stored, imagej=True, metadata={"cf": 0, "c0": -32768, "c1": 1})
    for flag, slope, zero in [("", 4, None), ("--type input", 32768 + 4, -32768)]:
        run(f"filter in.tif -k [1,0,-1] {flag} -o out.tif")
        with tifffile.TiffFile("out.tif") as after:
            assert (after.asarray()[4, 4], after.imagej_metadata.get("c0")) == (slope, zero)
