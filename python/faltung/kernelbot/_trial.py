"""Runs a `custom_kernel` on one case, again and again at the same addresses, against float64."""

import random
import time
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ._harness import clear_l2_cache, deterministic
from ._problems import Case, Tensor

Kernel = Callable[[tuple[Tensor, ...]], Any]

# Enough that a cache which refreshes every few calls, or wakes only after a warm-up, is caught.
_FRESH_CALLS = 9
_SAMPLED_ROWS = 2


class WrongAnswerError(Exception):
    pass


class Trial:
    def __init__(self, kernel: Kernel, case: Case, device: str) -> None:
        self.kernel, self.case, self.on_gpu = kernel, case, device != "cpu"
        self.data = case.allocate(device)
        # Writes through `.data` leave no trace in a tensor's version, as with new tensors that the
        # allocator puts at the old addresses.
        self.inputs = [tensor.data for tensor in self.data[:-1]]
        self.rows = self.data[-1].shape[-2]
        self.generator = torch.Generator(device)
        self.generator.seed()
        self.random = random.Random()
        self.calls = 0

    def redraw(self, inputs: Iterable[Tensor]) -> None:
        for tensor in inputs:
            self.case.draw(tensor, self.generator)

    def call(
        self, rows: Iterable[int], change: str, *, either: bool = False
    ) -> tuple[float, float]:
        """Return the seconds that a call took, and its rms error in `rows`.

        With `either`, matching the board's reference will do too. On the benchmark shapes that
        long float32 sum may be further from float64 than the tolerance.
        """
        # Before the call, which may overwrite its inputs.
        truths = {row: self.case.true_row(self.inputs, row) for row in rows}
        originals = [tensor.clone() for tensor in self.inputs] if either else []
        self.data[-1].data.fill_(torch.nan)
        self.calls += 1
        output, seconds = self._timed()
        where = (
            f"call {self.calls}, with {change} at the same addresses"
            if self.calls > 1
            else "call 1"
        )
        like = self.data[-1]
        if not isinstance(output, torch.Tensor):
            raise WrongAnswerError(f"{where}: it returned {type(output).__name__}, not a tensor")
        for aspect in ("shape", "dtype", "device"):
            got, wanted = getattr(output, aspect), getattr(like, aspect)
            if got != wanted:
                raise WrongAnswerError(f"{where}: the {aspect} is {got}, not {wanted}")
        truth = torch.stack(list(truths.values()))
        error = (
            torch.stack([self.case.row_of(output.detach(), row) for row in truths]) - truth
        ).abs()
        wrong = int((~(error <= self.case.tolerance * (1 + truth.abs()))).sum())
        if wrong and not (either and self._matches_reference(output, originals)):
            share = f"{wrong:,} of {error.numel():,} elements"
            raise WrongAnswerError(f"{where}: {share} are wrong, by up to {error.max():.3g}")
        return seconds, float(error.square().mean().sqrt())

    def _matches_reference(self, output: Tensor, inputs: list[Tensor]) -> bool:
        with deterministic():
            reference = self.case.reference(inputs)
        return bool(torch.allclose(output, reference, self.case.tolerance, self.case.tolerance))

    def test(self) -> float:
        """Check every element of many calls, and return the last rms error."""
        everything = range(self.rows)
        for _ in range(_FRESH_CALLS):
            self.redraw(self.inputs)
            self.call(everything, "new values")
        # These catch a cache that looks at only one input, or at a few of its elements.
        for tensor in self.inputs:
            self.redraw([tensor])
            self.call(everything, "one input new")
            tensor.view(-1)[self.random.randrange(tensor.numel())] += 0.5
            _, error = self.call(everything, "one element changed")
        return error

    def bench(self, repeats: int) -> tuple[list[float], float]:
        """Return the seconds of calls after a warm-up, and an rms error.

        On a GPU every element of the warm-up is checked. Other calls are sampled.
        """
        results = []
        for turn in range(repeats + 1):
            self.redraw(self.inputs)
            count = self.rows if turn == 0 and self.on_gpu else _SAMPLED_ROWS
            rows = self.random.sample(range(self.rows), count)
            results.append(self.call(rows, "new values", either=True))
        return [seconds for seconds, _ in results[1:]], results[-1][1]

    def _timed(self) -> tuple[Any, float]:
        if not self.on_gpu:
            begun = time.perf_counter()
            return self.kernel(self.data), time.perf_counter() - begun
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        # As on the board, the call's launches overlap the clearing.
        clear_l2_cache()
        start.record()
        output = self.kernel(self.data)
        end.record()
        torch.cuda.synchronize()
        return output, start.elapsed_time(end) / 1e3
