"""Smooths a star field over its dead pixels, and then deconvolves it.

With a file's name as its argument it draws the three steps, which needs Matplotlib.
"""

import sys
from typing import Any

import numpy as np

import faltung
from faltung.skimage import richardson_lucy


def draw(steps: dict[str, Any], path: str) -> None:
    from matplotlib import colormaps, colors, pyplot

    figure, panels = pyplot.subplots(1, 3, figsize=(9.6, 3.5), layout="constrained")
    shades = colormaps["gray"].with_extremes(bad="tab:red")
    for panel, (title, image) in zip(panels, steps.items(), strict=True):
        panel.imshow(image[40:-40, 40:-40], shades, colors.LogNorm(90, 2e4, clip=True))
        panel.set(title=title, xticks=[], yticks=[])
    figure.savefig(path, dpi=100)


def main() -> None:
    rng = np.random.default_rng(0)
    sky = np.full((256, 256), 100.0)
    sky[tuple(rng.integers(40, 216, (2, 70)))] = 10 ** rng.uniform(4, 6, 70)
    rows, columns = np.mgrid[-15:16, -15:16]
    psf = (1 + (rows / 2.5) ** 2 + ((columns - rows / 2) / 3) ** 2) ** -2.5
    psf /= psf.sum()
    observed = rng.poisson(faltung.convolve(sky, psf)).astype(float)
    observed[rng.random(sky.shape) < 0.01] = observed[:, 150] = np.nan

    soft = np.outer([1, 2, 1], [1, 2, 1]) / 16
    smoothed = faltung.convolve(observed, soft, missing="ignore")
    # The smoothing is now part of the blur.
    blur = faltung.convolve(psf, soft, mode="full", border="zeros")
    restored = richardson_lucy(smoothed, blur, num_iter=400, clip=False)

    before, after = (np.abs(each - sky)[40:-40, 40:-40].mean() for each in (smoothed, restored))
    print(f"The mean error fell from {before:.1f} to {after:.1f}")
    if len(sys.argv) > 1:
        draw({"Dead pixels": observed, "Smoothed": smoothed, "Deconvolved": restored}, sys.argv[1])


if __name__ == "__main__":
    main()
