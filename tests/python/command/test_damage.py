"""Files that are damaged, or claim more than they hold."""

import gzip
import io
import os
import resource
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from images import pixels
from PIL import Image
from test_command import run

pytestmark = pytest.mark.usefixtures("folder")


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


def tiff_bytes(tags, link=0):
    """Sixteen pixels and one directory, which starts at byte 24."""
    usual = {256: 4, 257: 4, 258: 8, 259: 1, 262: 1, 273: 8, 279: 16}
    entries = [(tag, value) for tag, value in sorted((usual | tags).items()) if value is not None]
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in entries)
    return b"II*\0" + struct.pack("<I16xH", 24, len(entries)) + directory + struct.pack("<I", link)


def fits_bytes(data, claims):
    data.writeto(file := io.BytesIO())
    content = file.getvalue()
    for keyword, value in claims.items():
        at = content.rindex(f"{keyword:8}=".encode())
        content = content[: at + 10] + f"{value:>20}".encode() + content[at + 30 :]
    return content


def picture_bytes(kind, side):
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), kind, progressive=True)
    content = bytearray(file.getvalue())
    if kind == "PNG":
        struct.pack_into(">II", content, 16, side, side)
        struct.pack_into(">I", content, 29, zlib.crc32(content[12:29]))
    else:
        struct.pack_into(">HH", content, content.index(b"\xff\xc2") + 5, side, side)
    return content


def imagej_bytes(frames):
    description = f"ImageJ=1.53\nimages={frames}\n"
    stack = np.ones((2, 9, 8), "u1")
    tifffile.imwrite(file := io.BytesIO(), stack[0], description=description, metadata=None)
    return file.getvalue() + stack[1].tobytes()


MILLION = 1_000_000
TILES = {273: None, 279: None, 324: 8, 325: 16, 259: 8}
PLAIN = fits.PrimaryHDU(np.ones((2, 4, 4), "i2"))
PACKED = fits.CompImageHDU(np.ones((4, 4), "i2"))
CLAIMS = {
    "a loop": tiff_bytes({}, link=24),
    "a link past the end": tiff_bytes({}, link=MILLION),
    "pixels past the end": tiff_bytes({273: MILLION}),
    "a terabyte": tiff_bytes({256: MILLION, 257: MILLION}),
    "a terabyte, deflated": tiff_bytes({256: MILLION, 257: MILLION, 259: 8}),
    "a million strips": tiff_bytes({256: MILLION, 257: MILLION, 259: 8, 278: 1}),
    "billions of strips": tiff_bytes({257: 2**31 - 1, 259: 8, 278: 1}),
    "billions of tiles": tiff_bytes(TILES | {256: MILLION, 257: MILLION, 322: 16, 323: 16}),
    "a huge tile": tiff_bytes(TILES | {322: 1 << 20, 323: 1 << 20}),
    "a huge row": tiff_bytes({256: 2**32 - 1, 257: 1, 277: 65535, 259: 8}),
    "a billion frames": imagej_bytes(10**9),
    "a FITS of terabytes": fits_bytes(PLAIN, {"NAXIS1": MILLION, "NAXIS2": MILLION}),
    "a FITS that overflows": fits_bytes(PLAIN, {f"NAXIS{n}": 2**32 for n in (1, 2, 3)}),
    "a negative FITS axis": fits_bytes(PLAIN, {"NAXIS2": -4}),
    "a FITS without an end": fits_bytes(PLAIN, {}).replace(b"END ", b"    "),
    "packed terabytes": fits_bytes(PACKED, {"ZNAXIS1": MILLION, "ZNAXIS2": MILLION}),
    "a packed tile": fits_bytes(PACKED, {"ZNAXIS1": 2**30, "ZTILE1": 2**30}),
    "a packed tile of nothing": fits_bytes(PACKED, {"ZTILE1": 0, "ZTILE2": 0}),
    "Rice blocks of nothing": fits_bytes(PACKED, {"ZVAL1": 0}),
    "a tile that outgrows its header": fits_bytes(
        fits.CompImageHDU(np.ones((16, 16), "i2"), compression_type="HCOMPRESS_1"), {}
    ).replace(b"\xdd\x99\0\0", b"\xdd\x99\0\1"),
    "a cut gzip": gzip.compress(fits_bytes(PLAIN, {}))[:-9],
    "a PNG of terabytes": picture_bytes("PNG", MILLION),
    "a JPEG of gigabytes": picture_bytes("JPEG", 65_000),
}


def limit_memory_and_time():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


@pytest.mark.memory
@pytest.mark.parametrize("claim", CLAIMS)
def test_false_claims_are_refused_within_a_second_and_a_gigabyte(claim):
    Path("in").write_bytes(CLAIMS[claim])
    message = run("filter in -k box:3 -o out.tif", 1, preexec_fn=limit_memory_and_time)
    assert message.startswith("faltung: in: ")
    assert any(word in message for word in ("damaged", "truncated", "too large")), message
    assert sorted(os.listdir()) == ["in", "k.npy"]


def test_the_files_that_claims_are_made_from_are_sound():
    sound = [tiff_bytes({}), imagej_bytes(2), fits_bytes(PLAIN, {}), fits_bytes(PACKED, {})]
    for content in [*sound, picture_bytes("PNG", 8), picture_bytes("JPEG", 8)]:
        Path("in").write_bytes(content)
        run("filter in -k box:3 -o out.tif")


def test_a_file_that_is_cut_anywhere_is_refused_or_whole(noise):
    """What follows a file's last pixel may be only padding."""
    stack = noise(3, 20, 16, dtype=np.uint16)
    tifffile.imwrite("a.tif", stack, photometric="minisblack", compression="lzw")
    tifffile.imwrite("b.tif", stack, imagej=True, truncate=True)
    tifffile.imwrite("c.tif", stack, photometric="minisblack", ome=True, tile=(16, 16))
    fits.HDUList([fits.PrimaryHDU(stack), fits.ImageHDU(stack)]).writeto("d.fits")
    fits.CompImageHDU(stack).writeto("e.fits")
    os.mkdir("in")
    for name in ["a.tif", "b.tif", "c.tif", "d.fits", "e.fits"]:
        whole = Path(name).read_bytes()
        for size in range(1, len(whole), 37):
            Path(f"in/{size}-{name}").write_bytes(whole[:size])
    names = " ".join(f"in/{name}" for name in os.listdir("in"))
    run(f"filter {names} -k 1 --type input -o out", 1)
    for name in os.listdir("out"):
        read = tifffile.imread if name.endswith("tif") else fits.getdata
        assert np.array_equal(read(f"out/{name}"), stack), name
