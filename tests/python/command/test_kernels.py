"""The ways to give `faltung filter` a kernel."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from PIL import Image
from reference import assert_close
from test_command import COMMAND

TAPS = np.array([[0.0625, -0.5, 2], [1.25, 0, -3]])
PLAIN = "0.0625 -0.5 2\n1.25 0 -3\n"
SIDE = 31


@pytest.fixture(scope="module")
def impulse(tmp_path_factory):
    path = tmp_path_factory.mktemp("kernels") / "impulse.fits"
    fits.writeto(path, np.pad([[1.0]], SIDE // 2))
    return path


@pytest.fixture
def attempt(impulse, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(kernel, *flags):
        line = [COMMAND, "filter", impulse, "--kernel", kernel, "--format", "npy", "-o", "-"]
        return subprocess.run([*line, *flags], capture_output=True, timeout=60)

    return call


@pytest.fixture
def check(attempt):
    """A convolution turns an impulse into the kernel."""

    def call(kernel, taps, *flags):
        done = attempt(kernel, *flags)
        assert done.returncode == 0, done.stderr
        before = [SIDE // 2 - size // 2 for size in np.shape(taps)]
        padding = [(gap, SIDE - gap - n) for gap, n in zip(before, np.shape(taps), strict=True)]
        assert_close(np.load(io.BytesIO(done.stdout)), np.pad(np.float64(taps), padding))

    return call


def savetxt(**options):
    text = io.StringIO()
    np.savetxt(text, TAPS, **options)
    return text.getvalue()


SAVED = {
    "tabs and CRLF": PLAIN.replace(" ", "\t").replace("\n", "\r\n"),
    "commas and CR": PLAIN.replace(" ", ",").replace("\n", "\r"),
    "semicolons": PLAIN.replace(" ", ";"),
    "decimal commas and spaces": PLAIN.replace(".", ","),
    "German spreadsheet": "sep=;\r\n6,25E-02;-0,5;2;\r\n1,25;0;-3;\r\n;;;\r\n",
    "quoted cells": '"A","B","C"\n"0,0625","-0,5",2\n"1,25",0,-3\n',
    "UTF-8 mark": PLAIN.encode("utf-8-sig"),
    "UTF-16": ("\ufeff" + PLAIN.replace(" ", "\t").replace(".", ",")).encode("utf-16-le"),
    "UTF-16 big-endian": ("\ufeffGröße\r\n" + PLAIN).encode("utf-16-be"),
    "UTF-16 without a mark": PLAIN.encode("utf-16-le"),
    "Windows code page": ("Schärfe\n" + PLAIN).encode("cp1252"),
    "from a web page": PLAIN.replace("-", "\u2212").replace(" ", "\u00a0"),
    "comments": "PSF (2x3), run 7\n\n# 1 2\n 1/16 -1/2 +2 % 3\n\n// 4\n5 / 4 0 -3. # 5",
    "Markdown": f"```text\n{PLAIN}```\n",
    "savetxt": savetxt(header="1 2 3", delimiter=","),
    "print": str(TAPS),
    "wrapped repr": np.array_repr(TAPS.astype("f4"), max_line_width=25),
    "list": str(TAPS.tolist()),
    "tensor": "tensor([[[[ 0.0625, -0.5000,  2.0000],\n [ 1.2500,  0.0000, -3.0000]]]])",
    "Python source": "k = np.array([\n  [1, -8, 32],\n  [20, 0, -48],\n], dtype=float) / 16\n",
    "C source": "float k[2][3] = {{.0625, -.5, 2},\n {1.25, 0, -3}};",
    "MATLAB source": "h = (1/16) * [1 -8 32;\n 20 0 -48];",
    "MATLAB display": "\nh =\n\n   1.0e+02 *\n\n  Columns 1 through 2\n\n  0.000625 -0.005\n"
    "  0.0125 0\n\n  Column 3\n\n  0.02\n  -0.03\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_saved_text(way, check):
    text = SAVED[way]
    Path("k").write_bytes(text if isinstance(text, bytes) else text.encode())
    check("k", TAPS)


@pytest.mark.parametrize(
    ("text", "taps"),
    [
        ("-1 0 1; -2 0 2", [[-1, 0, 1], [-2, 0, 2]]),
        ("1,2,3;4,5,6", [[1, 2, 3], [4, 5, 6]]),
        ("0,5 1,5; 2 3", [[0.5, 1.5], [2, 3]]),
        ("[1,2;3,4]", [[1, 2], [3, 4]]),
        ("[1;2;3]", [[1], [2], [3]]),
        ("1/4", [[0.25]]),
    ],
)
def test_typed_text(text, taps, check):
    check(text, taps)


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("1,2\n3,4", 2, "may be a decimal comma (write a point instead) or separate two numbers"),
        ("1,250\t2,500", 2, "or mark thousands"),
        ("0,25;0,5;0,25", 2, "whether the semicolons separate rows or numbers"),
        ("0,5;0,25\n1.250,5;0,75", 2, 'line 2: it is ambiguous whether "1.250,5" is a number'),
        ('0.5,"1,250.5"', 2, "leave out the marks of thousands"),
        ("0,5 1.5 2", 2, "ambiguous what the commas mean"),
        ("1 2 3\n4 5", 2, "line 2: a row has 2 numbers, but the first has 3"),
        ("1,,3\n4,5,6", 2, "line 1: a cell is empty"),
        ("O.5 1 2\n3 4 5", 2, 'line 1: "O.5" is not a finite number'),
        ("nan 1\n3 4", 2, '"nan" is not a finite number'),
        ("1,#DIV/0!\n3,#DIV/0!", 2, "a cell holds the error #DIV/0!"),
        ("25% 50% 25%", 2, "percentage"),
        (str(np.ones((99, 99))), 2, "numbers that are left out"),
        (str(np.ones((2, 2, 2))), 2, "more than rows and columns"),
        ("[[1, 2], [3, 4]", 2, "a bracket is not closed"),
        ("gauss:2", 2, 'there is no shape "gauss"'),
        ("sharpen", 2, '"sharpen" is no file, table or shape; the shapes are gaussian:SIGMA'),
        ("gaussian:1,5", 2, "such as gaussian:1.5"),
        ("box:0", 2, "whole numbers of at least 1"),
        ("disk:1e9", 2, "too large"),
        ("3x3.txt", 1, "3x3.txt: cannot open: No such file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(text, status, message, attempt):
    done = attempt(text)
    assert (done.returncode, done.stdout) == (status, b"")
    assert message in done.stderr.decode()


Y, X = np.mgrid[-6:7, -6:7]
ROOT = np.sqrt(2)


@pytest.mark.parametrize(
    ("shape", "taps"),
    [
        ("gaussian:1.5", np.exp(-(X**2 + Y**2) / 4.5)),
        ("box:2x5", np.ones((2, 5))),
        ("disk:5", X**2 + Y**2 <= 25),
        ("motion:4,0", np.array([[0.5, 1, 1, 1, 0.5]])),
        ("motion:3,-90", np.ones((3, 1))),
        ("motion:4,45", np.diag([2 - ROOT / 2, ROOT, 2 - ROOT / 2])[::-1]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_shapes(shape, taps, check):
    check(shape, taps / taps.sum())


def test_arrays_and_images(check, attempt):
    np.save("k.npy", np.asfortranarray(TAPS.astype(">f4")[None, None]))
    check("k.npy", TAPS)
    fits.writeto("k.fits", TAPS)
    check("k.fits", TAPS)
    Image.fromarray(taps := np.uint8([[1, 2, 3], [4, 5, 250]])).convert("RGB").save("k.png")
    check("k.png", taps / taps.sum(), "--normalize")
    np.save("k.npy", [[1, np.nan]])
    assert b"NaN or infinite" in attempt("k.npy").stderr
    np.save("k.npy", np.ones((2, 3, 3, 3)))
    assert b"not shape (2, 3, 3, 3)" in attempt("k.npy").stderr
    assert b"sums to zero" in attempt("0.1 0.2 -0.3", "--normalize").stderr


SQUARE = np.array([[1, 2, 1], [2, 4, 2], [1, 3, 1]])


@pytest.mark.parametrize("label", ["kernel:", "k =", "Größe:", "weights:,"])
def test_a_labelled_first_row_is_a_row(label, check):
    between = "," if label.endswith(",") else " "
    rows = "\n".join(between.join(map(str, row)) for row in SQUARE)
    Path("k").write_text(f"{label} {rows}\n", "utf-8")
    check("k", SQUARE)


@pytest.mark.parametrize(
    "taps", [SQUARE, SQUARE / 16, SQUARE[:2] / 8, SQUARE[:, :2] / 8, np.tile(SQUARE, 2)]
)
@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
def test_what_pandas_saves_is_the_kernel_or_ambiguous(
    taps, separator, header, index, attempt, check
):
    pd.DataFrame(taps).to_csv("k", sep=separator, header=header, index=index)
    done = attempt("k")
    if done.returncode == 0 or header == index:
        check("k", taps)
    else:
        assert b"ambiguous" in done.stderr


def test_a_square_table_may_begin_by_counting(check):
    check("0 1 2\n1 4 1\n2 1 0", [[0, 1, 2], [1, 4, 1], [2, 1, 0]])
