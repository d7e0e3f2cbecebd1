"""The ways to store a TIFF, which tifffile writes and reads."""

import itertools
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from images import (
    BOX,
    BT601,
    assert_rounded,
    convolved,
    convolved_planes,
    convolved_with_alpha,
    notes,
    pixels,
)
from PIL import Image, ImageCms
from reference import assert_close
from test_command import run

pytestmark = pytest.mark.usefixtures("folder")


def test_channels_that_are_not_colours(noise):
    image = noise(9, 8, 5)
    tifffile.imwrite("in.tif", image, photometric="minisblack", planarconfig="contig")
    run("filter in.tif -k k.npy -o out.tif")
    assert_rounded(tifffile.imread("out.tif"), convolved(image), np.uint8)
    assert "5 channels are not red, green and blue" in run("gray in.tif -o out.tif", 1)


TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
COMPRESSIONS = [None, "lzw", "zlib", "packbits", "lzma", "zstd"]


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("blocks", ["strips", "tiles"])
def test_every_way_to_store_a_tiff(blocks, compression, rng, noise):
    """Sizes, blocks, BigTIFF and the predictor are drawn anew for each combination."""
    os.mkdir("in")
    images = {}
    for dtype, order, bands, planes in itertools.product(
        TYPES, "<>", [1, 2, 3, 4, 5], ["contig", "separate"]
    ):
        if bands == 1 and planes == "separate":
            continue
        image = noise(*rng.integers(5, 45, 2), bands, dtype=dtype)
        # tifffile has no predictor for integers of 64 bits.
        predicts = compression not in (None, "packbits") and dtype not in ("u8", "i8")
        rgb = bands >= 3 and rng.random() < 0.5
        tifffile.imwrite(
            f"in/{len(images)}.tif",
            np.squeeze(image if planes == "contig" else np.moveaxis(image, -1, 0)),
            photometric="rgb" if rgb else "minisblack",
            extrasamples=["unspecified"] * (bands - (3 if rgb else 1)),
            planarconfig=planes if bands > 1 else None,
            tile=tuple(16 * rng.integers(1, 4, 2)) if blocks == "tiles" else None,
            rowsperstrip=int(rng.integers(1, 50)),
            compression=compression,
            predictor=bool(predicts and rng.random() < 0.5),
            byteorder=order,
            bigtiff=bool(rng.random() < 0.3),
        )
        images[f"{len(images)}.tif"] = image
    run(f"filter {' '.join(f'in/{name}' for name in images)} -k k.npy --type input -o out")
    kept = ["compression", "predictor", "planarconfig", "photometric", "extrasamples", "tile"]
    for name, image in images.items():
        with tifffile.TiffFile(f"in/{name}") as before, tifffile.TiffFile(f"out/{name}") as after:
            page = after.pages[0]
            for what in kept:
                assert getattr(page, what) == getattr(before.pages[0], what), (name, what)
            assert after.is_bigtiff == before.is_bigtiff
            got = np.moveaxis(after.asarray(), 0, -1) if page.axes == "SYX" else after.asarray()
        assert_rounded(got, np.squeeze(convolved(image)), image.dtype)


def test_five_gray_planes(noise):
    planes = noise(5, 300, 40)
    tifffile.imwrite("in.tif", planes, photometric="minisblack", planarconfig="separate")
    run("filter in.tif -k box:3 -o out.tif")
    assert_rounded(tifffile.imread("out.tif"), convolved_planes(planes, BOX), np.uint8)


def test_a_fourth_band_is_not_alpha(noise):
    tifffile.imwrite("in.tif", image := noise(9, 8, 4), photometric="rgb", extrasamples=[0])
    run("filter in.tif -k box:3 -o out.tif")
    with tifffile.TiffFile("out.tif") as result:
        assert result.pages[0].extrasamples == (0,)
        assert_rounded(result.asarray(), convolved(image, BOX), np.uint8)


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        ("u1", "u1"),
        ("u2", "u2"),
        ("u4", "u4"),
        ("i1", "f4"),
        ("i2", "f4"),
        ("i4", "f8"),
        ("i8", "f8"),
    ],
)
def test_signed_samples_give_floats_and_unsigned_ones_saturate(dtype, result, noise):
    tifffile.imwrite("in.tif", image := noise(30, 20, 3, dtype=dtype), photometric="rgb")
    np.save("k.npy", kernel := np.array([[0, -1, 0], [-0.25, 3.125, -0.75]]))
    run("filter in.tif -k k.npy -o sharp.tif")
    assert_rounded(tifffile.imread("sharp.tif"), convolved(image, kernel), result)
    run("gray in.tif -o gray.tif")
    assert_rounded(tifffile.imread("gray.tif"), image @ BT601, dtype)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_packed_samples_keep_their_values(bits, noise):
    image = noise(21, 13, dtype=np.uint16) >> (16 - bits)
    tifffile.imwrite("in.tif", image, bitspersample=bits, rowsperstrip=4)
    run("filter in.tif -k box:3 -o out.tif")
    assert_rounded(tifffile.imread("out.tif"), convolved(image, BOX), np.uint16)


def test_a_scan_and_a_palette(noise):
    (scan := Image.fromarray(noise(21, 13)).convert("1")).save("scan.tif", compression="group4")
    (indexed := Image.fromarray(noise(21, 13, 3)).quantize(99)).save("palette.tif")
    run("filter scan.tif palette.tif -k box:3 -o out")
    assert_rounded(pixels("out/scan.tif"), convolved(scan.convert("L"), BOX), np.uint8)
    assert_rounded(pixels("out/palette.tif"), convolved(indexed.convert("RGB"), BOX), np.uint8)


def smooth_colours():
    y, x = np.mgrid[:48, :64]
    return np.dstack([4 * x, 5 * y, 250 - 2 * x - 2 * y]).astype(np.uint8)


@pytest.mark.parametrize("blocks", [{"rowsperstrip": 16}, {"tile": (32, 32)}])
def test_subsampled_jpeg_is_not_compressed_with_loss_again(blocks):
    tifffile.imwrite("in.tif", smooth_colours(), compression="jpeg", subsampling=(2, 2), **blocks)
    run("filter in.tif -k box:3 -o out.tif")
    with tifffile.TiffFile("out.tif") as result:
        assert result.pages[0].compression == tifffile.COMPRESSION.ADOBE_DEFLATE
        assert_rounded(result.asarray(), convolved(tifffile.imread("in.tif"), BOX), np.uint8)


def test_uncompressed_ycbcr():
    Image.fromarray(colours := smooth_colours()).convert("YCbCr").save("in.tif")
    run("filter in.tif -k box:3 -o out.tif")
    with Image.open("out.tif") as result:
        assert result.mode == "RGB"
        assert np.abs(np.asarray(result) - convolved(colours, BOX)).max() <= 3


@pytest.mark.parametrize("dtype", ["f4", "u1"])
def test_miniswhite_keeps_its_stored_values(dtype, noise):
    tifffile.imwrite("in.tif", image := noise(9, 8, dtype=dtype), photometric="miniswhite")
    run("filter in.tif -k box:3 -o out.tif")
    with tifffile.TiffFile("out.tif") as result:
        assert result.pages[0].photometric == tifffile.PHOTOMETRIC.MINISWHITE
        assert_rounded(result.asarray(), convolved(image, BOX), dtype)
    run("filter in.tif -k 1 -o out.npy")
    assert np.array_equal(np.load("out.npy"), image if dtype == "f4" else 255 - image)


def test_lab_becomes_srgb_but_not_in_place():
    profiles = [ImageCms.createProfile(name) for name in ("sRGB", "LAB")]
    to_lab = ImageCms.buildTransform(*profiles, "RGB", "LAB")
    grays = np.arange(0, 256, 16, np.uint8).repeat(3).reshape(4, 4, 3)
    grays[0, 0] = 200, 60, 90
    ImageCms.applyTransform(Image.fromarray(grays), to_lab).save("in.tif")
    assert "lacks the Lab colours" in notes("filter", "in.tif", "-k", "1", "-o", "out.tif")
    assert np.abs(pixels("out.tif") - grays.astype(int)).max() <= 6
    assert "would lose the Lab colours" in run("filter in.tif -k 1 -o in.tif", 1)


def test_premultiplied_alpha_becomes_straight(rng):
    straight = rng.uniform(0.1, 1, (9, 8, 4))
    stored = np.dstack([straight[..., :3] * straight[..., 3:], straight[..., 3]])
    tifffile.imwrite("in.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    run("filter in.tif -k k.npy -o out.tif")
    with tifffile.TiffFile("out.tif") as result:
        assert result.pages[0].extrasamples == (tifffile.EXTRASAMPLE.UNASSALPHA,)
        assert_close(result.asarray(), convolved_with_alpha(straight, 1))


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("planes", ["contig", "separate"])
def test_a_very_tall_strip(compression, planes):
    image = (np.arange(3000 * 2000 * 3, dtype=np.uint32) % 251).astype("u1").reshape(3000, 2000, 3)
    stored = image if planes == "contig" else np.moveaxis(image, -1, 0)
    options = {"planarconfig": planes, "compression": compression, "rowsperstrip": 3000}
    tifffile.imwrite("in.tif", stored, photometric="rgb", **options)
    run("filter in.tif -k [0;0;1] --border wrap -o out.npy")
    assert np.array_equal(np.load("out.npy"), np.roll(image, 1, 0))


@pytest.mark.parametrize(("flag", "after"), [("--compress", 8), ("--no-compress", 1), ("", 5)])
def test_choosing_the_compression(flag, after, noise):
    tifffile.imwrite("in.tif", image := noise(9, 8, dtype="f4"), compression="lzw")
    run(f"filter in.tif -k 1 {flag} -o out.tif")
    with tifffile.TiffFile("out.tif") as result:
        assert result.pages[0].compression == after
        assert np.array_equal(result.asarray(), image)


@pytest.mark.parametrize("order", "<>")
def test_tags_are_kept(order, noise):
    tags = [
        (315, "s", 0, "Größe 大小".encode()),
        (285, "s", 0, "a page"),
        (33723, "B", 12, b"\x1c\x02\x05\x00\x07A title"),
        (700, "B", 4, b"<x/>"),
        (65000, "d", 2, (0.1, -1e300)),
        (65001, "h", 3, (-1, 2, 3)),
        (65002, "2I", 1, (1, 4)),
        (65003, "B", 3, b"\0\1\2"),
    ]
    options = {"resolution": (2.5, 4), "resolutionunit": "centimeter", "byteorder": order}
    tifffile.imwrite("in.tif", noise(9, 8), extratags=[*tags, (281, "H", 1, 255)], **options)
    assert notes("filter", "in.tif", "-k", "box:3", "-o", "out.tif") == ""
    with tifffile.TiffFile("in.tif") as before, tifffile.TiffFile("out.tif") as after:
        for code in [270, 296, 305, *(tag[0] for tag in tags)]:
            assert after.pages[0].tags[code].value == before.pages[0].tags[code].value
        assert after.pages[0].resolution == (2.5, 4)
        assert 281 not in after.pages[0].tags  # The largest value is another now.


def test_what_cannot_be_kept_is_named_and_not_lost_in_place(noise):
    tifffile.imwrite("in.tif", noise(9, 8), extratags=[(37724, "B", 6, b"layers")])
    before = Path("in.tif").read_bytes()
    assert "lacks Photoshop's layers" in notes("filter", "in.tif", "-k", "1", "-o", "out.tif")
    assert "would lose Photoshop's layers" in run("filter in.tif -k 1 -o in.tif", 1)
    assert Path("in.tif").read_bytes() == before


def test_complex_samples_are_refused():
    tifffile.imwrite("in.tif", np.ones((5, 5), "c8"))
    assert "complex samples are not supported" in run("filter in.tif -k 1 -o out.tif", 1)
