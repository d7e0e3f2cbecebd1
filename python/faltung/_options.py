"""Turns options as users write them into the plain values that the extension takes.

Only the form is checked here. The library checks ranges and names.
"""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from . import _core

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | str | Sequence[int | Sequence[int]]

_STEPS = "a number", "a number or a pair", "a number or a triple"
_PADDINGS = (
    "a number, ((left, right),) or a name",
    "a number, a pair, ((top, bottom), (left, right)) or a name",
    "a number, a triple, ((front, back), (top, bottom), (left, right)) or a name",
)


def integer(label: str, value: Any, bits: int = 64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{label} must be an integer, not {value!r}") from None
    if number.bit_length() >= bits:
        raise ValueError(f"{label} is out of range: {number}")
    return number


def name(label: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{label} must be a string, not {value!r}")
    return value


def switch(label: str, value: Any) -> bool:
    if isinstance(value, str):  # "false" is true.
        raise TypeError(f"{label} must be True or False, not {value!r}")
    return bool(value)


def _each(label: str, value: Any, count: int, forms: str) -> list[Any]:
    """One value, bare or in a sequence, stands for all."""
    if (
        isinstance(value, (int, str))
        or not hasattr(value, "__len__")
        or getattr(value, "ndim", 1) == 0
    ):
        return [value] * count
    if len(value) not in (1, count):
        raise ValueError(f"{label} must be {forms}, not {value!r}")
    return list(value) * (count // len(value))


def per_axis(label: str, value: Any, rank: int) -> tuple[int, ...]:
    return tuple(integer(label, item) for item in _each(label, value, rank, _STEPS[rank - 1]))


def sides(label: str, padding: Any, rank: int) -> tuple[int, ...] | str:
    """Return a name, or what lies before and after each axis."""
    if isinstance(padding, str):
        return padding
    axes = _each(label, padding, rank, _PADDINGS[rank - 1])
    return tuple(side for axis in axes for side in per_axis(label, axis, 2))


def thread_count(operation: str, threads: Any) -> int:
    """Return 0 for the default."""
    if threads is None:
        return 0
    count = integer(f"{operation}: threads", threads)
    if not 1 <= count <= _core.MAX_THREADS:
        raise ValueError(f"{operation}: threads must be from 1 to {_core.MAX_THREADS}, not {count}")
    return count


def byte_count(label: str, value: Any) -> int | None:
    if value is None:
        return None
    # 2e9 is a natural way to write a size.
    count = integer(label, int(value) if isinstance(value, float) and value.is_integer() else value)
    if count < 0:
        raise ValueError(f"{label} must not be negative, not {count}")
    return count
