"""Stand-ins for the `task` and `utils` modules that KernelBot puts beside a submission."""

import contextlib
import functools
import random
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch


def set_seed(seed: int = 42) -> None:
    for seeder in (random.seed, np.random.seed, torch.manual_seed):
        seeder(seed)


def get_device(use_cuda: bool = True) -> Any:
    return torch.device("cuda" if use_cuda and torch.cuda.is_available() else "cpu")


@contextlib.contextmanager
def deterministic() -> Iterator[None]:
    before = torch.are_deterministic_algorithms_enabled()
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        torch.use_deterministic_algorithms(True)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(before)


def verbose_allclose(
    received: Any, expected: Any, rtol: float = 1e-5, atol: float = 1e-8, max_print: int = 5
) -> list[str]:
    if received.shape != expected.shape:
        return [f"shape {tuple(received.shape)} is not {tuple(expected.shape)}"]
    wrong = ~torch.isclose(received, expected, rtol=rtol, atol=atol)
    return [f"element {tuple(at)} differs" for at in wrong.nonzero()[:max_print].tolist()]


def match_reference(
    data: Any, output: Any, reference: Callable[[Any], Any], **tolerances: Any
) -> tuple[bool, str]:
    faults = verbose_allclose(output, reference(data), **tolerances)
    return not faults, "; ".join(faults)


def make_match_reference(
    reference: Callable[[Any], Any], **tolerances: Any
) -> Callable[..., tuple[bool, str]]:
    return functools.partial(match_reference, reference=reference, **tolerances)


def clear_l2_cache() -> None:
    if torch.cuda.is_available():
        torch.ones(1 << 28, dtype=torch.uint8, device="cuda")


def install() -> None:
    helpers = (
        set_seed,
        get_device,
        verbose_allclose,
        match_reference,
        make_match_reference,
        clear_l2_cache,
    )
    contents: dict[str, dict[str, Any]] = {
        "task": {"input_t": tuple[Any, ...], "output_t": torch.Tensor, "TestSpec": dict[str, int]},
        "utils": {"DeterministicContext": deterministic}
        | {each.__name__: each for each in helpers},
    }
    for name, members in contents.items():
        sys.modules[name] = types.ModuleType(name)
        vars(sys.modules[name]).update(members)
