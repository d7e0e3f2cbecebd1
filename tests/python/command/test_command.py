"""build/bin/faltung, or the program that FALTUNG_COMMAND names."""

import io
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from reference import assert_close, direct_sum

COMMAND = Path(
    os.environ.get("FALTUNG_COMMAND", Path(__file__).parents[3] / "build/bin/faltung")
).resolve()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch, normal):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", normal(2, 4, 12, 15))
    np.save("w.npy", normal(6, 4, 3, 4))


def run(line, status=0, **options):
    done = subprocess.run([COMMAND, *line.split()], capture_output=True, timeout=300, **options)
    assert done.returncode == status, done.stderr
    return (done.stderr if status else done.stdout).decode("latin-1")


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + data


def test_conv_with_every_option(normal):
    x, w, bias = np.load("x.npy"), normal(6, 2, 3, 4), normal(6)
    np.save("w.npy", w)
    np.save("b.npy", bias.astype(np.float64))
    run(
        "conv x.npy w.npy -o y.npy --bias b.npy --stride 2,1 --padding 1,2,3,4 --dilation 1x2 "
        "--groups 2 --border wrap --algorithm fft --precision high --threads 2 --max-workspace 8MiB"
    )
    assert_close(
        np.load("y.npy"), direct_sum(x, w, bias, (2, 1), ((1, 2), (3, 4)), (1, 2), 2, "wrap")
    )


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_way_of_saving(version, dtype, order):
    x, w = np.load("x.npy"), np.load("w.npy")
    for name, array in [("x.npy", x), ("w.npy", w)]:
        Path(name).write_bytes(npy_bytes(array.astype(dtype, order=order), version))
    run("conv x.npy w.npy -o y.npy")
    got = np.load("y.npy")
    assert got.dtype == dtype[1:]
    assert Path("y.npy").read_bytes() == npy_bytes(got)
    assert_close(got, direct_sum(x, w))


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u1", ">i2", "u2", "i4", ">u4", "i8", "u8", "f2", ">f2"]
)
def test_other_real_types(dtype):
    values = [-65504, 6e-8, 0.3, np.inf] if "f" in dtype else [-100, 0, 1, 127]
    x = np.array([values]).astype(dtype)
    np.save("x.npy", x)
    np.save("w.npy", [[1]])
    run("conv x.npy w.npy -o y.npy")
    got = np.load("y.npy")
    assert got.dtype == (np.float64 if x.itemsize > 2 else np.float32)
    assert np.array_equal(got, x.astype(got.dtype))


def test_a_header_from_another_writer():
    header = '{"shape":(1L,2L),"fortran_order":False,"descr":"<f8"}\r\n'
    Path("x.npy").write_bytes(with_header(header, np.array([3.0, 4.0], "<f8").tobytes()))
    run("conv x.npy x.npy -o y.npy")
    assert np.load("y.npy").tolist() == [[25]]


def header_with(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"1 2 3\n4 5 6\n", "not a .npy file"),
        (b"PK\x03\x04....", "this is an .npz archive"),
        (b"\x93NUMPY\x04\x00", "format version 4 is not supported"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "the header claims 4294967295 bytes"),
        (npy_bytes(np.ones((4, 4), "f"))[:40], "the file is truncated in its header"),
        (
            npy_bytes(np.ones((4, 4), "f"))[:-1],
            "the file is truncated: float32 (4, 4) takes 64 bytes, and there are 63",
        ),
        (npy_bytes(np.ones(2, complex)), "complex arrays are not supported"),
        (npy_bytes(np.array(["a"])), "elements of type '<U1' are not supported"),
        (npy_bytes(np.zeros(2, "f,f")), "structured arrays are not supported"),
        (header_with((10**6, 10**6)), "the file is truncated"),
        (header_with((2**40, 2**40)), "shape (1099511627776, 1099511627776) has more than"),
        (header_with((-1, 2)), "shape (-1, 2) has a negative extent"),
        (header_with("(2, x)"), "the header is damaged: expected an extent"),
        (with_header("{'descr': '<f4'}"), "the header must have"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(content, message):
    Path("x.npy").write_bytes(content)
    assert run("conv x.npy w.npy -o y.npy", 1).startswith(f"faltung: x.npy: {message}")
    assert not Path("y.npy").exists()


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("conv x.npy w.npy -o y.npy --groups 2", 1, "input has 4 channels but weight (6, 4, 3, 4)"),
        ("conv none.npy w.npy -o y.npy", 1, "none.npy: cannot open: No such file"),
        ("conv x.npy w.npy -o none/y.npy", 1, "none/y.npy: cannot write: No such file"),
        ("conv x.npy w.npy -o .", 1, "Is a directory"),
        ("gray x.npy -o y.npy", 1, "must have 3 or 4 channels"),
        ("conv x.npy w.npy -o y.npy --stride 0", 2, "--stride: expected N, ROWS,COLUMNS"),
        ("conv x.npy w.npy -o y.npy --stride 1.5", 2, "--stride: expected N, ROWS,COLUMNS"),
        ("conv x.npy w.npy -o y.npy --padding 1,2,3,4,5", 2, "--padding: expected"),
        ("conv x.npy w.npy -o y.npy --padding 1,2,3", 1, "one for each of 2 axes"),
        ("conv x.npy w.npy -o y.npy --border mirror", 2, '--border: border must be "zeros"'),
        ("gray x.npy -o y.npy --weights 0,3,0,6,0,1", 2, "with decimal points"),
        ("conv x.npy w.npy", 2, "--output is required"),
        ("convolve", 2, '"convolve" was not expected; begin with one of conv filter'),
        ("conv x.npy w.npy --ouptut y.npy", 2, 'faltung: "--ouptut" was not expected'),
        ("gray x.npy w.npy -o y.npy", 2, 'several inputs, such as "x.npy" and "w.npy"'),
        ("", 2, "Usage"),
    ],
)
def test_exit_status_and_message(line, status, message):
    assert message in run(line, status)
    assert sorted(os.listdir()) == ["w.npy", "x.npy"]


def test_output_may_replace_the_input_through_a_link():
    truth = direct_sum(np.load("x.npy"), np.load("w.npy"))
    os.chmod("x.npy", 0o640)
    os.symlink("x.npy", "link.npy")
    run("conv x.npy w.npy -o link.npy")
    assert_close(np.load("x.npy"), truth)
    assert os.path.islink("link.npy")
    assert os.stat("x.npy").st_mode & 0o777 == 0o640


def test_a_failed_write_keeps_the_old_file():
    Path("y.npy").write_text("old")
    limit = resource.RLIMIT_FSIZE, (1000, 1000)
    assert "cannot write" in run(
        "conv x.npy w.npy -o y.npy", 1, preexec_fn=lambda: resource.setrlimit(*limit)
    )
    assert Path("y.npy").read_text() == "old"
    assert sorted(os.listdir()) == ["w.npy", "x.npy", "y.npy"]


def test_pipes():
    text = run("conv /dev/stdin w.npy -o /dev/stdout", input=Path("x.npy").read_bytes())
    got = np.load(io.BytesIO(text.encode("latin-1")))
    assert_close(got, direct_sum(np.load("x.npy"), np.load("w.npy")))


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_a_file_behind_standard_output_is_added_to(name):
    Path("log").write_text("old")
    with open("log", "ab") as log:
        subprocess.run([COMMAND, "conv", "x.npy", "w.npy", "-o", name], stdout=log, check=True)
    assert Path("log").read_bytes().startswith(b"old\x93NUMPY")


def test_a_number_as_the_bias():
    np.save("x.npy", [[3.0]])
    np.save("b.npy", 1)
    run("conv x.npy x.npy --bias b.npy -o y.npy")
    assert np.load("y.npy").tolist() == [[10]]
    assert "bias must have shape (6,), not ()" in run("explain 4,9,9 w.npy --bias b.npy", 1)


def test_gray():
    np.save("rgb.npy", np.array([[[10, 20, 30], [65535, 65535, 65535]]], ">u2"))
    run("gray rgb.npy -o y.npy")
    assert (np.load("y.npy").dtype, np.load("y.npy").tolist()) == (np.uint16, [[18, 65535]])
    run("gray rgb.npy -o y.npy --weights 0.5,0,0 --order bgr")
    assert np.load("y.npy")[0, 0] == 15


def test_explain_takes_files_or_shapes():
    assert run("explain x.npy w.npy") == run("explain 2,4,12,15 6x4x3x4")
    assert "chosen: fft" in run("explain 1,64,99,99 64,64,21,21 --dtype float64")


def test_info():
    assert "threads: 3\n" in run("info", env=os.environ | {"FALTUNG_THREADS": "3"})


def test_bench_prints_both_suites():
    rows = [
        line.split()[0]
        for line in run("bench --quick --repeats 1").splitlines()
        if line.endswith("%")
    ]
    assert rows == ["test-1", "test-2", "test-3", "test-4", "test-5", "128", "256", "512"]


def test_a_full_disk_is_reported():
    assert "No space left on device" in run("conv x.npy w.npy -o /dev/full", 1)


def test_a_kill_while_writing_leaves_the_old_file_or_the_new():
    np.save("x.npy", np.ones((4000, 4000), "f"))
    np.save("w.npy", [[2.0]])

    def is_writing(child):
        with open(f"/proc/{child.pid}/io") as counts:
            return int(dict(line.split(": ") for line in counts)["wchar"]) > 0

    with subprocess.Popen([COMMAND, "conv", "x.npy", "w.npy", "-o", "x.npy"]) as child:
        while child.poll() is None and not is_writing(child):
            pass
        child.kill()
    whole = np.load("x.npy")
    assert whole.shape == (4000, 4000)
    assert whole.min() == whole.max() in (1, 2)
    assert all(np.load(name).size > 0 for name in os.listdir())


@pytest.mark.memory
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("conv huge.npy w.npy -o y.npy", "the file is truncated"),
        ("conv - w.npy -o y.npy", "cannot allocate"),
        ("conv x.npy w.npy -o y.npy --padding 1000000000", "padding must be from 0 to"),
        ("conv x.npy w.npy -o y.npy --padding 1000000", "cannot allocate"),
    ],
)
def test_refusals_under_a_memory_cap(line, message):
    Path("huge.npy").write_bytes(claim := header_with((1, 4, 250_000, 250_000)))
    limit = resource.RLIMIT_DATA, (1 << 30, 1 << 30)
    assert message in run(line, 1, input=claim, preexec_fn=lambda: resource.setrlimit(*limit))
