"""The separable filters of faltung.ndimage, against SciPy and against sums in long double."""

import numpy as np
import pytest
import scipy.ndimage
from agreement import TYPES, agree, arrays, shapes
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import peak_growth, sums_along

import scenes
from faltung import ndimage
from faltung._dropin import passes

MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]
ANY_MODE = st.sampled_from([*MODES * 5, "grid-mirror", "grid-constant", "grid-wrap", "symm"])
SIGMAS = st.sampled_from([0, 0.1, 0.7, 1.5, 4])
REALS = st.sampled_from(["f4", "f8"])


def both(name):
    return getattr(ndimage, name), getattr(scipy.ndimage, name)


def own_arguments(draw, name, rank):
    def each(values, count):
        return values | st.tuples(*[values] * count)

    if name.endswith("1d") or name in ("sobel", "prewitt"):
        options, count = {"axis": draw(st.integers(-rank, rank))}, rank
    else:
        axes = draw(st.none() | st.lists(st.integers(0, rank - 1), max_size=rank, unique=True))
        options, count = {"axes": axes}, rank if axes is None else len(axes)
    spread = (lambda values: values) if name.endswith("1d") else lambda values: each(values, count)
    options["mode"] = draw(spread(ANY_MODE))
    if name.startswith("gaussian"):
        options["sigma"] = draw(SIGMAS if "magnitude" in name else spread(SIGMAS))
        options["truncate"] = draw(st.sampled_from([4.0, 4.0, 1.5]))
    if name.startswith("gaussian_filter"):
        options["order"] = draw(spread(st.sampled_from([0, 0, 0, 1, 2, 3])))
        options["radius"] = draw(spread(st.sampled_from([None, None, 0, 3])))
    if name.startswith("uniform"):
        options["size"] = draw(spread(st.sampled_from([1, 2, 3, 8, 17, 26, 50])))
    if name.startswith("co"):
        options["weights"] = draw(arrays(shapes(1, 12), st.sampled_from(["f8", "f4", "i4"]), 5))
    if name.startswith(("co", "uniform")):
        options["origin"] = draw(spread(st.sampled_from([0, 0, -1, 1, 4])))
    return options


@pytest.mark.filterwarnings("ignore:promoting specified", "ignore:Casting complex")
@settings(max_examples=1500)
@given(
    data=st.data(),
    name=st.sampled_from(sorted({*ndimage.__all__} - {"convolve", "correlate"})),
    rank=st.sampled_from([1, 2, 2, 2, 3, 4]),
    output=st.sampled_from([None] * 6 + [np.float32, np.float64, np.int16]),
    cval=st.sampled_from([0, 0, 2, -1.5]),
)
def test_against_the_original(data, name, rank, output, cval):
    image = data.draw(arrays(shapes(rank, [300, 60, 14, 6][rank - 1]), REALS | TYPES))
    options = own_arguments(data.draw, name, rank)
    is_whole = np.dtype(output or image.dtype).kind in "iu"
    fractions = name.startswith(("gauss", "uniform")) or image.dtype.kind == "f" or cval == -1.5
    fractions = fractions or np.asarray(options.get("weights", 1)).dtype.kind == "f"
    if is_whole and fractions and (np.any(options.get("order", 0)) or "_filter" not in name):
        output = None if name.endswith("1d") else np.float64  # A later pass would scale a gap of 1.
    slack = (1 if name.endswith("1d") else rank) * int(fractions)
    single = np.dtype(output or image.dtype).char in "fF"
    agree(*both(name), image, output=output, cval=cval, **options, slack=slack, single=single)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("scene", ["Photograph", "Without the sky", "Sparse counts", "Mask"])
def test_each_output_is_right_for_its_own_size(scene, dtype, rng):
    image = scenes.SCENES[scene](330, rng)[:200].astype(dtype)
    bell = np.exp(-0.5 * (np.arange(-80, 81) / 20) ** 2)
    for got, taps in [
        (ndimage.uniform_filter(image, 75, mode="mirror"), np.full(75, 1 / 75)),
        (ndimage.gaussian_filter(image, 20, mode="mirror"), bell / bell.sum()),
        (
            ndimage.gaussian_filter(image, 20, mode="mirror", radius=9),
            bell[71:90] / sum(bell[71:90]),
        ),
    ]:
        truth, sizes = image, np.abs(image)
        for axis in 0, 1:
            pads = [(len(taps) // 2,) * 2]
            truth, sizes = (sums_along(x, taps, [axis], pads, "reflect") for x in (truth, sizes))
        assert (np.abs(got - truth) <= (1.3e-7 if dtype == "f4" else 2e-10) * sizes).all()


@pytest.mark.parametrize("size", [3, 19, 49, 120])
@pytest.mark.parametrize("intruder", [np.nan, np.inf, 1e300])
def test_a_box_keeps_an_outlier_to_its_windows_and_ones_exact(size, intruder):
    image = np.ones((300, 400))
    image[150, 200] = intruder
    changed = ndimage.uniform_filter(image, size) != 1
    first = -((size - 1) // 2)
    assert changed[150 + first :, 200 + first :][:size, :size].all()
    assert changed.sum() == size * size


def test_flat_integers_stay_flat():
    for level in 1, 100, 255:
        flat = np.full((40, 50, 60), level, np.uint8)
        assert (ndimage.gaussian_filter(flat, (1, 2, 40)) == level).all()
        assert (ndimage.uniform_filter(flat, 49) == level).all()


@pytest.mark.parametrize("order", "CF")
def test_each_axis_is_stored_before_the_next(order):
    image = np.zeros((9, 9), np.uint8, order)
    image[4, 3:6] = 2
    for axes, expected in ((0, 1), 0), ((1, 0), 0), ((1,), 2):
        assert ndimage.uniform_filter(image, 3, axes=axes)[4, 4] == expected
    image[4, 3:6] = 2, 2, 5
    assert ndimage.uniform_filter(image, 3, axes=(0, 1))[4, 4] == 0
    assert ndimage.uniform_filter(image, 3, axes=(1, 0))[4, 4] == 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ["gaussian_laplace", "gaussian_gradient_magnitude"])
def test_sums_of_derivatives_in_slabs(name, mode, normal, monkeypatch):
    monkeypatch.setattr(passes, "_SLAB_BYTES", 1)
    for image in normal(101, 9, 7), normal(12, 90).T:
        agree(*both(name), image, 1, mode=mode, cval=2, single=True)


@pytest.mark.parametrize("sigma", [2, 20])
@pytest.mark.parametrize("shape", [(1500, 1500), (30, 300, 310), (5000,)])
def test_in_place(shape, sigma, normal):
    image = normal(*shape)
    expected = ndimage.gaussian_filter(image, sigma)
    if sigma == 2:
        np.testing.assert_allclose(expected, scipy.ndimage.gaussian_filter(image, 2), 0, 1e-7)
    assert ndimage.gaussian_filter(image, sigma, output=image) is image
    np.testing.assert_allclose(image, expected, 0, 1e-7)


def test_no_temporary_has_the_arrays_size():
    start = "from faltung import ndimage as n; x = np.ones((24, 1024, 1024), 'f4'); y = x.copy()"
    work = "n.gaussian_filter(x, (2, 40, 2), output=x); n.gaussian_laplace(x, 2, y)"
    assert peak_growth(start, work) < 80 << 20  # An array takes 96 MiB.


def test_a_box_far_longer_than_the_array(normal):
    agree(*both("uniform_filter"), normal(6, 5), 50_001, origin=1, single=True)
