"""Decides whether a pass is faster on faltung's kernels or on PyTorch's."""

import functools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _core, _cuda
from . import _engines
from ._geometry import Geometry, Pass, empty_result, memory_format

# Our model errs by this much, and PyTorch is given the benefit of the doubt.
_MARGINS = {1: 1.6, 2: 1.3, 3: 1.6}  # By rank. The model's prices were fitted on images.
# Outputs at a rim have few terms, and on activations those are often zeros, which the guard mends.
_RIM_COST = 6
# With this lead over the best that PyTorch could do, timing it would only waste seconds and memory.
_CERTAIN = 8.0
_CALL_CYCLES = {"cpu": 2e5, "cuda": 1e5}  # Of Python, for each correlation.
# More on a network's cold caches. That decides only where PyTorch does come near its peak.
_DENSE_CALL_CYCLES = 6e5
# A race leaves out the way to our operator, which is slow on a network's cold caches.
_DISPATCH_SECONDS = {"cpu": 2e-4, "cuda": 5e-5}
_VECTOR_BYTES = {"avx512": 64, "avx2": 32}
_A100_LANES = 6912


class Case(NamedTuple):
    """All that the choice depends on."""

    input: tuple[int, ...]
    weight: tuple[int, ...]
    geometry: Geometry
    channels_last: bool
    dtype: torch.dtype
    device: torch.device
    threads: int
    tf32: bool = False  # Whether cuDNN may round float32 to that.


_winners: dict[tuple[Pass, Case], bool] = {}


def _operands(which: Pass, case: Case, device: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The pass's two operands and its result, uninitialised."""
    layout = memory_format(len(case.input), case.channels_last)
    output = case.geometry.output_shape(case.input, case.weight)
    *shapes, made = {
        "output": (case.input, case.weight, output),
        "input": (output, case.weight, case.input),
        "weight": (output, case.input, case.weight),
    }[which]
    first, second = (
        torch.empty(shape, dtype=case.dtype, device=device, memory_format=layout)
        for shape in shapes
    )
    return first, second, empty_result(made, first, second)


def _our_cycles(which: Pass, case: Case) -> float:
    card = (case.device.index or 0) if case.device.type == "cuda" else None
    cycles = []

    def price(input: Tensor, weight: Tensor, _: Any, out: Tensor, options: Any) -> None:
        x, w, y = (
            _core.View(0, str(t.dtype).removeprefix("torch."), t.shape, t.stride(), card)
            for t in (input, weight, out)
        )
        best = _core.Plan(x, w, y, options).explain().candidates[0]
        cycles.append(best.cycles + _CALL_CYCLES[case.device.type])

    widened = case.dtype.itemsize < 4 and _engines.widens(
        which, len(case.input) - 2, card is not None
    )
    first, second, out = _operands(
        which, case._replace(dtype=torch.float32) if widened else case, "meta"
    )
    if widened and card is not None and _cuda.reads_in_place(second.to(case.dtype), out.ndim - 2):
        second = second.to(case.dtype)
    _engines.ours(which, first, second, None, out, case.geometry, price)
    if card is None and case.weight[1] > 1:
        cycles.append(_DENSE_CALL_CYCLES)
    if widened:
        elements = first.numel() + second.numel() + out.numel()
        cycles.append(elements * (1.0 if card is None else 0.006))
    return float(sum(cycles)) * (1 + _RIM_COST * _rim_share(case) * (which == "input"))


def _rim_share(case: Case) -> float:
    """Of the input, that which fewer than half of the taps reach along some axis."""
    _, sides, dilation, _ = case.geometry
    axes = zip(case.input[2:], case.weight[2:], dilation, sides[::2], sides[1::2], strict=True)
    return 1 - math.prod(
        max(0, 1 - max(0, (taps - 1) * gap - before - after) / size)
        for size, taps, gap, before, after in axes
    )


def _products(case: Case) -> int:
    """Leaving out those with the padding, which oneDNN skips."""
    options = case.geometry.options(fitted=False)
    axes = (
        _core.Axis(case.input[2 + i], case.weight[2 + i], options, i) for i in range(options.rank)
    )
    return case.input[0] * case.weight[0] * case.weight[1] * math.prod(a.inner_terms for a in axes)


@functools.cache
def _half_speed(dtype: torch.dtype) -> float:
    """Of PyTorch's dense layers on this processor, over its speed in float32."""

    def has(unit: str) -> bool:
        return bool(getattr(torch.cpu, f"_is_{unit}_supported", lambda: True)())

    is_brain = dtype == torch.bfloat16
    if not getattr(torch.ops.mkldnn, f"_is_mkldnn_{'bf16' if is_brain else 'fp16'}_supported")():
        return 1 / 20  # It unfolds the image, and sums with no vectors.
    return 8 if has("amx_tile" if is_brain else "amx_fp16") else 2 if has("avx512_bf16") else 1


def _cudnn_rate(which: Pass, case: Case) -> float:
    """Multiply-adds for each cycle of an A100. These shares of its peak are estimates."""
    size = case.dtype.itemsize
    lanes = _A100_LANES * min(1, 4 / size)
    if case.weight[1] == 1:
        # Beyond a few small sizes, each multiply-add of a depthwise layer has two loads and a test.
        return lanes / (1.5 if max(case.weight[2:]) <= 7 else 6) / (2 if which == "weight" else 1)
    peak = _A100_LANES * 32 / size if size == 2 or (size == 4 and case.tf32) else lanes
    return 0.7 * peak * (2.25 if max(case.weight[2:]) == 3 else 1)  # With Winograd.


def _pytorch_cycles(which: Pass, case: Case) -> float:
    """On the CPU, a direct sum at nearly the hardware's peak."""
    size = case.dtype.itemsize
    dense = case.weight[1] > 1
    if case.device.type == "cuda":
        return _products(case) / _cudnn_rate(which, case)
    rate = _VECTOR_BYTES.get(_core.info()["simd"], 16) / max(size, 4) / 0.55
    if size == 2 and (dense or _half_speed(case.dtype) < 1):
        rate *= _half_speed(case.dtype)
    elif size == 8 or (which == "weight" and not dense and case.weight[-1] > 3):
        rate /= 4  # oneDNN has no kernel for these, so the image is unfolded.
    elif not dense and not case.channels_last:
        # Depthwise signals and volumes were measured at well under these shares of the peak.
        rate /= {1: 4, 2: 1, 3: 2.5}[len(case.input) - 2]
    return _products(case) / rate


def _seconds(run: Callable[[], Any], device: torch.device) -> float:
    def wait() -> None:
        if device.type == "cuda":
            torch.cuda.synchronize(device)

    wait()
    start = time.perf_counter()
    run()
    wait()
    return time.perf_counter() - start


def _wins_race(which: Pass, case: Case, operands: tuple[Tensor, Tensor] | None = None) -> bool:
    first, second, out = _operands(which, case, case.device)
    if operands is None:
        own = torch.Generator(case.device).manual_seed(0)  # The program's numbers are untouched.
        operands = first.normal_(generator=own), second.normal_(generator=own)
    arguments = which, *operands, None

    def lap(engine: Callable[..., Tensor]) -> float:
        return _seconds(
            lambda: engine(*arguments, torch.empty_like(out), case.geometry), case.device
        )

    ours = theirs = math.inf
    for turn in range(5):
        ours, theirs = min(ours, lap(_engines.ours)), min(theirs, lap(_engines.pytorchs))
        if turn > 0 and max(ours, theirs) > 2 * min(ours, theirs):
            break
    return 1.05 * ours + _DISPATCH_SECONDS[case.device.type] < theirs


@functools.lru_cache(maxsize=4096)
def prefers_ours(which: Pass, case: Case, by_clock: bool) -> bool:
    if case.device.type == "cuda" and not _core.info()["cuda"]:
        return False
    lead = _pytorch_cycles(which, case) / max(1, _our_cycles(which, case))
    if by_clock and lead < _CERTAIN:
        with torch.no_grad(), torch.autocast(case.device.type, enabled=False):
            return _wins_race(which, case)
    return lead > _MARGINS[len(case.input) - 2]


def races(device: torch.device) -> bool:
    """A program that lets cuDNN time its kernels lets ours take part."""
    return device.type == "cuda" and torch.backends.cudnn.benchmark and bool(_core.info()["cuda"])


def takes_ours(which: Pass, case: Case, by_clock: bool, first: Tensor, second: Tensor) -> bool:
    """For a pass that is about to run on those two. Our time depends on their values."""
    if races(case.device):
        if (which, case) not in _winners and not torch.cuda.is_current_stream_capturing():
            with torch.no_grad(), torch.autocast(case.device.type, enabled=False):
                _winners[which, case] = _wins_race(which, case, (first, second))
        if (which, case) in _winners:
            return _winners[which, case]
    return prefers_ours(which, case, by_clock)


def _allows_tf32() -> bool:
    """Reading the older flag throws once a program has set one of the newer ones."""
    cudnn = torch.backends.cudnn
    return bool(cudnn.conv.fp32_precision == "tf32" if hasattr(cudnn, "conv") else cudnn.allow_tf32)


def case_of(input: Any, weight: Any, geometry: Geometry, channels_last: bool, like: Tensor) -> Case:
    """`input` and `weight` are shapes."""
    facts = (
        channels_last,
        like.dtype,
        like.device,
        torch.get_num_threads(),
        like.is_cuda and _allows_tf32(),
    )
    return Case(tuple(input), tuple(weight), geometry, *facts)
