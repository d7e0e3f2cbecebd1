"""The installed C library, from a C99 program and through ctypes."""

import ctypes as c
import os
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest
import scipy.ndimage
import torch
from reference import assert_close
from torch.nn import functional

ROOT = Path(__file__).parents[2]
OK, VALUE_ERROR, TYPE_ERROR = range(3)
Three = c.c_int64 * 3


def struct(**kinds):
    fields = [(name, kind) for names, kind in kinds.items() for name in names.split("__")]
    return type("Struct", (c.Structure,), {"_fields_": fields})


Tensor = struct(
    data=c.c_void_p,
    device__index__ndim=c.c_int32,
    code__bits=c.c_uint8,
    lanes=c.c_uint16,
    shape__strides=c.c_void_p,
    byte_offset=c.c_uint64,
)
Conv = struct(
    size=c.c_size_t,
    stride__dilation__pad_before__pad_after__output_padding=Three,
    groups=c.c_int64,
    padding__border__algorithm__precision=c.c_char_p,
    fill=c.POINTER(c.c_double),
    max_workspace=c.c_size_t,
    threads__tune__transposed__rank=c.c_int32,
)
Convolve = struct(
    size=c.c_size_t,
    axes=c.POINTER(c.c_int64),
    axis_count=c.c_size_t,
    mode__border__precision__missing=c.c_char_p,
    fill=c.POINTER(c.c_double),
    mask=c.POINTER(Tensor),
    max_workspace=c.c_size_t,
    threads__correlate=c.c_int32,
)
Gray = struct(
    size=c.c_size_t,
    standard=c.c_char_p,
    weights=c.POINTER(c.c_double),
    order=c.c_char_p,
    channels_from_end__threads=c.c_int32,
)
Resources = struct(size=c.c_size_t, workspace=c.c_void_p, bytes=c.c_size_t, stream=c.c_void_p)
capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(
    ("PyCapsule_GetPointer", c.pythonapi)
)


def sized(kind, **fields):
    return kind(**{"size": c.sizeof(kind)} | fields)


def tensor(array, **changes):
    """As the array's own library describes it."""
    capsule = array.__dlpack__()
    own = Tensor.from_buffer_copy(Tensor.from_address(capsule_pointer(capsule, b"dltensor")))
    for name, value in ({"capsule": capsule} | changes).items():
        setattr(own, name, value)
    return own


@pytest.fixture(scope="module")
def library(installed):
    library = c.CDLL(next(installed.rglob("libfaltung_c.so")))
    library.faltung_last_error.restype = library.faltung_plan_explain.restype = c.c_char_p
    library.faltung_plan_workspace_bytes.restype = c.c_size_t
    return library


@pytest.fixture
def call(library):
    def call(name, *arguments, status=OK):
        held = [tensor(each) if hasattr(each, "__dlpack__") else each for each in arguments]
        passed = [c.byref(each) if isinstance(each, c.Structure) else each for each in held]
        got = getattr(library, f"faltung_{name}")(*passed)
        assert got == status, library.faltung_last_error()
        return library.faltung_last_error().decode()

    return call


@pytest.mark.parametrize(
    "first", ["", f"-include {Path(torch.__file__).parent}/include/ATen/dlpack.h"]
)
def test_the_example_builds_as_c99_with_and_without_dlpacks_header(installed, first, tmp_path):
    folder = next(installed.rglob("pkgconfig"))
    paths = {"PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder.parent)}
    command = (
        f'cc -std=c99 -Wall -Wextra -Werror {first or "-pedantic"} "{ROOT}/examples/c/blur.c" '
        "$(pkg-config --cflags --libs faltung_c) && ./a.out"
    )
    output = subprocess.check_output(command, shell=True, cwd=tmp_path, env=os.environ | paths)
    total, complaint = output.decode().splitlines()
    assert total == "961"
    assert all(part in complaint for part in ("faltung_conv2d", "(34, 34)", "(64, 64)"))


def test_only_the_headers_functions_are_exported(installed):
    listed = subprocess.check_output(
        ["nm", "-Dj", "--defined-only", next(installed.rglob("*_c.so"))]
    )
    header = next(installed.rglob("faltung_c.h")).read_text()
    declared = [part.partition("(")[0].split()[-1] for part in header.split("\nFALTUNG_C_API")[1:]]
    assert sorted(listed.decode().split()) == sorted(declared)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_each_rank_by_a_call_a_plan_and_a_filter(rank, transposed, library, call):
    torch.manual_seed(rank)
    steps = {"stride": (2, 1, 3)[:rank], "dilation": (1, 2, 1)[:rank]}
    steps |= {"output_padding": (1, 0, 2)[:rank]} if transposed else {}
    pads = (1, 0, 2)[:rank]
    x = torch.randn(2, 4, *(9, 11, 13)[:rank]).transpose(0, 1).contiguous().transpose(0, 1)
    w, bias = torch.randn(4, 2, *(4, 3, 5)[:rank]), torch.randn(4)
    original = getattr(functional, f"conv{'_transpose' * transposed}{rank}d")
    truth = original(x.double(), w.double(), bias.double(), padding=pads, groups=2, **steps).numpy()
    options = sized(Conv, groups=2, pad_before=pads, pad_after=pads, **steps)
    outs = np.empty((3, *truth.shape), np.float32)
    call("conv_transpose" if transposed else f"conv{rank}d", x, w, bias, outs[0], options, None)

    options.transposed = transposed
    shape, plan, kept = (c.c_int64 * x.ndim)(), c.c_void_p(), c.c_void_p()
    call("conv_shape", tensor(x, data=None), w, options, shape)
    assert tuple(shape) == truth.shape
    call("plan_create", x, w, outs[1], options, c.byref(plan))
    assert b"float32" in library.faltung_plan_explain(plan)
    scratch = np.empty(library.faltung_plan_workspace_bytes(plan), np.uint8)
    lent = sized(Resources, workspace=scratch.ctypes.data, bytes=scratch.size)
    call("plan_run", plan, x, w, bias, outs[1], lent)
    library.faltung_plan_destroy(plan)

    call("filter_create", w, bias, options, None, c.byref(kept))
    w.zero_()
    call("filter_run", kept, x, outs[2], None)
    library.faltung_filter_destroy(kept)
    for out in outs:
        assert_close(out, truth)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f8", "?"])
def test_convolve_on_each_type(dtype, rng, call):
    x = rng.integers(-99 if dtype[0] in "if" else 0, 99, (9, 11, 2)).astype(dtype)[::-1]
    rows, columns = rng.integers(-4, 5, 3).astype(float), rng.integers(-4, 5, 5).astype(float)
    kernel, outs = np.outer(rows, columns), np.empty((2, *x.shape))
    options = sized(
        Convolve, axes=(c.c_int64 * 2)(0, 1), axis_count=2, fill=c.pointer(c.c_double(7))
    )
    call("convolve", x, kernel, outs[0], options)
    factors = tensor(rows), tensor(columns)
    call("convolve_factors", x, (Tensor * 2)(*factors), c.c_size_t(2), outs[1], options)
    truth = scipy.ndimage.convolve(x.astype(float), kernel[..., None], mode="constant", cval=7)
    np.testing.assert_array_equal(outs, [truth, truth])
    options.mode = b"full"
    call("convolve_shape", x, kernel, options, shape := Three())
    assert tuple(shape) == (11, 15, 2)


def test_a_mask_an_offset_and_dense_strides(call):
    x, out, mask = np.array([99.0, 1, 50, 3]), np.empty(1), np.array([0, 1, 0], bool)
    options = sized(Convolve, mode=b"valid", missing=b"ignore", correlate=1)
    options.mask = c.pointer(tensor(mask))
    call(
        "convolve", tensor(x[:3], byte_offset=8, strides=None), np.array([1.0, 4, 3]), out, options
    )
    assert out[0] == pytest.approx(8 * (1 + 3 * 3) / 4)


def test_gray(rng, call):
    image, out = rng.random((3, 4, 5)), np.empty((4, 5))
    options = sized(Gray, weights=(c.c_double * 3)(1, 2, 4), order=b"bgr", channels_from_end=3)
    call("rgb_to_gray", image, out, options, None)
    np.testing.assert_allclose(out, 4 * image[0] + 2 * image[1] + image[2])
    call("rgb_to_gray", image.T, out.T, None, None)
    np.testing.assert_allclose(out.T, image.T @ [0.299, 0.587, 0.114])


X, W = np.ones((4, 4)), np.ones((3, 3))


@pytest.mark.parametrize(
    ("image", "options", "status", "words"),
    [
        (X[:3], None, VALUE_ERROR, "(1, 2)"),
        (None, None, VALUE_ERROR, "input is null"),
        (tensor(X, data=None), None, VALUE_ERROR, "input"),
        (tensor(X, shape=None), None, VALUE_ERROR, "input->shape is null"),
        (tensor(X, ndim=-1), None, VALUE_ERROR, "not -1"),
        (tensor(X, ndim=99), None, VALUE_ERROR, "not 99"),
        (tensor(X, device=7), None, VALUE_ERROR, "device_type is 7"),
        (tensor(X, byte_offset=1), None, VALUE_ERROR, "align"),
        (tensor(X, lanes=4), None, TYPE_ERROR, "4 lanes"),
        (X.astype(complex), None, TYPE_ERROR, "real"),
        (X, Conv(), VALUE_ERROR, "options->size"),
        (X, sized(Conv, border=b"mirror"), VALUE_ERROR, "reflect"),
        (X, sized(Conv, stride=(1, 1, 2)), VALUE_ERROR, "stride[2] is set"),
        (X, sized(Conv, stride=(-1, 1)), VALUE_ERROR, "stride"),
        (X, sized(Conv, rank=3), VALUE_ERROR, "rank"),
        (X, sized(Conv, padding=b"same", pad_after=(0, 1)), VALUE_ERROR, "not both"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(image, options, status, words, call):
    out = np.zeros((2, 2))
    assert words in call("conv2d", image, W, None, out, options, None, status=status)
    assert not out.any()


def test_options_of_an_older_or_a_newer_program(call):
    out = np.zeros((2, 2))
    call("conv2d", X, W, None, out, Conv(size=Conv.border.offset, border=b"unread"), None)
    assert (out == 9).all()
    newer = struct(known=Conv, added=c.c_int64)()
    newer.known.size = c.sizeof(newer)
    call("conv2d", X, W, None, out, newer, None)
    newer.added = 1
    assert "newer" in call("conv2d", X, W, None, out, newer, None, status=VALUE_ERROR)


def test_each_thread_has_its_own_error(library, call):
    plan = c.c_void_p(1)
    call("plan_create", X, None, X, None, c.byref(plan), status=VALUE_ERROR)
    assert plan.value is None
    seen = []
    other = threading.Thread(
        target=lambda: seen.append(call("set_threads", -1, status=VALUE_ERROR))
    )
    other.start()
    other.join()
    assert "not -1" in seen[0]
    assert library.faltung_last_error() == b"faltung_plan_create: weight is null"
