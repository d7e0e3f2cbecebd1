"""Draws docs/star-field.png: each output's error over its S, for faltung, SciPy and OpenCV."""

from pathlib import Path

import numpy as np
import scipy.signal
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

import real
import scenes

SIDE = 400
LEAST = 1e-8


def main() -> None:
    rng = np.random.default_rng(4)
    sky = np.ones((SIDE, SIDE), np.float32)
    sky.flat[rng.integers(sky.size, size=60)] = 10 ** rng.uniform(2, 8, 60)
    sky[100, 130] = 1e12
    psf = scenes.tilted_gaussian(20).astype(np.float32)
    # No term is negative, so this is S too. ndimage would drop the faintest taps.
    truth = scipy.signal.correlate2d(sky.astype(float), psf.astype(float), "same")

    figure = Figure(figsize=(11, 2.9), layout="constrained")
    panels = figure.subplots(1, 4, subplot_kw={"xticks": [], "yticks": []})
    panels[0].imshow(truth, "gray", LogNorm(0.5, 1e6))
    panels[0].set_title("The blurred sky")
    contenders = {"faltung": real.ours, **real.PEERS}
    for panel, (name, correlate) in zip(panels[1:], contenders.items(), strict=True):
        errors = np.abs(correlate(sky, psf) - truth) / truth
        shown = panel.imshow(np.maximum(errors, LEAST), "magma", LogNorm(LEAST, 1))
        panel.set_title(f"{name}: up to {errors.max():.0e}")
    figure.colorbar(shown, ax=panels[1:], label="Error over S", pad=0.02)
    figure.savefig(Path(__file__).parents[1] / "docs/star-field.png", dpi=90)


if __name__ == "__main__":
    main()
