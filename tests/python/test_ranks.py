"""Signals and volumes. Truth is PyTorch's direct sum in float64, or NumPy's in long double."""

import inspect
import itertools
import math
import pickle

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_close, sums_along

import faltung

CALLS = {1: faltung.conv1d, 3: faltung.conv3d}


def truth(x, w, bias=None, *options):
    tensors = [None if each is None else torch.tensor(each).double() for each in (x, w, bias)]
    return getattr(torch, f"conv{w.ndim - 2}d")(*tensors, *options).numpy()


@pytest.mark.parametrize("rank", CALLS)
def test_the_arguments_are_conv2ds(rank):
    for owner in faltung, faltung.ResultCache():
        function = getattr(owner, f"conv{rank}d")
        assert inspect.signature(function) == inspect.signature(faltung.conv2d)
    assert pickle.loads(pickle.dumps(CALLS[rank])) is CALLS[rank]


@pytest.mark.parametrize("rank", CALLS)
@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "f2"])
@pytest.mark.parametrize("last", [False, True])
def test_every_shape_type_and_layout(rank, dtype, last, rng):
    x = (rng.random((2, 4, *(9, 12, 40)[-rank:])) * 9).astype(dtype)
    x = np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1) if last else x
    w, bias = rng.standard_normal((6, 2, *(3, 4, 5)[-rank:])), rng.standard_normal(6)
    options = (2, 1, 3)[-rank:], (1, 0, 2)[-rank:], (2, 1, 1)[-rank:], 2
    expected = truth(x, w, bias, *options)
    result = CALLS[rank](x, w, bias, *options)
    assert_close(result, expected)
    assert (result.strides[1] == result.itemsize) == last
    assert_close(CALLS[rank](x[1], w, bias, *options), expected[1])
    assert_close(CALLS[rank](x[1, 2], w[0, 1], 3), truth(x[1:, 2:3], w[:1, 1:], [3.0])[0, 0])
    cache = faltung.ResultCache()
    for again in (
        pickle.loads(pickle.dumps(faltung.Filter(w, bias, *options)))(x),
        *(getattr(cache, f"conv{rank}d")(x, w, bias, *options) for _ in range(2)),
    ):
        np.testing.assert_array_equal(again, result, strict=True)
    assert (cache.hits, cache.misses) == (1, 1)
    assert faltung.explain(x, w, bias, *options).candidates


def test_arrays_of_three_axes_are_signals_unless_only_a_volume_fits(rng):
    x = rng.standard_normal((6, 8, 20))
    taps, psf = rng.standard_normal((3, 8, 5)), rng.standard_normal((3, 4, 5))
    assert_close(faltung.Filter(taps)(x), truth(x, taps))
    for kernel, options in (psf, {}), (taps, {"rank": 3}), (taps, {"stride": (1, 1, 1)}):
        assert_close(faltung.Filter(kernel, **options)(x), sums_along(x, kernel, (0, 1, 2)))
        assert "(1, 1, 6, 8, 20)" in str(faltung.explain(x, kernel, **options))
    assert_close(faltung.Filter(psf, 2)(x), sums_along(x, psf, (0, 1, 2)) + 2)
    with pytest.raises(ValueError, match="conv1d: input has 8 channels"):
        faltung.conv1d(x, psf)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stride": (1, 2)}, "stride must be a number or a triple"),
        ({"border": "mirror"}, 'border must be "zeros"'),
        ({"dilation": (9, 1, 1)}, r"weight .* spans \(10, 2, 2\)"),
        ({"algorithm": "winograd"}, 'algorithm "winograd" cannot serve .* not 3x3'),
        ({"out": np.empty((3, 3))}, r"out must have shape \(3, 3, 3\)"),
    ],
)
def test_errors_name_the_call(options, message):
    with pytest.raises(ValueError, match=f"^conv3d: {message}"):
        faltung.conv3d(np.ones((4, 4, 4)), np.ones((2, 2, 2)), **options)


@settings(max_examples=150)
@given(
    seed=st.integers(0, 1 << 30),
    order=st.permutations(range(4)),
    mode=st.sampled_from(["same", "valid", "full"]),
    border=st.sampled_from(["edge", "symmetric", "reflect", "wrap", "constant"]),
    dtype=st.sampled_from(["f4", "f8", "u2"]),
    flip=st.booleans(),
    factored=st.booleans(),
)
def test_convolve_along_any_three_axes(seed, order, mode, border, dtype, flip, factored):
    rng = np.random.default_rng(seed)
    x = (100 * rng.random(rng.integers(5, 14, 4))).astype(dtype)
    if dtype != "u2" and seed % 3 == 0:
        x[2, 3, 1, 4] = np.nan
    sizes = rng.integers(1, 6, 3)
    factors = tuple(rng.standard_normal(size) * (rng.random(size) > 0.1) for size in sizes)
    kernel = np.einsum("i,j,k", *factors)
    kernel = kernel if factored else kernel * rng.integers(0, 3, sizes)
    same = [((size - 1) // 2, size // 2)[:: 1 if flip else -1] for size in sizes]
    pads = {"same": same, "valid": None, "full": [(size - 1, size - 1) for size in sizes]}[mode]
    fill = 7 if border == "constant" else 0
    expected = sums_along(
        x,
        np.flip(kernel) if flip else kernel,
        order[:3],
        pads,
        border,
        **{"constant_values": 7} if fill else {},
    )
    options = {"axes": order[:3], "mode": mode, "border": border, "fill": fill, "flip": flip}
    got = faltung.convolve(x, factors if factored else kernel, **options)
    bound = 100 * np.abs(kernel).sum() * (1e-13 if dtype == "f8" else 1e-5)
    np.testing.assert_allclose(got, expected, rtol=0, atol=bound)


def scenes(rng, shape):
    beads = np.zeros(shape, np.float32)
    beads.flat[rng.choice(beads.size, 30)] = 10 ** rng.uniform(2, 7, 30)
    axes = np.ogrid[tuple(map(slice, shape))]
    blob = np.exp(-sum((axis - 9.0) ** 2 for axis in axes) / 18).astype(np.float32)
    holes = rng.random(shape, np.float32)
    holes[rng.random(shape) < 1e-4] = np.nan
    return {
        "beads": beads,
        "beads on a dark ground": beads + rng.random(shape, np.float32),
        "a fading blob": blob,
        "a blob with an edge": np.where(blob > 1e-6, blob, 0),
        "a mask": (blob > 1e-9).astype(np.float32),
        "holes": holes,
    }


@pytest.mark.parametrize("kernel", ["ball", "bell"])
def test_each_output_of_a_scene_keeps_the_promise(kernel, rng):
    z, y, x = np.ogrid[-4:5, -6:7, -6:7]
    radius = 2 * z * z + y * y + x * y + x * x
    taps = (radius < 30 if kernel == "ball" else np.exp(-radius / 4)).astype(np.float32)
    for name, scene in scenes(rng, (20, 40, 44)).items():
        expected = truth(scene[None], taps[None, None], None, 1, "same")[0]
        got = faltung.conv3d(scene, taps, padding="same", algorithm="fft")
        exact = name == "a mask" and kernel == "ball"
        np.testing.assert_allclose(got, expected, 0 if exact else 1e-4, 1e-34, err_msg=name)
        assert (got[expected == 0] == 0).all(), name


def test_a_volume_keeps_to_its_workspace(rng):
    x = np.broadcast_to(np.float32(0), (100, 2048, 2048))
    plan = faltung.explain(x, rng.random((39, 117, 117), np.float32), padding="same", threads=64)
    assert plan.workspace_bytes <= 1 << 30
    assert "along a stack" in plan.candidates[0].detail


@pytest.mark.parametrize(
    ("value", "dtype", "factors"),
    [
        (1e37, "f4", (1, 1, 1 / 729)),
        (1e-200, "f8", (1e-200, 1e200, 1)),
        (1e-30, "f4", (1e-20, 1, 1e20)),
    ],
)
def test_sums_stay_in_range_between_factors(value, dtype, factors):
    for order in itertools.permutations(factors):
        got = faltung.convolve(
            np.full((12, 12, 12), value, dtype), tuple(np.full(9, each) for each in order)
        )
        np.testing.assert_allclose(got, value * (729 * math.prod(factors)), 1e-5)


def test_beads_in_float64(rng):
    x, w = rng.standard_normal((20, 40, 44)), rng.random((7, 11, 11))
    x.flat[rng.choice(x.size, 6)] = 10 ** rng.uniform(8, 30, 6)
    gap = faltung.conv3d(x, w, 5, algorithm="fft") - 5 - sums_along(x, w, (0, 1, 2))
    assert (np.abs(gap) <= 1e-10 * sums_along(np.abs(x), w, (0, 1, 2))).all()


def test_windows_far_larger_than_the_workspace(rng):
    x, w = rng.standard_normal((1, 16, 3, 100, 100)), rng.standard_normal((2, 16, 3, 3, 3))
    options = 1, (1, 40, 40), (1, 40, 40)
    assert_close(
        faltung.conv3d(x, w, None, *options, max_workspace=1 << 20), truth(x, w, None, *options)
    )


def test_a_huge_kernel_is_still_transformed():
    x, w = np.broadcast_to(np.float32(0), (512,) * 3), np.broadcast_to(np.float32(1), (257,) * 3)
    assert faltung.explain(x, w, padding="same").algorithm == "fft"
