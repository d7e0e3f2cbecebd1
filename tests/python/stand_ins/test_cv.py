"""faltung.cv against OpenCV."""

import cv2
import numpy as np
import pytest
from agreement import agree, arrays, shapes
from hypothesis import given, settings
from hypothesis import strategies as st

from faltung import cv

# The depths that OpenCV's manual lists for each type.
DEPTHS = {
    "u1": [-1, cv2.CV_16S, cv2.CV_32F, cv2.CV_64F],
    "u2": [-1, cv2.CV_32F, cv2.CV_64F],
    "i2": [-1, cv2.CV_32F, cv2.CV_64F],
    "f4": [-1, cv2.CV_32F],
    "f8": [-1, cv2.CV_64F],
}
BORDERS = [0, 1, 2, 4, 4 | cv2.BORDER_ISOLATED]


def test_the_constants_are_opencvs():
    names = [name for name in vars(cv) if name.startswith(("BORDER_", "CV_", "TM_"))]
    assert len(names) == 22
    assert [getattr(cv, name) for name in names] == [getattr(cv2, name) for name in names]


@settings(max_examples=600)
@given(
    data=st.data(),
    dtype=st.sampled_from(list(DEPTHS)),
    channels=st.sampled_from([(), (), (1,), (3,), (4,), (6,)]),
    kernel=arrays(shapes(2, 6) | shapes(2, 20) | shapes(1, 7), st.sampled_from(["f4", "f8", "i4"])),
    anchor=st.just((-1, -1)) | st.tuples(st.integers(-1, 4), st.integers(-1, 4)),
    delta=st.sampled_from([0, 0, 7, -0.25]),
    border=st.sampled_from(BORDERS),
)
def test_against_the_original(data, dtype, channels, kernel, anchor, delta, border):
    image = data.draw(arrays(shapes(2, 40).map(lambda size: size + channels), st.just(dtype), 255))
    depth = data.draw(st.sampled_from(DEPTHS[dtype]))
    options = {"anchor": anchor, "delta": delta, "borderType": border}
    slack = int(kernel.dtype.kind == "f" or kernel.size > 49)  # OpenCV's own FFT is inexact.
    agree(cv.filter2D, cv2.filter2D, image, depth, kernel, slack=slack, single=True, **options)


@settings(max_examples=300)
@given(
    data=st.data(),
    dtype=st.sampled_from(list(DEPTHS)),
    channels=st.sampled_from([(), (), (1,), (3,)]),
    kernel=arrays(shapes(2, 8), st.sampled_from(["f4", "f8"])),
    border=st.sampled_from(BORDERS),
)
def test_small_filters_with_plain_arguments(data, dtype, channels, kernel, border):
    """These take the native shortcut."""
    image = data.draw(arrays(shapes(2, 20).map(lambda size: size + channels), st.just(dtype), 255))
    agree(cv.filter2D, cv2.filter2D, image, -1, kernel, slack=1, single=True, borderType=border)


@settings(max_examples=800)
@given(
    data=st.data(),
    name=st.sampled_from(["GaussianBlur", "blur", "boxFilter", "sepFilter2D"]),
    dtype=st.sampled_from(list(DEPTHS)),
    channels=st.sampled_from([(), (), (1,), (3,), (4,)]),
    ksize=st.tuples(*[st.sampled_from([0, 1, 3, 3, 4, 5, 7, 9, 11, 31, 51])] * 2),
    border=st.sampled_from(BORDERS),
)
def test_separable_filters(data, name, dtype, channels, ksize, border):
    size = st.tuples(st.integers(2, 40), st.integers(2, 40) | st.integers(128, 200))
    image = data.draw(arrays(size.map(lambda size: size + channels), st.just(dtype), 255))
    options = {"borderType": border}
    if name == "GaussianBlur":
        sigmas = st.sampled_from([0, 0.4, 1, 2.5, 10])
        options |= {"ksize": ksize, "sigmaX": data.draw(sigmas), "sigmaY": data.draw(sigmas)}
    else:
        ksize = max(ksize[0], 1), max(ksize[1], 1)
        options["anchor"] = tuple(data.draw(st.integers(-1, each - 1)) for each in ksize)
    if name in ("boxFilter", "sepFilter2D"):
        options["ddepth"] = data.draw(st.sampled_from(DEPTHS[dtype]))
    if name == "sepFilter2D":
        kind = st.just(data.draw(st.sampled_from(["f4", "f8"])))
        vectors = (arrays(st.just((each,)), kind) for each in ksize)
        options["kernelX"], options["kernelY"] = (data.draw(each) / 4 for each in vectors)
        options["delta"] = data.draw(st.sampled_from([0, 7, -0.25]))
    elif name != "GaussianBlur":
        options |= {"ksize": ksize} | (
            {} if name == "blur" else {"normalize": data.draw(st.booleans())}
        )
    agree(getattr(cv, name), getattr(cv2, name), image, slack=1, single=True, **options)


@pytest.mark.parametrize("kernel", [np.array([1.0, 2, 4]), (1.0, 2.0, 4.0), cv2.UMat(np.eye(3))])
@pytest.mark.parametrize("kind", [np.asarray, cv2.UMat])
def test_a_kernel_of_one_axis_a_tuple_and_a_umat(kernel, kind, normal):
    image = kind(normal(9, 11))
    got, expected = (each.filter2D(image, -1, kernel) for each in (cv, cv2))
    assert type(got) is type(expected)
    np.testing.assert_allclose(cv2.UMat(got).get(), cv2.UMat(expected).get(), atol=1e-5)


def test_a_umat_goes_to_opencv():
    blurred = cv.GaussianBlur(cv2.UMat(np.full((9, 9), 7, np.uint8)), (3, 3), 0)
    assert (blurred.get() == 7).all()


@pytest.mark.parametrize(
    "changes",
    [
        {"src": None},
        {"src": np.ones((0, 3), np.uint8)},
        {"src": np.ones((3, 3), complex)},
        {"src": [[1, 2]]},
        {"ddepth": 1.5},
        {"kernel": "box"},
        {"anchor": (1,)},
        {"anchor": (3, 0)},
        {"delta": "1x"},
        {"borderType": cv2.BORDER_TRANSPARENT},
    ],
)
def test_errors_are_opencvs(changes):
    arguments = {"src": np.ones((5, 5), np.uint8), "ddepth": -1, "kernel": np.ones((3, 3))}
    for function in cv2.filter2D, cv.filter2D:
        with pytest.raises(cv2.error):
            function(**{**arguments, **changes})


def test_even_kernels_saturation_and_dst():
    ramp, taps = np.float32([[1, 2, 3, 4]]), np.float32([[1, 10]])
    assert cv.filter2D(ramp, -1, taps, borderType=0).tolist() == [[10, 21, 32, 43]]
    assert cv.filter2D(np.uint8([[200, 200]]), -1, np.ones((1, 2))).tolist() == [[255, 255]]
    assert cv.filter2D(ramp[:, :3], -1, np.ones((1, 9))).tolist() == [[17, 18, 19]]
    assert cv.filter2D(ramp, -1, taps, ramp, borderType=cv.BORDER_WRAP) is ramp
    assert ramp.tolist() == [[14, 21, 32, 43]]


@pytest.mark.parametrize("size", [3, 31])
def test_a_nan_under_a_zero_tap_is_skipped(size):
    image, kernel = np.ones((128, 128), np.float32), np.eye(size)
    image[64, 64] = np.nan
    result = cv.filter2D(image, -1, kernel)
    assert np.isnan(result).sum() == size
    np.testing.assert_allclose(result[~np.isnan(result)], size, rtol=1e-5)


@pytest.mark.parametrize("kernel", [np.float32([1, 2, 4]), (1.0, 2.0, 4.0)])
def test_a_kernel_of_one_axis_is_the_installed_opencvs(kernel, normal):
    agree(cv.filter2D, cv2.filter2D, normal(6, 7), -1, kernel, single=True)


@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, np.flip, lambda a: a[..., 0]])
def test_delta_is_added_once_in_any_layout(view, rng):
    image = view(rng.integers(0, 256, (200, 300, 3), np.uint8))
    taps = np.float32([-1, 0, 1]), np.float32([1, 2, 1])
    agree(cv.sepFilter2D, cv2.sepFilter2D, image, cv.CV_16S, *taps, delta=128)


@pytest.mark.parametrize("shape", [(20, 30, 1), (1, 30), (30,)])
@pytest.mark.parametrize("border", [0, 4, cv.BORDER_ISOLATED])
def test_thin_images_in_place(shape, border, normal):
    expected = (image := normal(*shape)).copy()
    for library, array in (cv2, expected), (cv, image):
        library.blur(array, (5, 3), array, borderType=border)
    np.testing.assert_allclose(image, expected, 0, 1e-6)
