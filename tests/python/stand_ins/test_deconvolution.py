"""faltung.skimage.richardson_lucy."""

import numpy as np
import pytest
import skimage.feature
import skimage.restoration
from agreement import arrays, parameters, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import peak_growth, richardson_lucy

import faltung.skimage
import scenes


def test_signatures():
    for theirs in skimage.restoration.richardson_lucy, skimage.feature.match_template:
        one, other = map(parameters, (theirs, getattr(faltung.skimage, theirs.__name__)))
        assert one == other


@settings(max_examples=150)
@given(
    data=st.data(),
    rank=st.integers(1, 4),
    num_iter=st.integers(0, 6),
    clip=st.booleans(),
    filter_epsilon=st.sampled_from([None, None, 0.1]),
)
def test_against_the_original(data, rank, **options):
    types = st.sampled_from(["f8", "f4", "u1", "u2", ">f8", "f2"])
    image = abs(data.draw(arrays(shapes(rank, [200, 40, 10, 4][rank - 1]), types))) + 1
    psf = abs(data.draw(arrays(shapes(rank, 9 if rank < 3 else 4), st.just("f8")))) + 0.1
    expected = skimage.restoration.richardson_lucy(image, psf / psf.sum(), **options)
    got = faltung.skimage.richardson_lucy(image, psf / psf.sum(), **options)
    assert got.dtype == expected.dtype
    np.testing.assert_allclose(got, expected, *[1e-4 if got.dtype == "f4" else 1e-10] * 2)


@pytest.mark.parametrize("scene", ["Stars", "Sparse counts", "Photograph"])
def test_each_pixel_is_right_for_its_own_size(scene, rng):
    image, psf = scenes.SCENES[scene](120, rng).astype("f4"), scenes.moffat(8).astype("f4")
    got = faltung.skimage.richardson_lucy(image, psf, 8, clip=False)
    np.testing.assert_allclose(got, richardson_lucy(image, psf, 8, "constant", 0.5), 1e-3, 1e-30)


def test_it_takes_three_arrays_besides_the_image():
    """A small PSF on a plane needs next to no workspace, whatever the processor."""
    start = "from faltung.skimage import richardson_lucy as r; x = np.ones((6144, 4096), 'f4')"
    growth = peak_growth(start, "r(x, np.ones((3, 3)) / 9, 2)")
    assert 2.9 * (96 << 20) < growth < 3.5 * (96 << 20)
