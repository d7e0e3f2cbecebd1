"""Filter, ResultCache, and the reuse of results' memory."""

import copy
import pickle
import threading

import numpy as np
import pytest
import torch
from reference import assert_close, direct_sum

import faltung


def test_a_filter_keeps_its_own_copy_and_follows_the_inputs_type(normal, algorithm):
    w, bias = normal(4, 1, 9, 8), normal(4)
    options = {"padding": "same", "groups": 2, "border": "reflect", "algorithm": algorithm}
    blur = faltung.Filter(w, bias, **options)
    original = w.copy(), bias.copy()
    w[...] = bias[...] = np.nan
    for x in normal(3, 2, 40, 41), normal(2, 30, 9).astype(np.float64), np.ones((2, 12, 12), "u1"):
        expected = faltung.conv2d(x, *original, **options)
        for twin in blur, pickle.loads(pickle.dumps(blur)), copy.deepcopy(blur):
            np.testing.assert_array_equal(twin(x), expected, strict=True)


def test_a_filter_takes_tensors_and_out(normal):
    x, w = normal(1, 3, 20, 20), normal(5, 3, 3, 3)
    layer = faltung.Filter(torch.from_numpy(w), None, 2)
    image = torch.from_numpy(x).contiguous(memory_format=torch.channels_last)
    assert layer(image).is_contiguous(memory_format=torch.channels_last)
    out = np.empty((1, 5, 9, 9), np.float32)
    assert layer(x, out=out) is out
    assert_close(out, direct_sum(x, w, None, (2, 2)))
    assert faltung.Filter([[1, 10]], 0.5)([[1, 2]]).tolist() == [[21.5]]


def test_a_filter_refuses_bad_arguments_when_it_is_made():
    with pytest.raises(ValueError, match="bias must have shape"):
        faltung.Filter(np.ones((4, 1, 3, 3)), np.ones(3))
    with pytest.raises(ValueError, match="stride must be"):
        faltung.Filter(np.ones((3, 3)), stride=0)
    with pytest.raises(ValueError, match="requires gradients"):
        faltung.Filter(torch.ones(3, 3, requires_grad=True))
    with pytest.raises(ValueError, match="input has 2 channels"):
        faltung.Filter(np.ones((4, 1, 3, 3)))(np.ones((2, 9, 9)))


def test_the_cache_sees_changes_in_place_and_survives_an_overwritten_result(normal):
    x, w, bias = normal(1, 2, 600, 600), normal(1, 2, 5, 5), normal(1)
    cache = faltung.ResultCache()
    cache.conv2d(x, w, bias)[...] = 0
    cache.conv2d(x, w, bias)[...] = 0
    np.testing.assert_array_equal(cache.conv2d(x.copy(), w, bias), faltung.conv2d(x, w, bias))
    assert (cache.hits, cache.misses) == (2, 1)
    for array in x, w, bias:
        array.flat[array.size * 5 // 7] += 1
        np.testing.assert_array_equal(cache.conv2d(x, w, bias), faltung.conv2d(x, w, bias))
    assert (cache.hits, cache.misses) == (2, 4)
    assert cache.bytes > 4 * x.nbytes
    cache.clear()
    assert cache.bytes == 0


def test_the_cache_compares_bytes_not_values():
    cache, w = faltung.ResultCache(1e6), np.ones((1, 1))
    for value in 0.0, -0.0, np.nan, np.nan:
        cache.conv2d(np.full((3, 3), value), w)
    assert (cache.hits, cache.misses) == (1, 3)


@pytest.mark.parametrize("side", [700, 6000])
@pytest.mark.parametrize(
    "keep", [lambda y: y, lambda y: y[5:, ::2].T, torch.from_numpy, memoryview]
)
def test_a_results_memory_is_not_reused_while_anything_sees_it(keep, side):
    x = np.ones((side, side), np.float32)
    kept = keep(faltung.conv2d(x, [[3]]))
    for _ in range(4):
        faltung.conv2d(x, [[5]])
    assert (np.asarray(kept) == 3).all()


@pytest.mark.parametrize("side", [3000, 6000])
def test_a_dropped_results_memory_is_reused(side):
    x = np.ones((side, side), np.float32)
    address = faltung.conv2d(x, [[3]]).ctypes.data
    in_the_way = np.empty_like(x)
    again = faltung.conv2d(x, [[5]])
    assert again.ctypes.data == address != in_the_way.ctypes.data
    assert (again == 5).all()


def test_a_large_result_can_be_made_writeable_again():
    y = faltung.conv2d(np.ones((700, 700), np.float32), [[3]])
    y.flags.writeable = False
    y.flags.writeable = True
    y += 1
    assert (y == 4).all()


def test_a_write_during_a_miss_leaves_no_wrong_entry():
    cache, x, w = faltung.ResultCache(), np.ones((900, 900), np.float32), np.ones((41, 41))
    writer = threading.Timer(0.01, x.fill, (2,))
    writer.start()
    cache.conv2d(x, w, algorithm="direct", threads=1)
    writer.join()
    x.fill(1)
    assert (cache.conv2d(x, w, algorithm="direct", threads=1) == 41**2).all()
