"""PNG and JPEG files, which Pillow writes and reads."""

import io
import itertools
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tifffile
from images import (
    BT601,
    assert_rounded,
    convolved,
    convolved_with_alpha,
    notes,
    pixels,
)
from PIL import ExifTags, Image, ImageCms, ImageOps, IptcImagePlugin, PngImagePlugin
from PIL.TiffImagePlugin import IFDRational
from test_command import run

pytestmark = pytest.mark.usefixtures("folder")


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
            truth = convolved_with_alpha(np.asarray(plain), 255, border="wrap")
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


def test_sample():
    run("sample -o sample.png")
    picture = pixels("sample.png")
    assert picture.shape == (640, 960, 3)
    assert picture.std() > 50


def chunks_of(path):
    """As Pillow finds them, with their checksums checked."""
    with open(path, "rb") as file:
        file.seek(8)
        stream, found = PngImagePlugin.ChunkStream(file), []
        while not found or found[-1][0] != b"IEND":
            name, _, length = stream.read()
            found.append((name, file.read(length)))
            stream.crc(*found[-1])
    return found


@pytest.mark.parametrize("output", ["out.png", "in.png"])
def test_a_png_keeps_its_colour_description_and_its_words(output, noise):
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", struct.pack(">I", 45455))
    info.add(b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000))
    info.add(b"sRGB", b"\1")
    info.add(b"cICP", bytes([1, 13, 0, 1]))
    info.add_text("Title", "Größe")
    info.add_text("Comment", "Größe " * 99, zip=True)
    info.add_itxt("Author", "大小", "zh", "作者")
    Image.fromarray(noise(9, 8, 3)).save("in.png", pnginfo=info, dpi=(300, 150))
    before = {chunk for chunk in chunks_of("in.png") if chunk[0] != b"IDAT"}
    assert len(before) == 10
    assert notes("filter", "in.png", "-k", "box:3", "-o", output) == ""
    assert {chunk for chunk in chunks_of(output) if chunk[0] != b"IDAT"} == before
    with Image.open(output) as after:
        assert after.text["Title"] == "Größe"


def test_an_animated_png_is_never_cut_silently(noise):
    first, second = (Image.fromarray(noise(9, 8)) for _ in range(2))
    first.save("in.png", append_images=[second], save_all=True)
    assert "animated PNG" in run("gray in.png -o out.png", 1)
    assert "would lose the other pages" in run("gray in.png --page 1 -o in.png", 1)


GPS = {1: "N", 2: (48.0, 8.0, 30.5), 3: "E", 4: (11.0, 34.0, 12.25), 6: 520.0}
SETTINGS = {
    33434: IFDRational(1, 250),
    33437: IFDRational(28, 10),
    34855: 400,
    36867: "2020:01:02 03:04:05",
    36864: b"0232",
}
CAPTION = "Größe".encode()


def write_photograph(path, image):
    exif = Image.Exif()
    exif.update({271: "Maker", 272: "Model", 274: 1})
    exif.get_ifd(ExifTags.IFD.Exif).update(SETTINGS)
    exif.get_ifd(ExifTags.IFD.GPSInfo).update(GPS)
    iptc = b"\x1c\x02\x78" + len(CAPTION).to_bytes(2, "big") + CAPTION
    resources = b"Photoshop 3.0\0" + b"8BIM\4\4\0\0"
    resources += len(iptc).to_bytes(4, "big") + iptc
    segment = b"\xff\xed" + (len(resources) + 2).to_bytes(2, "big") + resources
    Image.fromarray(image).save(path, exif=exif, comment="大小", extra=segment)


def assert_from_the_camera(image):
    exif = image.getexif()
    assert (exif[271], exif[272]) == ("Maker", "Model")
    assert exif.get_ifd(ExifTags.IFD.GPSInfo) == GPS
    settings = exif.get_ifd(ExifTags.IFD.Exif)
    for tag, value in SETTINGS.items():
        if isinstance(value, IFDRational):
            # libtiff holds a fraction as a float32.
            assert float(settings[tag]) == pytest.approx(float(value), 1e-7)
        else:
            assert settings[tag] == value


@pytest.mark.parametrize("command", ["filter -k box:3", "gray"])
def test_a_jpeg_keeps_its_comment_caption_and_place(command, noise):
    write_photograph("in.jpg", noise(32, 32, 3))
    with Image.open("in.jpg") as before:
        exif = before.info["exif"]
    run(f"{command} in.jpg -o in.jpg")
    with Image.open("in.jpg") as after:
        assert after.info["exif"] == exif  # A camera's own notes hold offsets into it.
        assert after.info["comment"].decode() == "大小"
        assert IptcImagePlugin.getiptcinfo(after) == {(2, 120): CAPTION}
        assert_from_the_camera(after)


def test_exif_goes_from_format_to_format(noise):
    write_photograph("0.jpg", noise(32, 32, 3))
    for before, after in itertools.pairwise(["0.jpg", "1.png", "2.tif", "3.tif", "4.jpg"]):
        run(f"filter {before} -k box:3 -o {after}")
        with Image.open(after) as result:
            assert_from_the_camera(result)


def test_400_runs_over_a_photograph_give_one_result(noise):
    write_photograph("in.jpg", noise(120, 160, 3))
    with ThreadPoolExecutor(3) as pool:
        results = pool.map(run, ["filter in.jpg -k box:3 --threads 4 -o -"] * 400)
    (result,) = set(results)
    assert pixels(io.BytesIO(result.encode("latin-1"))).shape == (120, 160, 3)
