"""faltung.signal against scipy.signal."""

import functools
import sys

import numpy as np
import pytest
import scipy.signal
from agreement import INTEGERS, agree, arrays, is_single, parameters, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import assert_close, direct_sum

from faltung import signal

MODES = st.sampled_from(["full", "same", "valid"] * 5 + ["half"])


def both(name):
    return getattr(signal, name), getattr(scipy.signal, name)


@st.composite
def operands(draw, **options):
    rank = draw(st.sampled_from([1, 1, 2, 2, 2, 3, 3, 4, 0]))
    other = draw(st.sampled_from([rank] * 20 + [2]))
    most = 30 if max(rank, other) < 3 else 4
    least = draw(st.sampled_from([1] * 20 + [0]))
    return [draw(arrays(shapes(each, most, least), **options)) for each in (rank, other)]


@pytest.mark.parametrize("name", signal.__all__)
def test_signatures(name):
    ours, theirs = map(parameters, both(name))
    assert ours == theirs


@settings(max_examples=500)
@given(
    name=st.sampled_from(["convolve2d", "correlate2d"]),
    first=arrays(shapes(2, 30)),
    second=arrays(shapes(2, 14) | shapes(2, 14) | shapes(1, 3)),
    mode=MODES,
    boundary=st.sampled_from(["fill", "fill", "wrap", "symm", "circular", "symmetric", "edge"]),
    fillvalue=st.sampled_from([0, 0, 3, -2.5, [7], 1j, [1, 2]]),
)
def test_planes(name, first, second, mode, boundary, fillvalue):
    agree(*both(name), first, second, mode, boundary, fillvalue, single=is_single(first, second))


@settings(max_examples=500)
@given(
    name=st.sampled_from(["convolve", "correlate"]),
    pair=operands(),
    mode=MODES,
    method=st.sampled_from(["auto", "direct", "fft"]),
)
def test_any_rank(name, pair, mode, method):
    ours, theirs = both(name)
    if np.result_type(*pair).char in "?eg" or min(each.size for each in pair) == 0:
        method = "direct"
    if pair[0].ndim > 2:
        method = "direct"
    # SciPy's direct sum is the one that is exact.
    original = functools.partial(theirs, method="direct")
    agree(functools.partial(ours, method=method), original, *pair, mode, single=is_single(*pair))


@settings(max_examples=500)
@given(
    name=st.sampled_from(["fftconvolve", "oaconvolve"]),
    pair=operands(),
    mode=MODES,
    axes=st.none() | st.integers(-2, 2) | st.lists(st.integers(-2, 2), max_size=2),
)
def test_along_axes(name, pair, mode, axes):
    agree(*both(name), *pair, mode, axes, single=is_single(*pair))


@given(
    first=arrays(shapes(2, 60, 20), st.sampled_from(INTEGERS), 2**64),
    second=arrays(shapes(2, 20), st.sampled_from(INTEGERS[:-1]), 2**64),
)
def test_integers_are_exact_and_wrap_around(first, second):
    agree(*both("convolve2d"), first, second, "same", "symm")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("convolve2d", [1, 12, 23, 34]),
        ("fftconvolve", [1, 12, 23, 34]),
        ("correlate2d", [21, 32, 43, 4]),
    ],
)
def test_an_even_kernel(name, expected):
    assert getattr(signal, name)([[1, 2, 3, 4]], [[1, 10]], "same").tolist() == [expected]


def test_bytes_wrap_around():
    pixels = np.full((1, 2), 200, np.uint8)
    assert signal.convolve2d(pixels, np.ones((1, 2), np.uint8), "valid").tolist() == [[144]]


@pytest.mark.parametrize("name", signal.__all__)
@pytest.mark.parametrize("swapped", [False, True])
def test_a_nan_stays_in_its_windows(name, swapped):
    image, kernel = np.ones((256, 256)), np.ones((31, 31))
    image[100, 100] = np.nan
    result = getattr(signal, name)(*((kernel, image) if swapped else (image, kernel)), "valid")
    assert np.isnan(result).sum() == 31 * 31
    np.testing.assert_allclose(result[~np.isnan(result)], 31 * 31, rtol=1e-13)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
@pytest.mark.parametrize("sizes", [(70_001, 64), (20_000, 512), (20_000, 4_800), (5_003, 5_001)])
def test_long_signals(normal, sizes, mode):
    x, w = map(normal, sizes)
    assert_close(signal.oaconvolve(x, w, mode), np.convolve(x.astype(float), w.astype(float), mode))
    x[-1000] = np.nan
    spoilt = np.isnan(np.convolve(x, w, mode))
    np.testing.assert_array_equal(np.isnan(signal.oaconvolve(x, w, mode)), spoilt)


def test_a_stack_of_images(normal):
    x, w = normal(5, 90, 80, 3), normal(1, 21, 22, 3)
    truth = direct_sum(x.transpose(0, 3, 1, 2), w[:, ::-1, ::-1].transpose(3, 0, 1, 2), groups=3)
    assert_close(signal.fftconvolve(x, w, "valid", (1, 2)), truth.transpose(0, 2, 3, 1))


def test_a_wrong_method_and_a_missing_scipy(monkeypatch):
    with pytest.raises(ValueError, match=r"Acceptable method flags .* not 'fast'"):
        signal.convolve([1, 2], [1, 2], method="fast")
    monkeypatch.setitem(sys.modules, "scipy.signal", None)
    assert signal.convolve([1, 2], [1, 2]).tolist() == [1, 4, 4]
    assert signal.convolve(np.ones((2, 2, 2)), np.ones((2, 2, 2)), "valid").tolist() == [[[8]]]
    with pytest.raises(ImportError, match=r"faltung\.signal\.convolve needs SciPy for this call"):
        signal.convolve(np.ones((2, 2, 2, 2)), np.ones((2, 2, 2, 2)))


@pytest.mark.parametrize("seed", range(20))
def test_values_that_are_not_finite_in_both_signals(seed):
    rng = np.random.default_rng(seed)
    first, second = (rng.integers(-2, 3, size).astype(float) for size in (12, 7))
    for each in first, second:
        each[rng.integers(len(each))] = rng.choice([np.nan, np.inf, -np.inf])
    truth = np.convolve(first, second)
    np.testing.assert_allclose(signal.convolve(first, second), truth, atol=1e-13)
