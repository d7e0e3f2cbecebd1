"""Names, pipes, and what becomes of the file that is replaced."""

import io
import itertools
import os
import pty
import resource
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import tifffile
from images import assert_rounded, convolved, notes, pixels
from PIL import Image
from test_command import COMMAND, run

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("filter rgba.png -k 1 -o out.jpg", 1, "JPEG cannot hold this image's alpha"),
        ("filter float.tif -k 1 -o out.png", 1, "PNG cannot hold floating-point"),
        ("filter float.tif -k 1 --hdu 1 -o out.tif", 1, "--hdu is for FITS files"),
        ("filter float.tif -k 1 --type float -o out.tif", 2, "expected uint8, int8, uint16"),
        ("filter float.tif -k 1 --nodata none -o out.tif", 2, "--nodata"),
        (
            "filter rgba.png -k 1 -o results",
            2,
            "extension, such as results.tif, or end it in a slash",
        ),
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
    line = [COMMAND, "filter", "in.tif", "-k", "disk:9", "--compress", "-o", "out.tif"]
    with subprocess.Popen(line, stderr=theirs, preexec_fn=reset_ctrl_c) as child:
        os.close(theirs)
        shown = os.read(ours, 100).decode()
        child.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            child.wait(10)
        child.kill()
    os.close(ours)
    assert shown.startswith("\r[")
    assert "s left  in.tif" in shown
    assert child.returncode == -signal.SIGINT
    assert sorted(os.listdir()) == ["in.tif", "k.npy"]


def reset_ctrl_c():
    """A shell makes its background jobs ignore it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def peak_bytes(line):
    """By polling: a child's own figure starts from this process's."""
    peak = 0
    with subprocess.Popen([COMMAND, *line.split()]) as child:
        while child.poll() is None:
            with suppress(IndexError):
                status = Path(f"/proc/{child.pid}/status").read_text()
                peak = int(status.split("VmHWM:")[1].split()[0]) * 1024
            with suppress(subprocess.TimeoutExpired):
                child.wait(0.01)
    assert child.returncode == 0
    return peak


@pytest.mark.memory
@pytest.mark.parametrize(
    ("shape", "rows", "names"),
    [
        ((60_000, 2_500), 16, ["out.jpg"]),
        ((60_000, 2_500), 60_000, ["out.tif"]),
        ((60_000, 2_500), 16, ["out.fits.gz", "again.fits"]),
        ((15_000, 100, 100), 100, ["out.tif"]),
    ],
    ids=["tall", "one strip", "fits", "pages"],
)
def test_memory_does_not_grow_with_the_height_or_the_pages(shape, rows, names):
    tifffile.imwrite("in.tif", shape=shape, dtype=np.uint8, rowsperstrip=rows)
    for before, after in itertools.pairwise(["in.tif", *names]):
        line = f"filter {before} -k gaussian:2 --type input --threads 2 -o {after}"
        assert 0 < peak_bytes(line) < np.prod(shape) / 2


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
def test_a_replaced_file_keeps_its_owner(noise):
    Image.fromarray(noise(9, 8)).save("in.png")
    os.chown("in.png", 1234, 5678)
    os.chmod("in.png", 0o640)
    before = os.stat("in.png")
    run("filter in.png -k box:3 -o in.png")
    after = os.stat("in.png")
    assert after.st_ino != before.st_ino
    assert (after.st_uid, after.st_gid, after.st_mode) == (1234, 5678, before.st_mode)


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_standard_input_may_be_a_socket(name, noise):
    Image.fromarray(image := noise(9, 8)).save("in.png")
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(Path("in.png").read_bytes())
        ours.shutdown(socket.SHUT_WR)
        run(f"filter {name} -k k.npy -o out.png", stdin=theirs)
    assert_rounded(pixels("out.png"), convolved(image), np.uint8)
