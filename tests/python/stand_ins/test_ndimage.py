"""faltung.ndimage against scipy.ndimage."""

import importlib
import sys

import numpy as np
import pytest
import scipy.ndimage
from agreement import INTEGERS, agree, arrays, is_single, parameters, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

from faltung import cv, ndimage, signal

NAMES = st.sampled_from(["convolve", "correlate"])
MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
ALL_MODES = st.sampled_from([*MODES * 3, "grid-mirror", "grid-constant", "grid-wrap", "symmetric"])


def both(name):
    return getattr(ndimage, name), getattr(scipy.ndimage, name)


@pytest.mark.parametrize("name", ndimage.__all__)
def test_signatures(name):
    ours, theirs = map(parameters, both(name))
    assert ours == theirs


@settings(max_examples=1000)
@given(
    data=st.data(),
    name=NAMES,
    rank=st.sampled_from([1, 2, 2, 2, 3]),
    output=st.sampled_from([None] * 5 + [np.float32, np.float64, np.int16, "u1", np.complex128]),
    mode=ALL_MODES,
    cval=st.sampled_from([0, 0, 2, -1.5]),
)
def test_against_the_original(data, name, rank, output, mode, cval):
    axes = data.draw(st.none() | st.lists(st.integers(0, rank - 1), min_size=1, unique=True))
    count = rank if axes is None else len(axes)
    # SciPy misreads the border under kernels of more than four times the image.
    image = data.draw(arrays(shapes(rank, 24 if rank < 3 else 6, 3)))
    weights = data.draw(arrays(shapes(count, 11 if rank < 3 else 3) | shapes(2, 3)))
    origin = data.draw(st.just(0) | st.integers(-2, 2) | st.tuples(*[st.integers(-1, 1)] * count))
    whole = image.dtype.kind in "biu" and weights.dtype.kind in "biu" and cval != -1.5
    arguments = image, weights, output, mode, cval, origin
    agree(*both(name), *arguments, axes=axes, slack=int(not whole), single=is_single(image))


@given(
    image=arrays(shapes(2, 70, 40), st.sampled_from(INTEGERS[:6]), 2**31),
    weights=arrays(shapes(2, 25, 9), st.sampled_from(["i2", "f8"]), 1000),
    mode=st.sampled_from(MODES),
)
def test_integers_under_large_kernels(image, weights, mode):
    if weights.dtype.kind == "f":
        weights = np.abs(weights) / np.abs(weights).sum()
    elif image.itemsize == 4:  # Past 32 bits SciPy's cast is undefined.
        image = image // 2**20
    agree(*both("convolve"), image, weights, mode=mode, slack=int(weights.dtype.kind == "f"))


@given(name=NAMES, seed=st.integers(0, 1000), size=st.sampled_from([3, 8, 21]))
def test_non_finite_pixels_are_skipped_under_zero_taps(name, seed, size):
    rng = np.random.default_rng(seed)
    image, weights = rng.standard_normal((60, 70)), rng.standard_normal((size, size))
    image.flat[rng.integers(image.size, size=6)] = rng.choice([np.nan, np.inf, -np.inf], 6)
    weights[rng.random(weights.shape) < 0.5] = rng.choice([0, 1e-17])
    agree(*both(name), image, weights)


@settings(max_examples=300)
@given(
    name=NAMES,
    image=arrays(shapes(2, 20, 3), st.sampled_from(["f4", "f8", ">f4"])),
    weights=arrays(shapes(2, 8), st.sampled_from(["f4", "f8"])),
    tap=st.sampled_from([1, 1, 0, 1e-17, np.inf, np.nan]),
    mode=ALL_MODES,
)
def test_small_filters_with_plain_arguments(name, image, weights, tap, mode):
    """These take the native shortcut, unless a tap is odd."""
    image, weights = image.copy(), weights.copy()[::-1].T
    image[1, 1], weights[-1, 0] = np.nan, tap
    agree(*both(name), image, weights, mode=mode, single=is_single(image))


@pytest.mark.parametrize("shape", [(5,), (2, 3, 4)])
def test_a_tiny_tap_is_skipped_wherever_it_lies(rng, shape):
    image = rng.standard_normal((9,) * len(shape))
    image[(4,) * len(shape)] = np.nan
    for place in np.ndindex(shape):
        weights = np.ones((*shape, 2))[::-1, ..., 0]
        weights[place] = 1e-17
        agree(*both("correlate"), image, weights)


def test_even_kernels_wide_borders_and_bytes():
    ramp = [1, 2, 3, 4]
    assert ndimage.convolve(ramp, [1, 10], mode="constant").tolist() == [12, 23, 34, 40]
    assert ndimage.correlate(ramp, [1, 10], mode="constant").tolist() == [10, 21, 32, 43]
    assert [ndimage.convolve([1, 2, 3], np.ones(9), mode=mode).tolist() for mode in MODES] == [
        [20, 18, 16],
        [6, 6, 6],
        [16, 18, 20],
        [17, 18, 19],
        [18, 18, 18],
    ]
    assert ndimage.convolve([[5]], np.ones((3, 3)), mode="mirror").tolist() == [[45]]
    assert ndimage.convolve(np.uint8([200, 200]), [1, 1]).tolist() == [144, 144]


@pytest.mark.parametrize("mode", MODES)
def test_a_long_signal(normal, mode):
    agree(*both("correlate"), normal(9001, 1), normal(700, 1), None, mode, 2, (9, 0), single=True)


def test_a_flat_image_stays_flat():
    for level in 1, 100, 255:
        blurred = ndimage.convolve(np.full((200, 200), level, np.uint8), np.ones((21, 21)) / 441)
        assert (blurred == level).all()


def test_output_arrays(normal):
    image, weights = normal(30, 40), normal(5, 4)
    expected = scipy.ndimage.convolve(image, weights)
    assert ndimage.convolve(image, weights, image) is image
    np.testing.assert_allclose(image, expected, atol=1e-5)
    for output in np.empty((3, 3)), np.broadcast_to(0.0, image.shape):
        agree(*both("convolve"), image, weights, output)
    agree(*both("convolve"), image[:0], weights)


def test_other_names_are_the_originals(monkeypatch):
    assert ndimage.median_filter is scipy.ndimage.median_filter
    assert signal.medfilt is importlib.import_module("scipy.signal").medfilt
    assert cv.imread is importlib.import_module("cv2").imread
    assert not hasattr(ndimage, "nonsense")
    assert not hasattr(ndimage, "__path__")
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(AttributeError, match="cv2 cannot be imported"):
        _ = cv.imread
