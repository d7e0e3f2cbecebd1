"""Missing values in `convolve` and its lazy form, against sums in long double."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import sums_along
from test_convolve import BORDERS, scrambled

import faltung
import faltung.dask
import scenes


def truth_of(values, kernel, axes, border="reflect", fill=0, missing="ignore"):
    """The result, and the size that its error is measured by."""
    widths = [(0, 0)] * values.ndim
    for axis, size in zip(axes, kernel.shape, strict=True):
        widths[axis] = (size - 1) // 2, size // 2
    constant = {"mode": "constant", "constant_values": fill}
    how = constant if border in ("zeros", "constant") else {"mode": border}
    padded = np.pad(values.astype(float), widths, **how)
    known, taps = np.nan_to_num(padded), np.flip(kernel).astype(float)
    sums, sizes = sums_along(known, taps, axes), sums_along(abs(known), abs(taps), axes)
    if missing == "spread":
        return np.where(sums_along(np.isnan(padded), taps != 0, axes) > 0, np.nan, sums), sizes
    with np.errstate(invalid="ignore", divide="ignore"):
        gain = taps.sum() / sums_along(~np.isnan(padded), taps, axes)
        return sums * gain, sizes * gain


def assert_within(got, truth, sizes):
    np.testing.assert_array_equal(np.isnan(got), np.isnan(truth))
    present = ~np.isnan(truth)
    tolerance = 2e-4 if got.dtype == "f4" else 2e-10
    assert (
        abs(got - truth)[present] <= tolerance * sizes[present] + np.finfo(got.dtype).tiny
    ).all()


@settings(max_examples=400)
@given(st.integers(0, 2**32))
def test_any_type_strides_axes_border_and_mask(seed):
    rng = np.random.default_rng(seed)
    shape = [rng.choice([1, 3, 9, 30]) for _ in range(rng.integers(1, 5))]
    axes = rng.permutation(len(shape))[: rng.integers(1, 4)].tolist()
    if rng.random() < 0.15 and len(axes) < 3:
        shape = [rng.integers(150, 330) if i in axes else min(n, 2) for i, n in enumerate(shape)]
    factors = tuple(rng.integers(0, 4, rng.integers(1, 6)) + np.float64(0) for _ in axes)
    for factor in factors:
        factor[0] = rng.choice([1, 0.3])
    whole = np.einsum(*(x for i, f in enumerate(factors) for x in (f, [i])), range(len(axes)))
    kernel = (
        factors
        if rng.integers(2)
        else whole * rng.choice([1, -1]) * rng.integers(1, 3, whole.shape)
    )
    whole = whole if kernel is factors else kernel
    values = rng.integers(0, 200, shape).astype(rng.choice(["f4", "f8", "u1", "i4", "f2"]))
    hidden = rng.random(shape[rng.integers(len(shape)) :]) < rng.choice([0, 0.05, 0.9])
    marked = np.where(hidden, np.nan, values)
    options = {"border": str(rng.choice(BORDERS)), "missing": str(rng.choice(["ignore", "spread"]))}
    options["fill"] = rng.choice([0, 3, np.nan]) if options["border"] == "constant" else 0
    given_as = rng.integers(3)
    if given_as == 0:
        image, mask = scrambled(values, rng), scrambled(hidden, rng)
    elif given_as == 1:
        image, mask = np.ma.array(values, mask=np.isnan(marked)), None
    else:
        image, mask = scrambled(marked.astype(rng.choice(["f4", "f8"])), rng), None
    got = faltung.convolve(image, kernel, axes=axes, mask=mask, threads=3, **options)
    truth, sizes = truth_of(marked, whole, axes, **options)
    assert_within(np.ma.getdata(got), truth, sizes)
    assert np.ma.isMaskedArray(got) == (given_as == 1)
    np.testing.assert_array_equal(np.ma.getmaskarray(got), np.isnan(truth) & (given_as == 1))
    alone = faltung.convolve(image, kernel, axes=axes, mask=mask, threads=1, **options)
    np.testing.assert_array_equal(np.ma.getdata(got), np.ma.getdata(alone))


@pytest.mark.parametrize("precision", ["auto", "fast"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scene", ["Photograph", "Stars", "Mask"])
def test_a_hole_wider_than_the_kernel_stays_a_hole(scene, dtype, precision, rng):
    image = scenes.SCENES[scene](150, rng).astype(dtype)
    image[rng.random(image.shape) < 0.01] = image[30:80, 60:130] = np.nan
    for kernel in scenes.disk(10), scenes.tilted_gaussian(10), scenes.tilted_gaussian(10) ** 4:
        got = faltung.convolve(image, kernel, missing="ignore", precision=precision)
        assert np.isnan(got[40:70, 70:120]).all()
        assert_within(got, *truth_of(image, kernel, (0, 1)))


def test_an_infinity_is_present():
    got = faltung.convolve([1, np.nan, np.inf, 3, np.nan, 5], [1, 0, 1], missing="ignore")
    np.testing.assert_array_equal(got, [np.nan, np.inf, 6, np.inf, 8, np.nan])


def test_masked_integers_and_outputs():
    counts = np.ma.array([2, 9, 9, 9, 4], "u1", mask=[0, 1, 1, 1, 0])
    out = np.ma.zeros(5, "i2")
    options = {"missing": "ignore", "border": "edge"}
    assert faltung.convolve(counts, [1, 1, 1], out=out, **options) is out
    assert out.tolist() == [6, 6, None, 12, 12]
    both = faltung.convolve(counts, [1, 1, 1], mask=[1, 0, 0, 0, 0], dtype="u1", **options)
    assert (both.dtype, both.tolist()) == ("u1", [None, None, None, 12, 12])
    assert counts.mask.tolist() == [0, 1, 1, 1, 0]


@pytest.mark.parametrize("convolve", [faltung.convolve, faltung.dask.convolve])
@pytest.mark.parametrize(
    ("kernel", "options", "error", "message"),
    [
        ([1, -1], {"missing": "ignore"}, ValueError, "one sign .* has both signs"),
        ([0, 0], {"missing": "ignore"}, ValueError, "all zero"),
        ([1, np.nan], {"missing": "ignore"}, ValueError, "not finite"),
        ([1], {"missing": "drop"}, ValueError, 'missing must be "spread" or "ignore"'),
        ([1], {"mask": [True, False]}, ValueError, r"mask \(2,\) does not fit"),
        ([1], {"mask": [0.5] * 3}, TypeError, "mask must hold booleans"),
    ],
)
def test_errors(convolve, kernel, options, error, message):
    with pytest.raises(error, match=message):
        convolve(np.ones(3, "u1"), kernel, **options)


@pytest.mark.parametrize("missing", ["ignore", "spread"])
@pytest.mark.parametrize(("border", "fill"), [("wrap", 0), ("zeros", 0), ("constant", np.nan)])
def test_dask(missing, border, fill, rng):
    heights = rng.integers(0, 3000, (60, 70), "i2")
    sea = rng.random(heights.shape) < 0.01
    sea[20:45, :30] = True
    options, kernel = {"missing": missing, "border": border, "fill": fill}, scenes.disk(4)
    truth = truth_of(np.where(sea, np.nan, heights), kernel, (0, 1), **options)
    lazy = da.from_array(heights, (17, 25))
    plain = faltung.dask.convolve(lazy, kernel, mask=da.from_array(sea, 40), **options)
    masked = faltung.dask.convolve(da.ma.masked_array(lazy, sea), kernel, **options).compute()
    assert (plain.dtype, plain.chunks, masked.dtype) == ("f4", lazy.chunks, "f4")
    assert_within(plain.compute(), *truth)
    assert_within(masked.data, *truth)
    np.testing.assert_array_equal(masked.mask, np.isnan(truth[0]))
