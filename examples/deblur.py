"""Richardson-Lucy deblurring of a star field.

The method divides by a convolution, so it needs one that is never negative.
"""

import numpy as np
from numpy.typing import NDArray

import faltung

Image = NDArray[np.float32]


def richardson_lucy(observed: Image, psf: Image, steps: int) -> Image:
    # A Filter keeps its kernel's transform. It correlates, so the blur takes the flipped kernel.
    blur = faltung.Filter(psf[::-1, ::-1], padding="same", border="wrap")
    gather = faltung.Filter(psf, padding="same", border="wrap")
    estimate = np.full_like(observed, observed.mean())
    for _ in range(steps):
        estimate *= gather(observed / blur(estimate))
    return estimate


def main() -> None:
    rng = np.random.default_rng(0)
    sky = np.ones((512, 512), np.float32)
    sky[rng.integers(512, size=100), rng.integers(512, size=100)] = rng.uniform(1e3, 1e4, 100)
    rows, columns = np.mgrid[-30:31, -30:31]
    psf = ((1 + (rows / 2) ** 2 + ((columns - rows / 2) / 3) ** 2) ** -2.5).astype(np.float32)
    psf /= psf.sum()
    observed = faltung.conv2d(sky, psf[::-1, ::-1], padding="same", border="wrap")
    restored = richardson_lucy(observed, psf, steps=300)
    before, after = (np.std(each - sky) for each in (observed, restored))
    print(f"The rms error fell from {before:.1f} to {after:.1f}")


if __name__ == "__main__":
    main()
