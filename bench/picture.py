"""Draws docs/star-field.png: a star field with dead pixels, blurred by faltung and by SciPy."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy.signal import fftconvolve

import faltung
from workloads import Array

SIDE = 300
CAPTION = 22


def panel(values: Array, title: str) -> Image.Image:
    """Gray by the logarithm; NaNs are orange, and negative values blue."""
    with np.errstate(invalid="ignore"):
        gray = np.nan_to_num(np.log10(1 + np.maximum(values, 0) * 8) / 5).clip(0, 1) ** 0.7
    pixels = np.repeat((255 * gray).astype(np.uint8)[..., None], 3, axis=-1)
    pixels[np.isnan(values)] = 230, 140, 30
    pixels[values < 0] = 40, 110, 230
    image = Image.new("RGB", (SIDE, SIDE + CAPTION), "white")
    image.paste(Image.fromarray(pixels), (0, CAPTION))
    ImageDraw.Draw(image).text((2, 3), title, fill="black", font_size=14)
    return image


def main() -> None:
    rng = np.random.default_rng(4)
    sky = np.full((SIDE, SIDE), 0.05, np.float32)
    sky.flat[rng.integers(sky.size, size=70)] = 10 ** rng.uniform(1, 5, 70)
    sky[90, 200] = 1e9
    sky.flat[rng.integers(sky.size, size=4)] = np.nan
    psf = np.exp(-(np.hypot(*np.ogrid[-12:13, -12:13]) ** 2) / 8).astype(np.float32)
    psf /= psf.sum()
    panels = [
        panel(faltung.conv2d(sky, psf, padding="same", algorithm="fft"), "faltung's FFT"),
        panel(fftconvolve(sky, psf, "same"), "fftconvolve"),
        panel(fftconvolve(np.nan_to_num(sky), psf, "same"), "fftconvolve, dead pixels set to 0"),
    ]
    picture = Image.new("RGB", (len(panels) * (SIDE + 6) - 6, SIDE + CAPTION), "white")
    for index, each in enumerate(panels):
        picture.paste(each, (index * (SIDE + 6), 0))
    picture.quantize(128).save(Path(__file__).parents[1] / "docs/star-field.png", optimize=True)


if __name__ == "__main__":
    main()
