"""Runs ``scipy.ndimage``'s passes, each along one axis, and sums of such chains."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _outputs
from .._arrays import Array
from .._convolve import run
from .ndimage_arguments import BORDERS, output_of
from .originals import is_ordinary, require

_MOST_EXACT = 4e11
_SLAB_BYTES = 8 << 20
_ROWS_PER_HALO_ROW = 8


class Pass(NamedTuple):
    axis: int
    taps: Array  # Of a correlation, in float64.
    mode: str
    origin: int = 0

    @property
    def centre(self) -> int:
        return len(self.taps) // 2 + int(self.origin)


Chain = Sequence[Pass]


def _is_safe(
    ends: list[float], chain: Chain, cval: float, exact: bool, dtype: np.dtype[Any]
) -> bool:
    """Whether rounding cannot decide if an integer wraps round, for inputs between `ends`."""
    limits = np.iinfo(dtype)
    for each in chain:
        if BORDERS[each.mode] == "zeros":
            ends, exact = [*ends, cval], exact and cval.is_integer()
        terms = np.multiply.outer(ends, each.taps)
        exact = exact and bool((each.taps == np.rint(each.taps)).all())
        ends = [terms.min(0).sum(), terms.max(0).sum()]
        if not np.abs(terms).max(0).sum() < _MOST_EXACT:
            return False
        if not limits.min - 0.5 < ends[0] <= ends[1] < limits.max + 0.5:
            if not exact or dtype.itemsize > 4:
                return False
            ends = [limits.min, limits.max]
        ends = [*np.trunc(ends), *ends]
    return True


def _check(image: Array, chains: Sequence[Chain], cval: Any, dtype: np.dtype[Any]) -> None:
    for each in itertools.chain(*chains):
        require(isinstance(each.mode, str) and each.mode in BORDERS)
        require(isinstance(each.origin, int | np.integer) and 0 <= each.centre < len(each.taps))
    require(dtype.char in ("FD" if image.dtype.kind == "c" else "bBhHiIlLqQfd"))
    require(isinstance(cval, int | float | complex | np.number))
    require(image.dtype.kind == "c" or not isinstance(cval, complex | np.complexfloating))
    if dtype.kind not in "iu":
        return

    def are_safe(*ends: Any) -> bool:
        span, exact = [*map(float, ends)], image.dtype.kind != "f"
        with np.errstate(invalid="ignore", over="ignore"):
            return all(_is_safe(span, chain, float(cval), exact, dtype) for chain in chains)

    limits = np.iinfo(image.dtype) if image.dtype.kind in "iu" else None
    require((limits and are_safe(limits.min, limits.max)) or are_safe(image.min(), image.max()))


def _run(image: Array, chain: Chain, out: Array, cval: Any) -> Array:
    if not chain:
        out[...] = image
    elif image.dtype.kind == "c":
        _run(image.real, chain, out.real, np.real(cval))
        _run(image.imag, chain, out.imag, np.imag(cval))
    else:
        for border, group in itertools.groupby(chain, lambda each: BORDERS[each.mode]):
            alike = [*group]
            options = {
                "axes": [each.axis for each in alike],
                "centre": [each.centre for each in alike],
                "border": border,
                "fill": float(cval) or None if border == "zeros" else None,
                "flip": False,
                "skip_zero_taps": False,
                "truncate": True,
                "in_turn": True,
            }
            image = run(image, tuple(each.taps for each in alike), out, options)
    return out


def _in_slabs(image: Array, chain: Chain, cval: Any, out: Array) -> Iterator[tuple[Array, Array]]:
    """Each slab of `out`, with the chain's results for it."""
    halos = [
        sum(len(each.taps) // 2 for each in chain if each.axis == at) for at in range(out.ndim)
    ]
    steps = [
        max(_SLAB_BYTES * length // out.nbytes, _ROWS_PER_HALO_ROW * halo, 1)
        for length, halo in zip(out.shape, halos, strict=True)
    ]
    # The outermost axis of those that give nearly the thinnest slabs.
    shares = np.divide(steps, out.shape)
    axis = int(np.argmax(np.abs(out.strides) * (shares <= 2 * shares.min())))
    length, halo, step = out.shape[axis], halos[axis], steps[axis]
    wraps = any(each.axis == axis and BORDERS[each.mode] == "wrap" for each in chain)
    room = np.empty(out.size // length * (min(length, step) + 2 * halo), out.dtype)

    def rows(array: Array, first: int, end: int) -> Array:
        return array[(slice(None),) * axis + (slice(first, end),)]

    for first in range(0, length, step):
        end = min(first + step, length)
        start, stop = first - halo, end + halo
        if wraps and step < length and (start < 0 or stop > length):
            part = image.take(range(start, stop), axis, mode="wrap")
        else:
            part = rows(image, start := max(start, 0), stop)
        results = _run(part, chain, room[: part.size].reshape(part.shape), cval)
        yield rows(out, first, end), rows(results, first - start, end - start)


def image_of(input: Any) -> Array:
    """SciPy gives other libraries' arrays back to them."""
    require(isinstance(input, np.ndarray) or not hasattr(input, "__dlpack__"))
    image = np.asarray(input)
    require(is_ordinary(image) and image.dtype.char != "e")
    return image


def filtered(
    image: Array, chains: Sequence[Chain], output: Any, cval: Any, *, norm: bool = False
) -> Array:
    """The sum of the chains' results, or with `norm` the root of the sum of their squares."""
    is_complex = image.dtype.kind == "c"
    require(not is_complex or output is None or isinstance(output, np.ndarray))
    dtype, out = output_of(output, image, is_complex)
    _check(image, chains, cval, dtype)
    if out is None:
        out = _outputs.allocate(
            "ndimage", image.shape, np.dtype(dtype.name) if output is None else dtype
        )
    elif len(chains) > 1 and np.may_share_memory(image, out):
        image = image.copy()
    _run(image, chains[0] if chains else [], out, cval)
    if norm and chains:
        np.square(out, out)
    for chain in chains[1:]:
        for slab, results in _in_slabs(image, chain, cval, out):
            slab += np.square(results, results) if norm else results
    return np.sqrt(out, out, casting="unsafe") if norm and chains else out
