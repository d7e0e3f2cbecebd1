"""faltung.astropy against Astropy."""

import warnings

import astropy.convolution
import astropy.units
import numpy as np
import pytest
from agreement import arrays, parameters, shapes
from astropy.nddata import NDData
from astropy.utils.exceptions import AstropyUserWarning
from hypothesis import given, settings
from hypothesis import strategies as st

import faltung.astropy
import scenes

NAMES = faltung.astropy.__all__


def both(name):
    return getattr(faltung.astropy, name), getattr(astropy.convolution, name)


def outcome(function, *arguments, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*arguments, **options)
    return result, [
        str(each.message)[:50] for each in caught if each.category is AstropyUserWarning
    ]


@pytest.mark.parametrize("name", NAMES)
def test_signatures(name):
    ours, theirs = map(parameters, both(name))
    assert ours == theirs


@settings(max_examples=1200)
@given(
    data=st.data(),
    name=st.sampled_from(NAMES),
    rank=st.sampled_from([1, 2, 2, 3]),
    boundary=st.sampled_from(["fill", "fill", None, "wrap", "extend"]),
    fill_value=st.sampled_from([0.0, 0.0, 2, np.nan]),
    nan_treatment=st.sampled_from(["interpolate", "interpolate", "fill"]),
    normalize_kernel=st.booleans(),
    preserve_nan=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_against_the_original(data, name, rank, seed, **options):
    rng = np.random.default_rng(seed)
    types = st.sampled_from(["f8", "f8", "f4", ">f4", "i2", "u1", "f2"])
    image = data.draw(arrays(shapes(rank, [80, 30, 9][rank - 1]), types)).copy()
    size = rng.integers(0, 4, rank) * 2 + 1 + (rng.random() < 0.2)
    kernel = rng.integers(rng.choice([-1, 0, 1]), 4, size) / 4
    if image.dtype.kind == "f":
        image[rng.random(image.shape) < rng.choice([0, 0.1, 0.9])] = np.nan
        image.flat[0] = rng.choice([1, 1, 1, np.inf])
    hidden = rng.random(image.shape) < 0.2
    if (how := rng.integers(5)) < 2:
        image, options["mask"] = (image, hidden) if how else (np.ma.array(image, mask=hidden), None)
    if name == "convolve_fft":
        options["min_wt"] = rng.choice([0, 0, 0.3001])
    ours, theirs = both(name)
    try:
        expected, told = outcome(theirs, image, kernel, **options)
    except Exception as error:
        with pytest.raises(type(error)):
            outcome(ours, image, kernel, **options)
        return
    got, our_warnings = outcome(ours, image, kernel, **options)
    assert (got.dtype, type(got)) == (expected.dtype, type(expected))
    assert our_warnings == told or np.isinf(got).any()
    if name == "convolve_fft" and not options["min_wt"]:
        # Where the weights sum to zero, its own rounding decides between zero and nonsense.
        expected = np.where(got == 0, 0, expected) if kernel.min() < 0 else expected
    rounding = max(2 * float(np.finfo(got.dtype).eps), 1e-10)
    np.testing.assert_allclose(got, expected, rounding, 1e-9)


@pytest.mark.parametrize("name", NAMES)
def test_stars_with_holes_units_and_kernels(name, rng):
    sky = scenes.stars(200, rng)
    sky[rng.random(sky.shape) < 0.02] = sky[50:90, 60:100] = np.nan
    kernel = astropy.convolution.Moffat2DKernel(3, 2.5, x_size=25, y_size=25)
    direct = outcome(astropy.convolution.convolve, sky, kernel)[0]
    assert np.isnan(direct).sum() >= 16 * 16
    expected = direct if name == "convolve" else np.nan_to_num(direct)
    jansky = astropy.units.Jy
    masked = NDData(np.nan_to_num(sky), mask=np.isnan(sky))
    got = [outcome(getattr(faltung.astropy, name), x, kernel)[0] for x in (sky * jansky, masked)]
    assert got[0].unit == jansky
    for each in got[0].value, got[1]:
        np.testing.assert_allclose(each, expected, 2e-10)


def test_what_goes_to_astropy(normal):
    image, kernel = normal(9, 9), astropy.convolution.Gaussian2DKernel(0.5)
    for options in {"return_fft": True}, {"crop": False}, {"psf_pad": False}, {"fftn": np.fft.fft2}:
        ours, theirs = (outcome(f, image, kernel, **options)[0] for f in both("convolve_fft"))
        np.testing.assert_array_equal(ours, theirs)
    assert faltung.astropy.Box2DKernel is astropy.convolution.Box2DKernel
