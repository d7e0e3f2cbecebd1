"""Kernels of three axes on stacks and cubes, and `conv` at other ranks than two."""

import numpy as np
import pytest
import tifffile
import torch
from astropy.io import fits
from images import assert_rounded, notes
from reference import assert_close, sums_along
from test_command import run

pytestmark = pytest.mark.usefixtures("folder")

PSF = np.random.default_rng(0).integers(0, 4, (4, 3, 2)) / 37


@pytest.fixture(autouse=True)
def _psf(folder):
    np.save("psf.npy", PSF)


def convolved(stack, axes=(-3, -2, -1), kernel=PSF, border="reflect"):
    pads = [((size - 1) // 2, size // 2) for size in kernel.shape]
    return sums_along(stack, np.flip(kernel), axes, pads, border.replace("zeros", "constant"))


@pytest.mark.parametrize("border", ["reflect", "symmetric", "edge", "wrap", "zeros"])
def test_several_slabs_and_tiles(border, noise):
    stack = noise(41, 150, 140, dtype="f4")
    stack[20, 74, 70] = np.nan
    tifffile.imwrite("in.tif", stack, compression="zlib")
    results = []
    for threads in 1, 3:
        run(f"filter in.tif -k psf.npy --border {border} --threads {threads} -o out.tif")
        results.append(tifffile.imread("out.tif"))
    np.testing.assert_array_equal(*results)
    assert_rounded(results[0], convolved(stack, border=border), "f4")


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("TZCYX", {"imagej": True}),
        ("TYX", {"imagej": True}),
        ("CZTYX", {"ome": True}),
        ("TCZYX", {"ome": True}),
        ("ZCYX", {}),
        ("ZYXS", {"photometric": "rgb"}),
    ],
)
def test_the_depth_is_the_axis_named_z(axes, options, noise):
    lengths = {"T": 5, "Z": 6, "C": 2, "Y": 9, "X": 8, "S": 3}
    stack = noise(*(lengths[axis] for axis in axes), dtype="u2")
    tifffile.imwrite("in.tif", stack, metadata={"axes": axes}, **options)
    run("filter in.tif -k psf.npy -o out.tif")
    along = [axes.find("Z" if "Z" in axes else "T"), axes.find("Y"), axes.find("X")]
    with tifffile.TiffFile("out.tif") as file:
        assert file.series[0].axes == axes
        assert_rounded(file.asarray(), convolved(stack, along), "u2")


def test_cubes_and_arrays(noise):
    cube = noise(7, 1, 9, 8, dtype="f4")
    fits.writeto("in.fits", cube)
    for name, read in ("out.fits", fits.getdata), ("out.tif", tifffile.imread):
        run(f"filter in.fits -k psf.npy -o {name}")
        assert_rounded(read(name).reshape(cube.shape), convolved(cube, (0, 2, 3)), "f4")
    np.save("in.npy", batch := noise(2, 7, 9, 8, dtype="f8"))
    run("filter in.npy -k psf.npy --correlate -o out.npy")
    pads = [(size // 2, (size - 1) // 2) for size in PSF.shape]
    assert_rounded(np.load("out.npy"), sums_along(batch, PSF, (1, 2, 3), pads, "reflect"), "f8")


def test_every_way_to_give_a_kernel(noise):
    np.save("in.npy", volume := noise(12, 11, 10, dtype="f8"))
    np.save("fortran.npy", np.asfortranarray(PSF[None]))
    tifffile.imwrite("psf.tif", PSF, photometric="minisblack")
    fits.writeto("psf.fits", PSF[:3])
    bells = [np.exp(-0.5 * (np.arange(-4 * s, 4 * s + 1) / s) ** 2) for s in (0.5, 1, 2)]
    bell = np.einsum("i,j,k", *(each / each.sum() for each in bells))
    for kernel, taps in {
        "fortran.npy": PSF,
        "psf.tif": PSF,
        "psf.fits": PSF[:3],
        "gaussian:0.5,1,2": bell,
        "gaussian:0.5,0,2": bell.sum(1, keepdims=True),
        "gaussian:0,1,2": bell.sum(0, keepdims=True),
        "box:2x3x4": np.full((2, 3, 4), 1 / 24),
    }.items():
        run(f"filter in.npy -k {kernel} -o out.npy")
        assert_rounded(np.load("out.npy"), convolved(volume, kernel=taps), "f8")


def test_hidden_colours_do_not_show(noise):
    stack = noise(6, 9, 8, 4)
    tifffile.imwrite("in.tif", stack, photometric="rgb", extrasamples=["unassalpha"])
    run("filter in.tif -k psf.npy -o out.tif")
    colours, alpha, axes = stack[..., :3], stack[..., 3:] / 255, (0, 1, 2)
    sums = convolved(alpha * colours, axes) + colours * convolved(1 - alpha, axes)
    assert_rounded(tifffile.imread("out.tif"), np.concatenate([sums, stack[..., 3:]], -1), "u1")


def test_what_is_no_volume_is_refused(noise):
    tifffile.imwrite("one.tif", noise(9, 8))
    tifffile.imwrite("film.tif", noise(5, 2, 9, 8), imagej=True, metadata={"axes": "TCYX"})
    tifffile.imwrite("colours.tif", noise(2, 9, 8), imagej=True)
    assert "calls them channels" in notes(
        "filter", "colours.tif", "-k", "psf.npy", "-o", "out.tif", status=1
    )
    tifffile.imwrite("psf.tif", PSF[:3], photometric="rgb", planarconfig="separate")
    assert "colours or planes" in notes(
        "filter", "film.tif", "-k", "psf.tif", "-o", "out.tif", status=1
    )
    for page in noise(9, 8), noise(8, 8):
        tifffile.imwrite("unlike.tif", page, append=True)
    for name, cause in {"one": "only one plane", "film": "none is Z", "unlike": "page 2"}.items():
        assert cause in notes("filter", f"{name}.tif", "-k", "psf.npy", "-o", "out.tif", status=1)


@pytest.mark.parametrize(
    ("input", "weight", "flags", "options"),
    [
        ((2, 4, 30), (6, 2, 5), "--stride 2 --padding 3,3 --groups 2", (2, 3, 1, 2)),
        ((30,), (5,), "--padding same", (1, 2)),
        (
            (2, 2, 7, 8, 9),
            (3, 2, 2, 3, 4),
            "--stride 1,2,3 --padding 0,1,2",
            ((1, 2, 3), (0, 1, 2)),
        ),
        ((7, 8, 9), (2, 3, 4), "--padding 1,1,0,0,2,2", (1, (1, 0, 2))),
        ((7, 8, 9), (2, 8, 4), "--rank 3", ()),
    ],
)
def test_conv_takes_the_rank_from_its_arrays(input, weight, flags, options, noise):
    np.save("x.npy", x := noise(*input, dtype="f8"))
    np.save("w.npy", w := noise(*weight, dtype="f8"))
    run(f"conv x.npy w.npy -o y.npy {flags}")
    added = (None, None) if input[0] > 2 else ()
    x, w = torch.tensor(x)[added], torch.tensor(w)[added]
    expected = getattr(torch, f"conv{x.ndim - 2}d")(x, w, None, *options)[(0,) * len(added)]
    assert_close(np.load("y.npy"), expected.numpy())


def test_lost_axes_are_noted(noise):
    tifffile.imwrite("in.tif", stack := noise(5, 2, 9, 8), imagej=True)
    np.save("in.npy", stack)
    for names in ("in.tif", "out.npy"), ("in.npy", "out.tif"):
        assert "lacks the stack's axes" in notes("filter", names[0], "-k", "box:3", "-o", names[1])
