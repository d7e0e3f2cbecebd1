"""Runs a contender in a process of its own, since some unfold their input into tens of GB."""

import resource
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

MEMORY = 12 << 30

Result = TypeVar("Result")


def in_child(function: Callable[..., Result], *arguments: Any) -> Result:
    cap = resource.RLIMIT_DATA, (MEMORY, MEMORY)
    with ProcessPoolExecutor(1, get_context("forkserver"), resource.setrlimit, cap) as child:
        return child.submit(function, *arguments).result()
