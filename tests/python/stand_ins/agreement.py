"""What the drop-ins' tests share: random arrays, and comparing a call with its original."""

import inspect
import warnings

import numpy as np
import pytest
from hypothesis import strategies as st

INTEGERS = ["u1", "i1", "u2", "i2", "i4", "u4", "i8", "u8"]
FLOATS = ["f4", "f8", ">f4", ">f8"]
TYPES = st.sampled_from([*FLOATS, "c8", "c16"]) | st.sampled_from([*INTEGERS, "?", "f2", "g"])


def shapes(rank, most, least=1):
    return st.tuples(*[st.integers(least, most)] * rank)


@st.composite
def arrays(draw, shape, types=TYPES, largest=100):
    shape, dtype = draw(shape), np.dtype(draw(types))
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        low, high = max(limits.min, -largest), min(limits.max, largest)
        array = rng.integers(low, high, shape, dtype, endpoint=True)
    else:
        array = rng.standard_normal(shape)
        array = array + 1j * rng.standard_normal(shape) if dtype.kind == "c" else array
        array = np.asarray(array > 0 if dtype.kind == "b" else array).astype(dtype)
    layout = draw(st.sampled_from([np.asarray, np.asarray, np.flip, lambda a: a.T.copy().T]))
    array = np.asarray(layout(array))
    array.flags.writeable = False
    return array


def agree(ours, theirs, *arguments, slack=0, single=False, **options):
    """`slack` is for integer results. `single` is for originals that compute in float32."""
    try:
        with warnings.catch_warnings(record=True):
            expected = theirs(*arguments, **options)
    except Exception as error:
        with pytest.raises(type(error)), warnings.catch_warnings(record=True):
            ours(*arguments, **options)
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "promoting specified output")
        got = ours(*arguments, **options)
    assert (got.shape, got.dtype.name) == (expected.shape, expected.dtype.name)
    if got.dtype.kind in "fc":
        epsilon = max(np.finfo(got.dtype).eps, np.finfo("f4" if single else "f8").eps)
        scale = max(1, np.abs(expected[np.isfinite(expected)]).max(initial=0))
        np.testing.assert_allclose(got, expected, rtol=0, atol=50 * epsilon * float(scale))
    elif slack and got.dtype.kind != "b":
        gap = got - expected  # It wraps around as the results do.
        assert np.isin(gap, np.arange(-slack, slack + 1).astype(gap.dtype)).all()
    else:
        np.testing.assert_array_equal(got, expected)


def parameters(function):
    return [(p.name, p.default, p.kind) for p in inspect.signature(function).parameters.values()]


def is_single(*operands):
    return any(each.dtype.char in "efF" for each in operands)
