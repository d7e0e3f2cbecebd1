"""`faltung filter` and `faltung gray` on images that other programs write and read."""

import io
import os
import pty
import resource
import signal
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from reference import assert_close, direct_sum
from test_command import COMMAND, run

BORDERS = ["zeros", "edge", "symmetric", "reflect", "wrap"]
LOPSIDED = np.array([[1, 2, 0, 0], [0, 3, 0, 1], [0, 0, 4, 0]]) / 11
BT601 = [0.299, 0.587, 0.114]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("k.npy", LOPSIDED)


@pytest.fixture
def noise(rng):
    def draw(*shape, dtype=np.uint8):
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)

    return draw


def convolved(image, kernel=LOPSIDED, border="reflect"):
    planes = np.moveaxis(np.atleast_3d(image), -1, 0)[:, None]
    padding = [((size - 1) // 2, size // 2) for size in kernel.shape]
    sums = direct_sum(planes, kernel[None, None, ::-1, ::-1], padding=padding, border=border)
    return np.moveaxis(sums[:, 0], 0, -1).reshape(np.shape(image))


def assert_rounded(got, truth, dtype):
    """To the nearest integer in range, give or take the rounding of the sum itself."""
    assert (got.dtype.name, got.shape) == (np.dtype(dtype).name, truth.shape)
    limits = np.iinfo(dtype)
    slack = limits.max * (1e-6 if limits.bits <= 16 else 1e-14)
    assert np.abs(got - truth.clip(limits.min, limits.max)).max() <= 0.5 + slack


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def notes(*arguments, status=0):
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stderr
    return done.stderr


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


def test_tiffs_keep_their_type_and_saturate(noise, normal):
    images = {t: noise(300, 20, 3, dtype=t) for t in ["u1", "i1", "u2", "i2", "u4", "i4"]}
    images["f4"] = normal(300, 20, 3)
    for name, image in images.items():
        tifffile.imwrite(f"{name}.tif", image, photometric="rgb")
    np.save("k.npy", kernel := np.array([[0, -1, 0], [-0.3, 3.1, -0.8]]))
    names = " ".join(f"{name}.tif" for name in images)
    run(f"filter {names} -k k.npy -o sharp --compress")
    run(f"gray {names} -o gray")
    for name, image in images.items():
        for truth, to in [(convolved(image, kernel), "sharp"), (image @ BT601, "gray")]:
            # tifffile needs another package for the floating-point predictor.
            if name[0] == "f" and to == "sharp":
                run(f"filter sharp/{name}.tif -k 1 -o sharp/{name}.tif")
            got = tifffile.imread(f"{to}/{name}.tif")
            assert got.dtype == name
            assert_close(got, truth) if name[0] == "f" else assert_rounded(got, truth, name)


def test_ways_to_store_a_tiff(noise):
    image = noise(300, 70, 3, dtype=np.uint16)
    ways = {
        "tiled": {"tile": (32, 32)},
        "deflated": {"compression": "zlib", "rowsperstrip": 7},
        "big": {"bigtiff": True, "byteorder": ">"},
    }
    for name, options in ways.items():
        tifffile.imwrite(f"{name}.tif", image, photometric="rgb", **options)
    planes = np.moveaxis(image, -1, 0)
    tifffile.imwrite("planar.tif", planes, photometric="rgb", planarconfig="separate")
    run("filter tiled.tif deflated.tif big.tif planar.tif -k k.npy --border wrap -o out")
    truth = convolved(image, border="wrap")
    for name in [*ways, "planar"]:
        assert_rounded(tifffile.imread(f"out/{name}.tif"), truth, np.uint16)


@pytest.mark.parametrize("layout", [{}, {"bigtiff": True, "byteorder": ">"}])
def test_what_libvips_would_lose_in_silence(layout):
    with tifffile.TiffWriter("in.tif", **layout) as file:
        file.write(np.ones((5, 5), "f"), extratags=[(34735, "H", 4, (1, 1, 0, 0))])
        file.write(np.ones((5, 5, 4), "f"), photometric="rgb", extrasamples=["assocalpha"])
    line = ["filter", "in.tif", "-k", "1", "-o", "out.tif", "--page"]
    assert "lacks the input's GeoTIFF tags" in notes(*line, "1")
    assert "premultiplied alpha needs" in notes(*line, "2", status=1)


def test_channels_that_are_not_colours(noise):
    image = noise(9, 8, 5)
    tifffile.imwrite("in.tif", image, photometric="minisblack", planarconfig="contig")
    run("filter in.tif -k k.npy -o out.tif")
    assert_rounded(tifffile.imread("out.tif"), convolved(image), np.uint8)
    assert "5 channels are not red, green and blue" in run("gray in.tif -o out.tif", 1)


def test_png_modes_and_alpha(noise):
    rgba = Image.fromarray(noise(300, 21, 4))
    clear = rgba.convert("RGB").quantize(16)
    clear.info["transparency"] = 3
    sources = {mode: (rgba.convert(mode), mode) for mode in ["L", "LA", "RGB", "RGBA"]}
    sources |= {"bits": (rgba.convert("1"), "L"), "clear": (clear, "RGBA")}
    sources |= {"palette": (rgba.convert("RGB").quantize(200), "RGB")}
    for name, (image, _) in sources.items():
        image.save(f"{name}.png")
    names = " ".join(f"{name}.png" for name in sources)
    run(f"filter {names} -k k.npy --border wrap -o blurred")
    run(f"gray {names} --weights pillow -o gray")
    for name, (image, mode) in sources.items():
        plain = image.convert(mode)
        truth = convolved(np.asarray(plain), border="wrap")
        if mode.endswith("A"):
            truth[..., -1] = plain.getchannel("A")
        assert_rounded(pixels(f"blurred/{name}.png"), truth, np.uint8)
        gray = plain.convert("LA" if mode.endswith("A") else "L")
        assert np.array_equal(pixels(f"gray/{name}.png"), gray)


def test_a_16_bit_png_stays_so(noise):
    Image.fromarray(gray := noise(20, 30, dtype=np.uint16)).save("gray.png")
    run("filter gray.png -k k.npy -o out.png")
    assert_rounded(pixels("out.png"), convolved(gray), np.uint16)

    # Pillow would narrow colour to 8 bits.
    tifffile.imwrite("rgba.tif", rgba := noise(20, 30, 4, dtype=np.uint16), photometric="rgb")
    run("filter rgba.tif -k 1 -o rgba.png")
    assert Path("rgba.png").read_bytes()[24:26] == bytes([16, 6])
    run("gray rgba.png -o out.npy")
    assert_rounded(np.load("out.npy"), np.dstack([rgba[..., :3] @ BT601, rgba[..., 3]]), np.uint16)


def test_16_bits_are_scaled_for_a_jpeg():
    Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)).save("in.png")
    assert "8 bits a sample" in notes("filter", "in.png", "-k", "box:3", "-o", "out.jpg")
    assert (pixels("out.jpg") == 100).all()


@pytest.mark.parametrize("extension", ["jpg", "png", "tif"])
def test_exif_rotation(extension, noise):
    stored = Image.fromarray(noise(300, 24, 3))
    names = [f"{orientation}.{extension}" for orientation in range(1, 9)]
    for orientation, name in enumerate(names, 1):
        exif = Image.Exif()
        exif[0x0112] = orientation
        xmp = f'<x tiff:Orientation="{orientation}"/>'.encode()
        stored.save(name, exif=exif, xmp=xmp, subsampling=0)
    run(f"filter {' '.join(names)} -k k.npy --format npy -o arrays")
    run(f"gray {' '.join(names)} -o gray")
    for name in names:
        with Image.open(name) as image:
            upright = np.asarray(ImageOps.exif_transpose(image))
        assert_rounded(np.load(f"arrays/{name[0]}.npy"), convolved(upright), np.uint8)
        with Image.open(f"gray/{name}") as gray:
            assert gray.getexif().get(0x0112, 1) == 1
            assert extension != "jpg" or gray.info["xmp"] == b'<x tiff:Orientation="1"/>'
            assert np.abs(np.asarray(gray) - upright @ BT601).mean() < 2


def test_cmyk():
    inks = np.uint8([[0, 0, 0, 0], [0, 255, 255, 0], [255, 255, 255, 255]])
    stripes = inks.repeat(16, 0)[None].repeat(16, 0)
    image = Image.frombytes("CMYK", (48, 16), stripes.tobytes())
    image.save("in.jpg", quality=100)
    image.save("in.tif")
    run("filter in.jpg in.tif -k k.npy -o kept")
    assert_rounded(pixels("kept/in.tif"), convolved(stripes), np.uint8)
    assert np.abs(pixels("kept/in.jpg")[8, 8::16] - inks.astype(int)).max() <= 2
    run("filter in.jpg -k box:3 -o rgb.png")
    white, red, black = pixels("rgb.png")[8, 8::16]
    assert white.min() > 245
    assert red[0] > 200 > 70 > red[1:].max()
    assert black.max() < 40
    run("gray in.tif -o gray.png")
    assert pixels("gray.png")[8, 8::16] == pytest.approx([white, red, black] @ np.r_[BT601], abs=3)


def test_metadata_is_kept(noise):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[0x013B] = "An Artist"
    text = PngImagePlugin.PngInfo()
    text.add_text("Title", "A Title")
    image = Image.fromarray(noise(8, 8, 3))
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"/>'
    image.save("in.jpg", icc_profile=profile, dpi=(300, 300), exif=exif, xmp=xmp)
    image.save("in.png", icc_profile=profile, dpi=(300, 300), exif=exif, pnginfo=text)
    image.save("in.tif", icc_profile=profile, dpi=(300, 300), description="Words")
    run("filter in.jpg in.png in.tif -k box:3 -o out")
    run("gray in.jpg in.png in.tif -o gray")
    for folder in ["out", "gray"]:
        with (
            Image.open(f"{folder}/in.jpg") as jpeg,
            Image.open(f"{folder}/in.png") as png,
            Image.open(f"{folder}/in.tif") as tiff,
        ):
            for result in [jpeg, png, tiff]:
                assert result.info.get("icc_profile") == (profile if folder == "out" else None)
                assert [float(dpi) for dpi in result.info["dpi"]] == pytest.approx([300] * 2, 1e-3)
            assert jpeg.getexif()[0x013B] == png.getexif()[0x013B] == "An Artist"
            assert jpeg.info["xmp"] == xmp
            assert png.text["Title"] == "A Title"
            assert tiff.tag_v2[270] == "Words"


def test_no_thumbnail_shows_what_was_blurred(noise):
    Image.fromarray(noise(8, 8, 3)).save(thumbnail := io.BytesIO(), "JPEG")
    secret = thumbnail.getvalue()
    # An empty directory of tags, then one with the thumbnail's offset and length.
    tags = struct.pack(
        "<IHIH" + "HHII" * 2 + "I", 8, 0, 14, 2, 513, 4, 1, 44, 514, 4, 1, len(secret), 0
    )
    Image.fromarray(noise(32, 32, 3)).save("in.jpg", exif=b"Exif\0\0II*\0" + tags + secret)
    run("filter in.jpg -k box:9 -o out.jpg")
    assert secret in Path("in.jpg").read_bytes()
    assert secret not in Path("out.jpg").read_bytes()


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


def test_fits_is_filtered_in_the_files_row_order(noise, normal):
    images = {t: noise(300, 7, dtype=t) for t in ["u1", "i2", "u2", "i4", "u4"]}
    images |= {t: normal(300, 7).astype(t) for t in ["f4", "f8"]}
    for name, image in images.items():
        fits.writeto(f"{name}.fits", image)
    run(f"filter {' '.join(f'{name}.fits' for name in images)} -k k.npy -o out")
    for name, image in images.items():
        got, truth = fits.getdata(f"out/{name}.fits", memmap=False), convolved(image)
        assert got.dtype.str[1:] == name
        assert_close(got.astype(name), truth) if name[0] == "f" else assert_rounded(
            got, truth, name
        )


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


def test_scaled_fits_with_blanks(noise):
    stored = noise(9, 8, dtype=np.int16) // 2
    stored[4, 4] = -32768
    part = fits.PrimaryHDU(stored)
    part.header.update(BSCALE=0.1, BZERO=7.3, BLANK=-32768)
    part.writeto("in.fits")
    run("filter in.fits -k k.npy -o out.fits")
    truth = convolved(np.where(stored == -32768, np.nan, stored))
    with fits.open("out.fits", do_not_scale_image_data=True) as result:
        assert (result[0].header["BSCALE"], result[0].header["BZERO"]) == (0.1, 7.3)
        assert_rounded(result[0].data, np.nan_to_num(truth, nan=-32768), np.int16)


def test_fits_to_and_from_another_format(noise):
    tifffile.imwrite("in.tif", image := noise(9, 8, 3, dtype=np.uint16), photometric="rgb")
    run("filter in.tif -k 1 -o out.fits")
    assert np.array_equal(fits.getdata("out.fits"), np.moveaxis(image, -1, 0))
    fits.writeto("in.fits", doubles := image[..., 0] / 3)
    run("filter in.fits -k 1 -o out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), doubles)


def test_damaged_files_leave_no_output(noise):
    image = noise(600, 100, 3)
    Image.fromarray(image).save("a.png")
    Image.fromarray(image).save("a.jpg")
    Image.fromarray(image).save("b.jpg", progressive=True)
    tifffile.imwrite("a.tif", image, compression="zlib", rowsperstrip=16)
    tifffile.imwrite("b.tif", image, compression="zlib", tile=(32, 32))
    tifffile.imwrite("c.tif", image)
    fits.writeto("a.fits", image[..., 0])
    damaged = {"empty.png": b"", "text.png": b"Not found"}
    for name in ["a.png", "a.jpg", "b.jpg", "a.tif", "b.tif", "c.tif", "a.fits"]:
        whole = Path(name).read_bytes()
        middle = len(whole) * 2 // 3
        damaged |= {f"cut-{name}": whole[:middle], f"head-{name}": whole[:30]}
        if name not in ["c.tif", "a.fits"]:
            damaged[f"hole-{name}"] = whole[:middle] + b"\xff\xd9" * 99 + whole[middle + 198 :]
    for name, content in damaged.items():
        Path(name).write_bytes(content)
    for command in ["filter -k box:3", "gray"]:
        *lines, last = run(f"{command} {' '.join(damaged)} a.png -o out", 1).splitlines()
        assert [line.split(": ")[1] for line in lines] == list(damaged)
        assert all("damaged" in line or "truncated" in line for line in lines[2:])
        assert last == f"faltung: {len(damaged)} of {len(damaged) + 1} inputs failed"
        assert os.listdir("out") == ["a.png"]
    run("filter cut-a.jpg -k 1 --lenient -o saved.png")
    assert np.array_equal(pixels("saved.png")[:300], pixels("a.jpg")[:300])


def test_several_pages_are_never_cut_silently(noise):
    tifffile.imwrite("in.tif", pages := noise(2, 9, 8), photometric="minisblack")
    assert "has 2 pages; choose one with --page" in run("filter in.tif -k 1 -o out.tif", 1)
    assert "at most 2" in run("filter in.tif -k 1 --page 3 -o out.tif", 1)
    run("filter in.tif -k 1 --page 2 -o out.tif")
    assert np.array_equal(tifffile.imread("out.tif"), pages[1])
    Image.fromarray(pages[0]).save(
        "in.png", append_images=[Image.fromarray(pages[1])], save_all=True
    )
    assert "animated PNG" in run("gray in.png -o out.png", 1)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("filter rgba.png -k 1 -o out.jpg", 1, "JPEG cannot hold this image's alpha"),
        ("filter float.tif -k 1 -o out.png", 1, "PNG cannot hold floating-point"),
        ("filter packed.fits -k 1 -o out.fits", 1, "unpack it with funpack"),
        ("filter k.npy -k 1 -o out.npy", 1, "`faltung conv`"),
        ("gray k.npy -o out.png", 1, "not a PNG image"),
        ("filter rgba.png -k 1 -o out.webp", 2, "cannot tell the format"),
        ("filter rgba.png float.tif -k 1 -o out.png", 2, "-o must name a folder"),
        ("filter rgba.png sub/rgba.png -k 1 -o out", 2, "would both be written to out/rgba.png"),
        ("gray float.tif float.png --format tiff -o out", 2, "would both be written"),
        ("gray rgba.png float.tif -o .", 2, "which would be replaced"),
    ],
)
def test_refusals(line, status, message, noise):
    Image.fromarray(noise(4, 4, 4)).save("rgba.png")
    tifffile.imwrite("float.tif", np.ones((5, 5), "f"))
    fits.CompImageHDU(np.ones((5, 5), "i2")).writeto("packed.fits")
    before = sorted(os.listdir())
    assert message in run(line, status)
    assert sorted(os.listdir()) == before


def test_names_stay_text(noise):
    image = noise(9, 8)
    names = ["a.png[shrink=2]", "two words [1].png", "-dash.png", "%s ü.png", "png.jpg.tif"]
    for name in names:
        Image.fromarray(image).save(name, "PNG")
    assert notes("filter", "-k", "k.npy", "-o", "out[Q=1]", "--", *names) == ""
    assert sorted(os.listdir("out[Q=1]")) == sorted(names)
    for name in names:
        assert_rounded(pixels(f"out[Q=1]/{name}"), convolved(image), np.uint8)


def test_output_may_replace_the_input(noise):
    tifffile.imwrite("in.tif", image := noise(600, 8))
    run("filter in.tif -k k.npy --border wrap -o in.tif")
    assert_rounded(tifffile.imread("in.tif"), convolved(image, border="wrap"), np.uint8)


def test_pipes(noise):
    Image.fromarray(image := noise(9, 8)).save("in.png")
    text = run("filter - -k k.npy --format tiff -o -", input=Path("in.png").read_bytes())
    assert_rounded(tifffile.imread(io.BytesIO(text.encode("latin-1"))), convolved(image), np.uint8)


@pytest.mark.parametrize("name", ["out.png", "out.jpg", "out.tif", "out.fits"])
def test_a_failed_write_keeps_the_old_file(name, noise):
    Image.fromarray(noise(600, 200)).save("in.png")
    Path(name).write_text("old")
    limit = resource.RLIMIT_FSIZE, (3000, 3000)
    message = run(f"filter in.png -k 1 -o {name}", 1, preexec_fn=lambda: resource.setrlimit(*limit))
    assert "cannot write: File too large" in message
    assert Path(name).read_text() == "old"
    assert sorted(os.listdir()) == ["in.png", "k.npy", name]


def write_blank_tiff(path, rows, columns):
    """Without taking time or disk space."""
    tifffile.imwrite(path, shape=(rows, columns), dtype=np.uint8, rowsperstrip=16)


def test_progress_bar_and_ctrl_c():
    write_blank_tiff("in.tif", 200_000, 10_000)
    ours, theirs = pty.openpty()
    line = [COMMAND, "filter", "in.tif", "-k", "disk:9", "-o", "out.png"]
    with subprocess.Popen(line, stderr=theirs, preexec_fn=reset_ctrl_c) as child:
        os.close(theirs)
        shown = os.read(ours, 100).decode()
        child.send_signal(signal.SIGINT)
    os.close(ours)
    assert shown.startswith("\r[")
    assert "s left  in.tif" in shown
    assert child.returncode == -signal.SIGINT
    assert sorted(os.listdir()) == ["in.tif", "k.npy"]


def reset_ctrl_c():
    """A shell makes its background jobs ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_memory_does_not_grow_with_the_height():
    write_blank_tiff("in.tif", 60_000, 2_500)
    peak = 0
    line = "filter in.tif -k gaussian:2 --threads 2 -o out.jpg"
    with subprocess.Popen([COMMAND, *line.split()]) as child:
        while child.poll() is None:
            with suppress(IndexError):
                status = Path(f"/proc/{child.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.01)
    assert child.returncode == 0
    assert 0 < peak < 60_000 * 2_500 / 2


def test_sample():
    run("sample -o sample.png")
    picture = pixels("sample.png")
    assert picture.shape == (640, 960, 3)
    assert picture.std() > 50
