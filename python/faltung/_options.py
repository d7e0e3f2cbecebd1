"""Turns options as users write them into the plain values that the extension takes.

Only the form is checked here. The library checks ranges and names.
"""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from . import _core

Pair: TypeAlias = int | Sequence[int]
Padding: TypeAlias = int | str | Sequence[int | Sequence[int]]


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


def _two(label: str, value: Any, forms: str = "a number or a pair") -> tuple[Any, Any]:
    """One value, bare or in a sequence, stands for both."""
    if (
        isinstance(value, (int, str))
        or not hasattr(value, "__len__")
        or getattr(value, "ndim", 1) == 0
    ):
        return value, value
    if len(value) not in (1, 2):
        raise ValueError(f"{label} must be {forms}, not {value!r}")
    items = list(value)
    return items[0], items[-1]


def pair(label: str, value: Any) -> tuple[int, int]:
    first, second = _two(label, value)
    return integer(label, first), integer(label, second)


def sides(label: str, padding: Any) -> tuple[int, ...] | str:
    """Return a name, or (top, bottom, left, right)."""
    if isinstance(padding, str):
        return padding
    rows, columns = _two(
        label, padding, "a number, a pair, ((top, bottom), (left, right)) or a name"
    )
    return pair(label, rows) + pair(label, columns)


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
