"""`faltung.convolve`, against sums of shifted arrays in float64."""

import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import faltung

BORDERS = ["zeros", "edge", "symmetric", "reflect", "wrap", "constant"]
TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def by_shifts(image, kernel, axes=None, mode="same", border="reflect", fill=0, flip=True):
    """A tap of zero is left out."""
    axes = range(-kernel.ndim, 0) if axes is None else axes
    pads = [(0, 0)] * image.ndim
    for axis, taps in zip(axes, kernel.shape, strict=True):
        same = ((taps - 1) // 2, taps // 2)[:: 1 if flip else -1]
        pads[axis] = {"same": same, "valid": (0, 0), "full": (taps - 1, taps - 1)}[mode]
    constant = {"mode": "constant", "constant_values": fill}
    how = constant if border in ("zeros", "constant") else {"mode": border}
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(image.astype(float), pads, **how), kernel.shape, tuple(axes)
    )
    total = np.zeros(windows.shape[: image.ndim])
    with np.errstate(invalid="ignore"):
        for at, tap in np.ndenumerate(np.flip(kernel) if flip else kernel):
            total += float(tap) * windows[(..., *at)] if tap else 0
    return total


def assert_stored(got, truth, scale, tolerance):
    """`scale` bounds the sums' terms."""
    assert got.shape == truth.shape
    if got.dtype.kind == "f":
        limits = np.finfo(got.dtype)
        slack = tolerance * scale + float(limits.smallest_subnormal)
        return np.testing.assert_allclose(got.astype(float), truth, float(limits.eps) / 2, slack)
    limits = np.iinfo(got.dtype)
    assert np.abs(got - truth.clip(limits.min, limits.max)).max() <= 0.5 + tolerance * scale


def scrambled(array, rng):
    """The same values, with axes in any order, reversed or spread out in memory."""
    order, steps = rng.permutation(array.ndim), rng.choice([1, 1, 1, -1, 2], array.ndim)
    room = np.zeros([array.shape[axis] * abs(steps[axis]) for axis in order], array.dtype)
    view = room.transpose(np.argsort(order))[tuple(slice(None, None, step) for step in steps)]
    view[...] = array
    return view


@settings(max_examples=600)
@given(st.integers(0, 2**32))
def test_any_type_strides_axes_and_border(seed):
    rng = np.random.default_rng(seed)
    shape = [rng.choice([1, 2, 3, 9, 40]) for _ in range(rng.integers(1, 5))]
    axes = rng.permutation(len(shape))[: rng.integers(1, 3)].tolist()
    if rng.random() < 0.2:  # Several blocks.
        shape = [rng.integers(150, 420) if i in axes else min(n, 3) for i, n in enumerate(shape)]
    kernel = rng.integers(-3, 4, rng.integers(1, 8, len(axes))) / rng.choice([1, 7])
    fits = all(shape[axis] >= taps for axis, taps in zip(axes, kernel.shape, strict=True))
    options = {
        "axes": axes,
        "mode": str(rng.choice(["same", "full", "valid"][: 2 + fits])),
        "border": str(rng.choice(BORDERS)),
        "flip": bool(rng.integers(2)),
    }
    options["fill"] = rng.choice([3, -2.5]) if options["border"] == "constant" else 0
    source, target = rng.choice(TYPES, 2)
    image = rng.uniform(0 if source[0] == "u" else -100, 100, shape).astype(source)
    if source[0] == target[0] == "f":
        holes = rng.random(shape) < rng.choice([0, 0.02])
        image[holes] = rng.choice([np.nan, np.inf, -np.inf], holes.sum())
    truth = by_shifts(image, kernel, **options)
    out = scrambled(np.zeros(truth.shape, target), rng)
    arrays = scrambled(image, rng), scrambled(kernel, rng)
    assert faltung.convolve(*arrays, out=out, threads=3, **options) is out
    assert_stored(out, truth, 100 * np.abs(kernel).sum(), 1e-15 if target == "f8" else 1e-6)
    first = out.copy()
    faltung.convolve(*arrays, out=out, threads=1, **options)
    assert np.array_equal(first, out, equal_nan=True)


def scenes(rng):
    y, x = np.mgrid[:400, :500]
    stars = rng.normal(100, 1, (400, 500))
    stars[rng.integers(400, size=30), rng.integers(500, size=30)] = np.logspace(2, 7, 30)
    photograph = (x // 2 * (y > 90) + rng.integers(0, 5, x.shape)).astype("u1")
    return {"stars": stars, "photograph": photograph, "mask": (x - 200) ** 2 + y**2 < 200**2}


@pytest.mark.parametrize("scene", ["photograph", "mask"])
@pytest.mark.parametrize("radius", [2, 15])
def test_whole_numbers_give_exact_sums(scene, radius, rng):
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    disk, image = x * x + y * y <= radius * radius, scenes(rng)[scene]
    assert np.array_equal(faltung.convolve(image, disk), by_shifts(image, disk))


@pytest.mark.parametrize("scene", ["stars", "photograph", "mask"])
@pytest.mark.parametrize("border", ["reflect", "zeros", "constant"])
@pytest.mark.parametrize("taps", [(3, 4), (40, 31)])
def test_factors(scene, border, taps, rng):
    image = scenes(rng)[scene].astype("f4" if scene == "stars" else "u1")
    factors = tuple(rng.uniform(0.1, 1, size) * (np.arange(size) != 1) for size in taps)
    if scene == "stars":
        image[7, 300], image[399, 0] = np.nan, np.inf
    options = {"axes": (1, 0), "border": border, "fill": 9 * (border == "constant")}
    truth = by_shifts(image, np.outer(*factors), **options)
    scale = by_shifts(np.nan_to_num(image, posinf=0), np.ones(taps), **options)
    got = faltung.convolve(image, factors, **options)
    assert np.array_equal(got[~np.isfinite(truth)], truth[~np.isfinite(truth)], equal_nan=True)
    finite = np.isfinite(truth)
    assert (np.abs(got[finite] - truth[finite]) <= 1e-4 * scale[finite]).all()


@pytest.mark.parametrize(("shape", "axis"), [((300_000,), 0), ((200_000, 2), 0), ((3, 90_000), 1)])
@pytest.mark.parametrize("taps", [100, 1500])
@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_long_signals(shape, axis, taps, dtype, rng):
    sound, response = rng.normal(0, 1000, shape).astype(dtype), rng.normal(size=taps)
    got = faltung.convolve(sound, response, axes=axis, mode="full", border="zeros")
    truth = np.apply_along_axis(np.convolve, axis, sound.astype(float), response)
    assert_stored(got, truth, 1000 * np.sqrt(taps), 5e-6)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_tensors_of_halves(dtype, normal):
    image, kernel = torch.from_numpy(normal(3, 70, 90)).to(dtype), normal(5, 9)
    truth = torch.from_numpy(by_shifts(image.double().numpy(), kernel))
    assert faltung.convolve(image, kernel).dtype == torch.float32
    got = faltung.convolve(image.mT, kernel.T, dtype=dtype).mT
    assert got.dtype == dtype
    torch.testing.assert_close(got.double(), truth, rtol=torch.finfo(dtype).eps / 2, atol=2e-5)


def test_rounding():
    got = faltung.convolve(np.array([0.5, 1.5, 2.5, -3, 300, np.nan, np.inf]), [1], dtype="u1")
    assert got.tolist() == [0, 2, 2, 0, 255, 0, 255]
    # Long enough for whole vectors, from float32 sums.
    edges = [-np.inf, -3e9, -0.6, np.nan, -np.nan, 255.5, 4e4, 7e4, 3e9, np.inf]
    values = np.tile(np.float32([*edges, *np.arange(0, 255, 0.5), 254.49]), 3)
    truth = np.rint(np.clip(np.nan_to_num(values), 0, 255))
    assert np.array_equal(faltung.convolve(values, np.float32([1]), dtype="u1"), truth)
    for dtype in TYPES[:8]:
        limits = np.iinfo(dtype)
        got = faltung.convolve(np.array([-1e30, np.nan, 1e30]), [1], dtype=dtype)
        assert got.tolist() == [limits.min, 0, limits.max]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
def test_every_small_integer_is_read_exactly(dtype):
    values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)[::-1].copy()
    assert np.array_equal(faltung.convolve(values, np.float32([0.5]), dtype="f4"), values / 2)


@pytest.mark.parametrize("side", [3, 31])
def test_bytes_need_no_copy_of_the_image(side, rng):
    image, kernel = rng.integers(0, 256, (2048, 2048, 3), "u1"), rng.random((side, side)) / side**2
    out = np.empty_like(image)
    tracemalloc.start()
    faltung.convolve(image, kernel, axes=(0, 1), out=out, max_workspace=image.nbytes // 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    truth = by_shifts(image[:99, :99], kernel, (0, 1))[:70, :70]
    assert_stored(out[:70, :70], truth, 255, 1e-6)


def test_out_may_be_the_input_or_in_the_other_byte_order(normal):
    image, kernel = normal(2, 300, 300), normal(5, 4)
    truth = by_shifts(image, kernel)
    assert_stored(faltung.convolve(image.astype(">f4"), kernel, dtype=">f4"), truth, 10, 1e-6)
    for out in [np.empty(image.shape, ">f4"), image]:
        assert_stored(faltung.convolve(image, kernel, out=out), truth, 10, 1e-6)


def test_an_even_kernel_is_centred_as_in_ndimage():
    for flip, truth in [(True, [12, 23, 34, 40]), (False, [10, 21, 32, 43])]:
        assert faltung.convolve([1, 2, 3, 4], [1, 10], border="zeros", flip=flip).tolist() == truth


def test_an_empty_batch():
    assert faltung.convolve(np.ones((0, 5, 5)), np.ones((3, 3))).shape == (0, 5, 5)


@pytest.mark.parametrize(
    ("kernel", "options", "error", "message"),
    [
        (np.ones((2, 2, 2, 2)), {}, ValueError, "no more than the input"),
        (np.ones((0, 2)), {}, ValueError, "is empty"),
        (np.ones((9, 9)), {"mode": "valid"}, ValueError, "does not fit inside"),
        (np.ones((2, 2)), {"axes": 0}, ValueError, "one axis for each"),
        (np.ones((2, 2)), {"axes": (1, -2)}, ValueError, "twice"),
        (np.ones((2, 2)), {"axes": (0, 3)}, ValueError, "not all in the input"),
        (np.ones(2), {"mode": "wrap"}, ValueError, 'mode must be "same"'),
        (np.ones(2), {"border": "mirror"}, ValueError, "border must be one of"),
        (np.ones(2), {"fill": 1}, ValueError, 'for border="constant"'),
        (np.ones(2), {"dtype": complex}, TypeError, "floats or integers"),
        (np.ones(2), {"out": np.empty((4, 5))}, ValueError, "out must have shape"),
        (np.ones(2, complex), {}, TypeError, "real numbers"),
        (((1, 2), (3, 4)), {}, TypeError, "rows or factors"),
        ((np.ones(2), np.ones((2, 2))), {}, ValueError, "must each have one axis"),
    ],
)
def test_refusals(kernel, options, error, message):
    with pytest.raises(error, match=f"^convolve: .*{message}"):
        faltung.convolve(np.ones((4, 5, 6)), kernel, **options)


def test_a_kernel_has_at_most_three_axes():
    with pytest.raises(ValueError, match="more than three axes"):
        faltung.convolve(np.ones((3, 3, 3, 3)), np.ones((2, 2, 2, 2)))


def test_a_byte_order_that_is_spelled_out(normal):
    """As scipy.io.loadmat and ctypes give it."""
    image, kernel = (each.view(np.dtype("f4").newbyteorder("<")) for each in normal(2, 9, 9))
    truth = by_shifts(image, kernel, mode="valid")
    out = np.empty((1, 1), image.dtype)
    assert_stored(faltung.convolve(image, kernel, mode="valid", out=out), truth, 81, 1e-6)
    assert_stored(faltung.conv2d(image, kernel[::-1, ::-1]), truth, 81, 1e-6)


def test_a_nan_under_zeros_when_no_other_tap_meets_the_image():
    got = faltung.convolve([[1, np.nan, 1]], [[1, 1, 1], [0, 0, 0], [0, 0, 0]], border="zeros")
    assert got.tolist() == [[0, 0, 0]]


@given(st.integers(0, 2**32))
def test_sparse_kernels_on_tiny_arrays_with_holes(seed):
    rng = np.random.default_rng(seed)
    image = rng.choice([1, 2, np.nan, np.inf], rng.integers(1, 4, 2))
    kernel = rng.choice([0, 0, 0, 1, -1], rng.integers(1, 7, 2))
    for border in ["zeros", "edge"]:
        truth = by_shifts(image, kernel, border=border)
        np.testing.assert_allclose(faltung.convolve(image, kernel, border=border), truth, 0, 1e-13)


def test_factors_beyond_float32():
    got = faltung.convolve(np.ones((9, 9), "f4"), (np.full(40, 2.0**-170), np.full(40, 2.0**170)))
    assert (got == 1600).all()


def test_a_dilated_window_of_bytes_needs_no_workspace_of_its_size():
    image, kernel = np.ones((1000, 1000), "u1"), np.ones((3, 3))
    assert (faltung.conv2d(image, kernel, dilation=490, max_workspace=1 << 20) == 9).all()
