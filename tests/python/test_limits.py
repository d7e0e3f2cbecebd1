"""Very large arrays, too little memory, and refusals that must come at once."""

import resource
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import faltung


def under_a_gibibyte(code):
    """Runs `code` in a child, and returns the lines that it prints."""
    start = "import numpy as np, faltung\nones = lambda *shape: np.ones(shape, 'f')\n"
    return subprocess.check_output(
        [sys.executable, "-c", start + textwrap.dedent(code)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
        env={"OPENBLAS_NUM_THREADS": "1"},
        text=True,
        timeout=60,
    ).splitlines()


REFUSALS = {
    "ones(9, 9), ones(3, 3), padding=10**9": "ValueError: conv2d: padding must be from 0 to",
    "ones(9, 9), ones(3, 3), padding=10**30": "ValueError: conv2d: padding",
    "ones(9, 9), ones(3, 3), dilation=10**9": "ValueError: conv2d: dilation must be from 1 to",
    "ones(9, 9), ones(3, 3), stride=10**9": "ValueError: conv2d: stride must be from 1 to",
    "ones(9, 9), ones(3, 3), threads=10**6": "ValueError: conv2d: threads must be from 1 to",
    "ones(9, 9), ones(3, 3), padding=10**7": "ValueError: conv2d: output shape",
    "ones(9, 9), ones(3, 3), padding=10**6": "MemoryError: conv2d: cannot allocate an output",
    "wide(1, 2**37), ones(1, 3)": "ValueError: conv2d: input (1, 137438953472) has an axis longer",
    "wide(1, 2**37, dtype='i1'), ones(1, 3)": "ValueError: conv2d: input (1, 137438953472) has",
    "wide(9**5, 9**5, dtype='i1'), ones(3, 3), padding=10**9": "ValueError: conv2d: padding",
    "wide(10**6, 10**6), wide(10**6, 10**6)": "ValueError: conv2d: weight (1000000, 1000000) has",
}


def test_refusals_need_no_memory():
    lines = under_a_gibibyte(f"""
        wide = lambda *shape, dtype="f": np.broadcast_to(np.ones(1, dtype), shape)
        for arguments in {list(REFUSALS)}:
            try:
                eval(f"faltung.conv2d({{arguments}})")
            except (ValueError, MemoryError) as error:
                print(f"{{type(error).__name__}}: {{error}}")
    """)
    for line, start in zip(lines, REFUSALS.values(), strict=True):
        assert line.startswith(start)


def test_the_library_works_after_a_failed_allocation():
    assert under_a_gibibyte("""
        x, w, out = ones(3000, 3000), ones(2001, 2001), ones(3000, 3000)
        w[::2, ::3] = 2
        hoard = []
        try:
            while True:
                hoard.append(np.empty(1 << 24, "u1"))
        except MemoryError:
            del hoard[:2]
        try:
            faltung.conv2d(x, w, padding="same", out=out)
        except MemoryError as error:
            print(str(error).split(" bytes")[0].rstrip("0123456789"), out.min() == out.max() == 1)
        print(faltung.conv2d(ones(3, 3), ones(3, 3)).item())
        del hoard
        print(faltung.conv2d(x, w, padding="same")[1500, 1500] / w.sum(dtype="d") > 0.9999)
    """) == ["conv2d: cannot allocate  True", "9.0", "True"]


@pytest.mark.parametrize("method", ["direct", "fft", "winograd", "separable"])
def test_an_input_of_more_than_two_to_the_31_elements(method):
    # Unwritten pages take no memory, and a dilation or a stride keeps the output small.
    side = 46_400
    try:
        x = np.zeros((side, side), np.float32)
    except MemoryError:
        pytest.skip("the system does not lend that much address space")
    assert x.size > 2**31
    x[-1, -1], x[-1, 0], x[0, 0] = 5, np.nan, 3
    if method == "winograd":
        step = side // 2 - 100
        got = faltung.conv2d(x, np.ones((3, 3)), dilation=step, algorithm=method)
    else:
        got = faltung.conv2d(x, np.ones((10, 10)), stride=(side - 10) // 10, algorithm=method)
    assert (got[0, 0], got[-1, -1]) == pytest.approx((3, 5))
    assert np.isnan(got[-1, 0])
    assert not got[1:-1].any()


def test_a_large_float64_kernel_needs_tens_of_megabytes(rng):
    x, w = rng.standard_normal((512, 512)), rng.standard_normal((63, 63))
    assert faltung.explain(x, w, padding="same", threads=2).workspace_bytes < 50e6


def test_hundreds_of_shapes_leave_memory_flat():
    before, after = map(
        float,
        under_a_gibibyte("""
        rng = np.random.default_rng(0)
        for turn in range(2):
            for _ in range(600):
                channels, side, kernel = rng.integers((1, 30, 1), (12, 90, 30))
                faltung.conv2d(ones(channels, side, side), ones(channels, channels, kernel, kernel))
            print(int(open("/proc/self/statm").read().split()[1]))
    """),
    )
    assert after <= 1.15 * before
