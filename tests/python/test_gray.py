import cv2
import numpy as np
import pytest
from PIL import Image

import faltung

BT601 = [0.299, 0.587, 0.114]


@pytest.fixture(scope="module")
def every_colour():
    codes = np.arange(1 << 24, dtype="<u4").reshape(4096, 4096, 1)
    return np.ascontiguousarray(codes.view(np.uint8)[..., :3])


def test_opencv_bit_for_bit(every_colour):
    for order, code in [("rgb", cv2.COLOR_RGB2GRAY), ("bgr", cv2.COLOR_BGR2GRAY)]:
        got = faltung.rgb_to_gray(every_colour, weights="opencv", order=order)
        assert np.array_equal(got, cv2.cvtColor(every_colour, code))


def test_pillow_bit_for_bit(every_colour):
    got = faltung.rgb_to_gray(every_colour, weights="pillow")
    assert np.array_equal(got, Image.fromarray(every_colour).convert("L"))


@pytest.mark.parametrize(
    ("weights", "parts"),
    [
        ("bt601", (2990, 5870, 1140)),
        ("bt709", (2126, 7152, 722)),
        ("kernelbot", (2989, 5870, 1140)),
    ],
)
def test_every_8_bit_colour_rounds_to_nearest(every_colour, weights, parts):
    exact = every_colour @ np.array(parts, np.int32)
    got = faltung.rgb_to_gray(every_colour, weights=weights).astype(np.int32)
    assert np.abs(10000 * got - exact).max() <= 5000


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1", "u2", ">f4", ">u2"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_types_and_channel_axes(rng, dtype, axis):
    image = (255 * rng.random((5, 37, 4))).astype(dtype)
    got = faltung.rgb_to_gray(np.moveaxis(image, -1, axis).copy(), channel_axis=axis)
    assert got.dtype == image.dtype.newbyteorder("=")
    tolerance = 0.5001 if got.dtype.kind == "u" else 1e-4
    np.testing.assert_allclose(got, image[..., :3] @ BT601, rtol=0, atol=tolerance)


def test_layout_does_not_change_the_bits(rng):
    image = rng.random((40, 101, 3), dtype=np.float32)
    expected = faltung.rgb_to_gray(image)
    assert np.array_equal(faltung.rgb_to_gray(image[..., ::-1].copy(), order="bgr"), expected)
    assert np.array_equal(faltung.rgb_to_gray(np.asfortranarray(image)), expected)


def test_alpha_is_ignored_even_when_nan():
    image = np.tile(np.float32([1, 1, 1, np.nan]), (100, 1))
    np.testing.assert_allclose(faltung.rgb_to_gray(image), 1, rtol=1e-6)


@pytest.mark.parametrize("leading", [(), (0,), (4, 0), (2,) * 7, (2,) * 10])
def test_any_leading_axes(rng, leading):
    image = rng.random((*leading, 3))
    got = faltung.rgb_to_gray(image, weights=np.array([1, 2, 3]))
    assert got.shape == leading
    np.testing.assert_allclose(got, image @ [1, 2, 3])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"image": np.ones((2, 5))},
            ValueError,
            "image (2, 5) must have 3 or 4 channels on axis -1, not 5",
        ),
        (
            {"image": np.ones((2, 3), "i4")},
            TypeError,
            "image must be float32, float64, uint8 or uint16, not int32",
        ),
        ({"image": np.ma.ones((2, 3))}, TypeError, "image is a masked array"),
        ({"weights": "srgb"}, ValueError, 'named weights must be "bt601"'),
        ({"weights": (1, 2)}, ValueError, "weights must be a name or three numbers"),
        ({"weights": None}, TypeError, "weights must be a name or three numbers"),
        ({"order": "gbr"}, ValueError, 'order must be "rgb" or "bgr"'),
        ({"channel_axis": 2}, ValueError, "image (2, 3) has no axis 2"),
        ({"out": np.zeros(3)}, ValueError, "out must have shape (2,), not (3,)"),
    ],
)
def test_errors(change, error, message):
    out = np.zeros(2)
    with pytest.raises(error) as caught:
        faltung.rgb_to_gray(**{"image": np.ones((2, 3)), "out": out, **change})
    assert str(caught.value).startswith(f"rgb_to_gray: {message}")
    assert not out.any()
