"""faltung.dask."""

import functools
import os
import signal
import threading
import time

import dask.array as da
import numpy as np
import pytest
import torch
import zarr
from distributed import Client, LocalCluster
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import assert_close, direct_sum, sums_along

import faltung
import faltung.dask


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@settings(max_examples=120)
@given(
    size=pairs(1, 20),
    kernel=pairs(1, 8),
    chunks=st.tuples(st.integers(1, 2), st.integers(2, 6), st.integers(3, 20), st.integers(3, 20)),
    channels=pairs(1, 2),
    groups=st.integers(1, 3),
    stride=pairs(1, 3),
    padding=st.tuples(pairs(0, 9), pairs(0, 25)),
    dilation=pairs(1, 2),
    border=st.sampled_from(["zeros", "edge", "symmetric", "reflect", "wrap"]),
)
def test_any_chunks(size, kernel, chunks, channels, groups, stride, padding, dilation, border):
    assume(all((kernel[i] - 1) * dilation[i] < size[i] + sum(padding[i]) for i in range(2)))
    rng = np.random.default_rng(0)
    x = rng.standard_normal((2, channels[0] * groups, *size))
    w = rng.standard_normal((channels[1] * groups, channels[0], *kernel))
    options = rng.standard_normal(len(w)), stride, padding, dilation, groups
    lazy = faltung.dask.conv2d(da.from_array(x, chunks), w, *options, border=border)
    truth = direct_sum(x, w, *options, border)
    assert (lazy.shape, lazy.dtype) == (truth.shape, truth.dtype)
    assert_close(lazy.compute(scheduler="synchronous"), truth)


@pytest.mark.parametrize("chunk", [1, 2, 4, 9])
def test_wrapping_around_all_chunks(chunk):
    ramp = da.arange(1, 10, chunks=chunk)[None]
    result = faltung.dask.conv2d(ramp, np.ones((1, 3)), padding="same", border="wrap")
    assert result.chunks == ramp.chunks
    assert result.compute().tolist() == [[12, 6, 9, 12, 15, 18, 21, 24, 18]]


@pytest.mark.parametrize("rank", [1, 3])
def test_signals_and_volumes(rank, rng):
    x, w = rng.standard_normal((2, 4, *(9, 10, 25)[-rank:])), rng.random((6, 2, *(3, 4, 5)[-rank:]))
    options = rng.random(6), 2, 3, 1, 2
    lazy = getattr(faltung.dask, f"conv{rank}d")(
        da.from_array(x, (1, 2, *(4, 5, 7)[-rank:])), w, *options
    )
    truth = getattr(torch, f"conv{rank}d")(*map(torch.tensor, (x, w, options[0])), *options[1:])
    assert_close(lazy.compute(), truth.numpy())


@pytest.mark.parametrize("axes", [(2,), (3, 0), (1, 3, 2)])
@pytest.mark.parametrize("mode", ["same", "valid", "full"])
@pytest.mark.parametrize(("border", "flip"), [("wrap", True), ("constant", False)])
def test_convolve(axes, mode, border, flip, rng):
    x = rng.integers(0, 256, (5, 7, 8, 9), np.uint8)
    factors = tuple(rng.standard_normal(size) for size in (4, 3, 2)[: len(axes)])
    kernel = functools.reduce(np.multiply.outer, factors)
    same = [((size - 1) // 2, size // 2)[:: 1 if flip else -1] for size in kernel.shape]
    pads = {"same": same, "valid": None, "full": [(size - 1,) * 2 for size in kernel.shape]}[mode]
    fill = {} if flip else {"constant_values": -0.5}
    truth = sums_along(x, np.flip(kernel) if flip else kernel, axes, pads, border, **fill)
    options = {
        "axes": axes,
        "mode": mode,
        "border": border,
        "flip": flip,
        "fill": 0 if flip else -0.5,
    }
    for given_as in kernel, factors:
        lazy = faltung.dask.convolve(da.from_array(x, 4), given_as, **options)
        assert (lazy.shape, lazy.dtype) == (truth.shape, np.float32)
        assert_close(lazy.compute(scheduler="synchronous"), truth)


def test_it_is_lazy_and_keeps_its_own_weight():
    def refuse(block):
        raise AssertionError("computed")

    image = da.ones((3, 8, 8), dtype="u1").map_blocks(refuse, meta=np.empty((0, 0, 0), "u1"))
    assert faltung.dask.conv2d(image, da.ones((2, 3, 3, 3))).dtype == np.float32
    assert faltung.dask.rgb_to_gray(image, channel_axis=0).shape == (8, 8)
    weight = np.ones((2, 2))
    first = faltung.dask.conv2d(np.ones((2, 2)), weight)
    weight *= 2
    assert (first + faltung.dask.conv2d(np.ones((2, 2)), weight)).compute().item() == 12


def test_errors_come_at_once():
    x = da.ones((1, 6, 9, 9))
    with pytest.raises(ValueError, match="input has 6 channels but weight"):
        faltung.dask.conv2d(x, np.ones((8, 4, 3, 3)))
    with pytest.raises(ValueError, match="bias must have shape"):
        faltung.dask.conv2d(x, np.ones((8, 6, 3, 3)), np.ones(3))
    with pytest.raises(TypeError, match="input is a masked array"):
        faltung.dask.conv2d(da.ma.masked_less(x, 0), np.ones((8, 6, 3, 3)))
    with pytest.raises(ValueError, match="input has unknown chunk sizes"):
        faltung.dask.conv2d(x[0, 0][x[0, 0, 0] > 0], np.ones((3, 3)))
    with pytest.raises(ValueError, match="rgb_to_gray"):
        faltung.dask.rgb_to_gray(x)


@pytest.mark.parametrize("axis", [0, -1])
def test_gray(rng, axis):
    image = np.moveaxis(rng.integers(0, 256, (20, 30, 3), np.uint8), -1, axis)
    options = {"weights": "opencv", "order": "bgr", "channel_axis": axis}
    lazy = faltung.dask.rgb_to_gray(da.from_array(image, 2), **options)
    np.testing.assert_array_equal(
        lazy.compute(), faltung.rgb_to_gray(image, **options), strict=True
    )


def test_tasks_leave_the_other_cores_to_dask(monkeypatch):
    counts, original = [], faltung._conv.conv

    def counting(*arguments, threads, **options):
        counts.append(threads)
        return original(*arguments, threads=threads, **options)

    monkeypatch.setattr(faltung._conv, "conv", counting)
    monkeypatch.setattr(faltung._machine, "info", lambda: {"threads": 8})
    for chunks, scheduler, share in (4, "threads", 1), (8, "threads", 2), (4, "synchronous", 8):
        counts.clear()
        lazy = faltung.dask.conv2d(da.ones((16, 16), chunks=chunks), np.ones((3, 3)))
        lazy.compute(scheduler=scheduler)
        assert set(counts) == {share}


def pattern(rows, columns):
    """Values that can be made again from their indices, and that hardly compress."""
    return ((rows[:, None] * 7919 + columns * 104729) ** 2 % 1009 / 500 - 1).astype(np.float32)


@pytest.mark.parametrize(
    ("side", "chunk", "memory"),
    [(2048, 256, None), pytest.param(28_672, 1024, 400_000_000, marks=pytest.mark.slow)],
)
def test_a_cluster_that_loses_a_worker(tmp_path, normal, side, chunk, memory):
    assert memory is None or 4 * side * side >= 4 * 2 * memory
    source, target = (
        zarr.create_array(
            tmp_path / name, shape=(side, side), chunks=(chunk, chunk), dtype="f4", compressors=None
        )
        for name in ("in", "out")
    )
    indices, kernel = np.arange(side), normal(31, 31)
    for top in range(0, side, chunk):
        source[top : top + chunk] = pattern(indices[top : top + chunk], indices)

    def written():
        return sum(len(files) for _, _, files in os.walk(tmp_path / "out/c"))

    options = {"threads_per_worker": 1, "memory_limit": memory, "dashboard_address": None}
    with (
        LocalCluster(n_workers=2, local_directory=tmp_path, **options) as cluster,
        Client(cluster) as client,
    ):
        victim, at_death = next(iter(client.run(os.getpid).values())), []

        def kill():
            while written() < target.nchunks // 3:
                time.sleep(0.002)
            os.kill(victim, signal.SIGKILL)
            at_death.append(written())

        threading.Thread(target=kill, daemon=True).start()
        result = faltung.dask.conv2d(da.from_zarr(source), kernel, padding="same", border="wrap")
        da.store(result, target, lock=False)
    assert at_death[0] < target.nchunks

    # Across every corner at which four chunks meet, the wrapped ones too.
    for top, left in np.ndindex(side // chunk, side // chunk):
        rows, columns = ((np.arange(-19, 19) + each * chunk) % side for each in (top, left))
        truth = direct_sum(pattern(rows, columns)[None, None], kernel[None, None])
        assert_close(target.oindex[rows[15:-15], columns[15:-15]], truth[0, 0])
