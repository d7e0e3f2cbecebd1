"""Options, types and errors of conv2d, with NumPy arrays."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from reference import assert_close, direct_sum

import faltung


def pairs(least, most):
    return st.tuples(st.integers(least, most), st.integers(least, most))


@settings(max_examples=300)
@given(
    size=pairs(1, 30),
    kernel=pairs(1, 9),
    channels=pairs(1, 18),
    groups=st.integers(1, 3),
    stride=pairs(1, 3),
    dilation=pairs(1, 3),
    padding=st.tuples(pairs(0, 9), pairs(0, 9)),
    border=st.sampled_from(["zeros", "edge", "symmetric", "reflect", "wrap"]),
    dtype=st.sampled_from([np.float32, np.float64]),
    method=st.sampled_from(["auto", "direct", "fft", "winograd", "separable"]),
)
def test_matches_a_sum_over_numpy_pad(
    size, kernel, channels, groups, stride, dilation, padding, border, dtype, method
):
    if method == "winograd":
        kernel, stride = (3, 3), (min(stride[0], 2), min(stride[1], 2))
    assume(all(size[i] + sum(padding[i]) > (kernel[i] - 1) * dilation[i] for i in (0, 1)))
    rng = np.random.default_rng(1)
    x = rng.standard_normal((2, groups * channels[0], *size)).astype(dtype)
    w = rng.standard_normal((groups * channels[1], channels[0], *kernel)).astype(dtype)
    if method == "separable":
        w = w[..., :1] * w[..., -1:, :]
    bias = rng.standard_normal(len(w)).astype(dtype)
    options = (bias, stride, padding, dilation, groups)
    got = faltung.conv2d(x, w, *options, border=border, algorithm=method)
    assert got.dtype == dtype
    assert_close(got, direct_sum(x, w, *options, border))


@pytest.mark.parametrize(
    ("padding", "sides"),
    [
        (2, ((2, 2), (2, 2))),
        (np.int64(2), ((2, 2), (2, 2))),
        ([2], ((2, 2), (2, 2))),
        ([1, 3], ((1, 1), (3, 3))),
        (np.array([[0, 1], [2, 3]]), ((0, 1), (2, 3))),
        ("valid", ((0, 0), (0, 0))),
        ("same", ((1, 2), (1, 1))),
        ("full", ((3, 3), (2, 2))),
    ],
)
def test_forms_of_padding(normal, padding, sides):
    x, w = normal(1, 2, 9, 8), normal(3, 2, 4, 3)
    assert_close(faltung.conv2d(x, w, padding=padding), direct_sum(x, w, padding=sides))


def test_unbatched_and_single_plane(normal):
    x, w = normal(1, 1, 9, 8), normal(1, 1, 4, 3)
    truth = direct_sum(x, w)
    assert_close(faltung.conv2d(x[0], w), truth[0])
    assert_close(faltung.conv2d(x[0, 0], w[0, 0]), truth[0, 0])
    assert_close(faltung.conv2d(x[0, 0], w[0, 0], 2.0), truth[0, 0] + 2)


@pytest.mark.parametrize(
    ("given_type", "result"),
    [
        ("?", "f4"),
        ("u1", "f4"),
        ("i2", "f4"),
        ("f2", "f4"),
        (">f4", "f4"),
        ("i4", "f8"),
        ("u8", "f8"),
        (">f8", "f8"),
    ],
)
def test_the_input_fixes_the_type(given_type, result):
    got = faltung.conv2d(np.ones((2, 3), given_type), np.full((2, 2), 200.0))
    assert got.dtype == result
    assert got.tolist() == [[800, 800]]


def test_lists():
    assert faltung.conv2d([[1, 2, 3, 4]], [[1, 10]], padding="same").tolist() == [[21, 32, 43, 4]]


def unaligned(array):
    memory = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    memory[...] = array
    return memory


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


def record_field(array):
    records = np.zeros(array.shape, [("value", array.dtype), ("flag", "u1")])
    records["value"] = array
    return records["value"]


VIEWS = [
    np.asfortranarray,
    unaligned,
    record_field,
    lambda array: array.astype(array.dtype.newbyteorder()),
    lambda array: np.flip(np.flip(array).copy()),
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
]


@pytest.mark.parametrize(
    "view", [*VIEWS, read_only, lambda array: np.broadcast_to(array[:1], array.shape)]
)
def test_any_view_as_input(normal, algorithm, view):
    x, w, bias = view(normal(2, 9, 13, 17)), view(normal(10, 9, 5, 4)), view(normal(10))
    assert_close(faltung.conv2d(x, w, bias, algorithm=algorithm), direct_sum(x, w, bias))


@pytest.mark.parametrize("view", VIEWS)
def test_any_view_as_out(normal, algorithm, view):
    x, w, out = normal(2, 9, 13, 17), normal(10, 9, 5, 4), view(normal(2, 10, 9, 14))
    assert faltung.conv2d(x, w, out=out, algorithm=algorithm) is out
    assert_close(out.astype(np.float32), direct_sum(x, w))


def test_channels_last_in_gives_channels_last_out(normal):
    x, w = normal(2, 13, 17, 9).transpose(0, 3, 1, 2), normal(10, 9, 5, 4)
    got = faltung.conv2d(x, w)
    assert got.transpose(0, 2, 3, 1).flags.c_contiguous
    assert faltung.conv2d(x[0], w).transpose(1, 2, 0).flags.c_contiguous
    assert_close(got, direct_sum(x, w))


def test_out_may_be_the_input(normal, algorithm):
    x, w = normal(1, 4, 60, 60), normal(4, 4, 7, 7)
    truth = direct_sum(x, w, padding=((3, 3), (3, 3)))
    assert_close(faltung.conv2d(x, w, padding=3, out=x, algorithm=algorithm), truth)


def test_empty_batch(normal):
    assert faltung.conv2d(normal(0, 3, 8, 8), normal(4, 3, 3, 3)).shape == (0, 4, 6, 6)


def test_values_changed_in_place_are_seen(normal, algorithm):
    x, w = normal(1, 8, 20, 20), normal(8, 8, 7, 7)
    faltung.conv2d(x, w, algorithm=algorithm)
    w[3, 2, 1, 0] += 1
    x[0, 1, 9, 9] -= 1
    assert_close(faltung.conv2d(x, w, algorithm=algorithm), direct_sum(x, w))


ONES = np.ones((1, 4, 8, 8), np.float32)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"input": np.ones((1, 6, 8, 8), "f")},
            ValueError,
            "input has 6 channels but weight (8, 4, 3, 3) with groups=1 expects 4",
        ),
        (
            {"input": ONES.astype(complex)},
            TypeError,
            "input must hold real numbers, not complex128",
        ),
        ({"input": np.ma.array(ONES)}, TypeError, "input is a masked array"),
        ({"input": [np.ma.array(ONES[0])]}, TypeError, "input is a masked array"),
        ({"input": [[1, 2], [3]]}, ValueError, "input is not an array"),
        ({"input": None}, TypeError, "input must hold real numbers, not object"),
        (
            {"input": np.ones((1,) * 9)},
            ValueError,
            "input (1, 1, 1, 1, 1, 1, 1, 1, 1) has too many axes",
        ),
        ({"weight": np.ones((8, 4, 0, 3))}, ValueError, "weight (8, 4, 0, 3) is empty"),
        ({"bias": np.ones(7)}, ValueError, "bias must have shape (8,), not (7,)"),
        ({"stride": 0}, ValueError, "stride must be from 1"),
        ({"stride": 1.5}, TypeError, "stride must be an integer, not 1.5"),
        ({"stride": (1, 1, 1)}, ValueError, "stride must be a number or a pair"),
        ({"padding": (1, 1, 1, 1)}, ValueError, "padding must be a number, a pair, ((top, bottom)"),
        ({"padding": 10**30}, ValueError, "padding is out of range"),
        ({"padding": "mirror"}, ValueError, 'a named padding must be "valid", "same" or "full"'),
        ({"border": "nearest"}, ValueError, 'border must be "zeros", "edge"'),
        ({"border": None}, TypeError, "border must be a string"),
        ({"threads": 0}, ValueError, "threads must be from 1 to 1024, not 0"),
        ({"max_workspace": -1}, ValueError, "max_workspace must not be negative"),
        ({"max_workspace": 10}, ValueError, "no algorithm can serve"),
        ({"out": np.zeros((1, 8, 6, 6))}, TypeError, "out must be float32, not float64"),
        (
            {"out": np.zeros((8, 6, 6), "f")},
            ValueError,
            "out must have shape (1, 8, 6, 6), not (8, 6, 6)",
        ),
        ({"out": read_only(np.zeros((1, 8, 6, 6), "f"))}, ValueError, "out is read-only"),
        ({"out": []}, TypeError, "out must be an array, not list"),
    ],
)
def test_errors_name_the_cause_and_leave_out_alone(change, error, message):
    out = np.zeros((1, 8, 6, 6), np.float32)
    with pytest.raises(error) as caught:
        faltung.conv2d(**{"input": ONES, "weight": np.ones((8, 4, 3, 3)), "out": out, **change})
    assert str(caught.value).startswith(f"conv2d: {message}")
    assert not out.any()


@pytest.mark.parametrize(
    ("method", "side", "stride", "reason"),
    [
        ("winograd", 5, 1, "the kernel is not 3x3"),
        ("winograd", 3, 3, "the stride is over 2"),
        ("separable", 5, 1, "a filter is not a column times a row"),
    ],
)
def test_an_algorithm_that_cannot_serve_says_why(method, side, stride, reason):
    with pytest.raises(ValueError, match=f'algorithm "{method}" cannot serve .*: {reason}'):
        faltung.conv2d(np.ones((9, 9)), np.eye(side), stride=stride, algorithm=method)
    assert reason in str(faltung.explain(np.ones((9, 9)), np.eye(side), stride=stride))


def test_an_impossible_output_is_a_memory_error():
    with pytest.raises(MemoryError, match="conv2d: cannot allocate an output"):
        faltung.conv2d(np.ones((2, 2)), np.ones((1, 1)), padding=8_000_000)


def test_explain(normal):
    x, w = normal(1, 32, 64, 64), normal(32, 32, 15, 15)
    plan = faltung.explain(x, w, padding="same")
    assert (plan.algorithm, plan.tuned) == ("fft", False)
    assert plan.workspace_bytes >= plan.candidates[0].workspace_bytes > 0
    assert {each.algorithm for each in plan.candidates} == {"fft", "direct"}
    assert all(each.detail in str(plan) for each in plan.candidates)
    assert faltung.explain(x, w, algorithm="direct").algorithm == "direct"
    assert faltung.explain(x, w, max_workspace=1e6).workspace_bytes <= 1e6
    with pytest.raises(ValueError, match="bias must have shape"):
        faltung.explain(x, w, normal(7))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("side", [9, 600])
@pytest.mark.parametrize(
    "options",
    [{}, {"padding": "same", "border": "wrap"}, {"stride": (2, 1), "padding": 3, "dilation": 2}],
)
def test_plain_arrays_give_the_same_by_the_short_way_as_by_the_long(rng, dtype, side, options):
    """Naming `threads` leads past the native shortcut."""
    x = rng.standard_normal((2, 2, side, side)).astype(dtype)[:, :, ::-1]
    w, bias = rng.standard_normal((3, 2, 4, 3)).astype(dtype), np.arange(3, dtype=dtype)
    for arguments in (x, w, bias), (x[0], w), (x[0, 0], w[0, 0]), (x.transpose(0, 1, 3, 2), w):
        short, long = (faltung.conv2d(*arguments, **options, threads=count) for count in (None, 1))
        np.testing.assert_array_equal(short, long, strict=True)
        assert short.strides == long.strides
