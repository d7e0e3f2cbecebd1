"""Template matching in faltung.cv and faltung.skimage."""

import cv2
import numpy as np
import pytest
import skimage.feature
from agreement import arrays, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import faltung.skimage
import scenes
from faltung import cv


def scores(image, template, method):
    """In long double. Both have channels on their last axis."""
    space = tuple(range(template.ndim - 1))
    x = sliding_window_view(image.astype(np.longdouble), template.shape[:-1], space)
    t = np.moveaxis(template.astype(np.longdouble), -1, 0)
    within, every = tuple(range(-len(space), 0)), tuple(range(-t.ndim, 0))
    if method >= cv.TM_CCOEFF:
        x, t = (each - each.min(within, keepdims=True) for each in (x, t))
        x, t = (each - each.mean(within, keepdims=True) for each in (x, t))
    sums = ((x - t) ** 2 if method < cv.TM_CCORR else x * t).sum(every)
    if method % 2 == 0:
        return sums.astype(float)
    norms = np.sqrt((x * x).sum(every) * (t * t).sum())
    ratios = np.where(norms > 0, sums / np.where(norms > 0, norms, 1), method < cv.TM_CCORR)
    return ratios.clip(-1, 1).astype(float)


@settings(max_examples=400)
@given(
    data=st.data(),
    dtype=st.sampled_from(["u1", "f4"]),
    channels=st.sampled_from([(), (), (1,), (3,)]),
    method=st.integers(0, 5),
)
def test_against_opencv_and_the_definition(data, dtype, channels, method):
    image, template = (
        data.draw(arrays(shapes(2, most, 2).map(lambda size: size + channels), st.just(dtype), 255))
        for most in (45, 12)
    )
    try:
        expected = cv2.matchTemplate(image, template, method)
    except cv2.error:
        with pytest.raises(cv2.error):
            cv.matchTemplate(image, template, method)
        return
    got = cv.matchTemplate(image, template, method)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    scale = 1 if method % 2 else template.size * float(np.abs(image).max()) ** 2
    np.testing.assert_allclose(got, expected, 0, 1e-3 * scale)
    arrays_by_size = sorted(np.atleast_3d(image, template), key=np.size, reverse=True)
    np.testing.assert_allclose(got, scores(*arrays_by_size, method), 1e-7, 1e-10 * scale)


@settings(max_examples=200)
@given(
    data=st.data(),
    rank=st.sampled_from([2, 2, 3]),
    pad_input=st.booleans(),
    mode=st.sampled_from(["constant", "reflect", "wrap", "linear_ramp", "mean"]),
    constant_values=st.sampled_from([0, 3]),
)
def test_against_scikit_image(data, rank, **options):
    types = st.sampled_from(["f8", "f4", "u1", "i4", ">f8"])
    image = data.draw(arrays(shapes(rank, 40 if rank == 2 else 12, 6), types))
    template = data.draw(arrays(shapes(rank, 6, 3), st.just("f8")))
    expected = skimage.feature.match_template(image, template, **options)
    got = faltung.skimage.match_template(image, template, **options)
    assert got.dtype == expected.dtype
    np.testing.assert_allclose(got, expected, 0, 1e-3 if got.dtype == "f4" else 1e-9)


@pytest.mark.parametrize(
    ("scene", "dtype", "offset"),
    [
        ("Photograph", "f4", 0),
        ("Photograph", "f4", 1e4),
        ("Photograph", "f8", 1e12),
        ("Stars", "f4", 0),
        ("Mask", "f4", 1e6),
        ("Sparse counts", "f8", 0.1),
    ],
)
def test_flat_regions_and_offsets_give_no_false_peaks(scene, dtype, offset, rng):
    image = scenes.SCENES[scene](512, rng)[200:290]
    image[40:75, 100:180] = image[40, 100]
    image[5:20, 420:440] += rng.random((15, 20))
    image = (image + offset).astype(dtype)
    template = image[4:21, 418:441]
    got = faltung.skimage.match_template(image, template)
    np.testing.assert_allclose(got, scores(image[..., None], template[..., None], 5), 0, 1e-6)
    assert np.unravel_index(got.argmax(), got.shape) == (4, 418)
    assert np.abs(got).max() <= 1
    assert (got[40:59, 100:158] == 0).all()


@pytest.mark.skipif(np.finfo(np.longdouble).maxexp <= 1024, reason="the truth needs more range")
@pytest.mark.parametrize("scene", ["Photograph", "Stars", "Mask"])
@pytest.mark.parametrize("scale", [1e-310, 1e-170, 1e-121, 1, 1e120, 1e170, 1e300])
def test_values_whose_squares_leave_float64(scene, scale, rng):
    image = scenes.SCENES[scene](512, rng)[200:250, :240].astype(float)
    image[5:20, 20:40] += rng.random((15, 20))
    image /= image.max()
    template = image[4:15, 18:31] * scale
    image *= np.repeat([scale, 1e-300, 1, 1e200, 1e-140, 1e140], 40)
    image[40, 100], image[30, 140] = np.finfo(float).min, np.nan
    spoilt = sliding_window_view(np.isnan(image), template.shape).any((2, 3))
    slacks = dict.fromkeys([cv.TM_SQDIFF_NORMED, cv.TM_CCORR_NORMED, cv.TM_CCOEFF_NORMED], 1e-9)
    if scale < 1e150:  # Past that, one rounding of the template's squares is infinite.
        slacks[cv.TM_SQDIFF] = 1e-12 * np.square(template).sum()
    for method, slack in slacks.items():
        got = np.empty(spoilt.shape)
        faltung._core.match_template(image, template, got, method // 2, method % 2 == 1, False)
        with np.errstate(over="ignore", invalid="ignore"):
            expected = scores(image[..., None], template[..., None], method)
        np.testing.assert_allclose(got, np.where(spoilt, np.nan, expected), 1e-9, slack)


def test_a_nan_spoils_only_its_own_windows(normal):
    image = normal(80, 90)
    image[40, 50] = np.nan
    for method in range(6):
        spoilt = np.isnan(cv.matchTemplate(image, image[:20, :10], method))
        assert spoilt[21:41, 41:51].all()
        assert spoilt.sum() == 200


def test_flat_templates_masks_and_errors(normal):
    image, flat = normal(30, 30), np.full((5, 5), 0.1, "f4")
    assert (cv.matchTemplate(image, flat, cv.TM_CCOEFF_NORMED) == 1).all()
    assert (faltung.skimage.match_template(image, flat) == 0).all()
    arguments = image, image[:5, :5], cv.TM_CCORR_NORMED, None, np.eye(5, dtype="f4")
    np.testing.assert_array_equal(cv.matchTemplate(*arguments), cv2.matchTemplate(*arguments))
    for bad in (image, flat, 6), (image, flat.astype("u1"), 0), (image.astype(float), flat, 0):
        with pytest.raises(cv2.error, match="matchTemplate: "):
            cv.matchTemplate(*bad)
    with pytest.raises(ValueError, match="larger than template"):
        faltung.skimage.match_template(flat, image)
