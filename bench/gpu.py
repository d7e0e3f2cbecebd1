"""Times the CUDA back end beside autotuned cuDNN, torch.fft and torch.compile, for gpu-check.

Usage: gpu.py LIBRARY SUITE..., where LIBRARY is the build's libfaltung_timing.so. Each time is the
mean of calls on new values, between CUDA events, with the L2 cache cleared, and with TF32 off.
"""

import ctypes
import random
import statistics
import sys
from collections.abc import Callable
from typing import Any

import torch

import workloads
from contenders import fft_convolution
from workloads import GRAY_WEIGHTS, Conv, Gray

REPEATS = 5
TOLERANCE = 1e-3  # Of the output's rms, as on the CPU.

Call = Callable[[], Any]


def timed(call: Call, refill: Callable[[], None]) -> tuple[float, Any]:
    """Milliseconds, and the last output."""
    times = []
    for _ in range(2 + REPEATS):
        refill()
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda.synchronize()
        torch.ones(1 << 28, dtype=torch.uint8, device="cuda")
        start.record()
        output = call()
        end.record()
        torch.cuda.synchronize()
        times.append(start.elapsed_time(end))
    return statistics.mean(times[2:]), output


def ours(function: Any, tensors: list[Any], numbers: Any) -> Any:
    function.restype = ctypes.c_char_p
    if error := function(*(ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors), numbers):
        raise RuntimeError(error.decode())
    return tensors[-1]


def true_row(work: Conv, x: Any, w: Any, row: int) -> Any:
    top, left = work.pads
    lines = torch.nn.functional.pad(x, (left, left, top, top))[:, :, row * work.stride :][
        :, :, : work.kernel_h
    ]
    windows = lines.double().unfold(3, work.kernel_w, work.stride).unflatten(1, (work.groups, -1))
    return torch.einsum(
        "ngcixj,gkcij->ngkx", windows, w.double().unflatten(0, (work.groups, -1))
    ).flatten(1, 2)


def race(
    name: str, calls: dict[str, Call], refill: Callable[[], None], error_of: Callable[[Any], float]
) -> dict[str, float]:
    """Print one line, and return the times of those that were right."""
    times, cells = {}, []
    for contender, call in calls.items():
        try:
            milliseconds, output = timed(call, refill)
            error = error_of(output)
        except RuntimeError as failure:
            cells.append(f"{contender} failed ({str(failure).splitlines()[0][:80]})")
            continue
        cells.append(f"{contender} {milliseconds:.3f} ms, error {error:.1e}")
        if error <= TOLERANCE:
            times[contender] = milliseconds
    ratios = [
        f"{peer} / faltung = {times[peer] / times['faltung']:.2f}"
        for peer in list(times)[1:]
        if "faltung" in times
    ]
    print(f"{name}: {'; '.join(cells + ratios)}", flush=True)
    return times


def relative_rms(got: Any, truth: Any) -> float:
    return float(((got - truth).square().mean() / truth.square().mean()).sqrt())


def bench_conv(library: Any, work: Conv, device: str) -> bool:
    x, w, y = (
        torch.empty(shape, device=device)
        for shape in (work.input_shape, work.weight_shape, work.output_shape)
    )
    numbers = (ctypes.c_int64 * 16)(
        *x.shape, *w.shape, *y.shape, work.stride, *work.pads, work.groups
    )

    def refill() -> None:
        x.normal_()
        w.normal_()

    def error_of(output: Any) -> float:
        row = random.randrange(y.shape[2])
        return relative_rms(output[:, :, row], true_row(work, x, w, row))

    def cudnn() -> Any:
        return torch.nn.functional.conv2d(x, w, None, work.stride, work.pads, 1, work.groups)

    calls: dict[str, Call] = {
        "faltung": lambda: ours(library.faltung_conv2d, [x, w, y], numbers),
        "cuDNN": cudnn,
        "torch.fft": lambda: fft_convolution(torch, work, x, w),
    }
    right = "faltung" in race(work.name, calls, refill, error_of)
    if right and work.suite == "kernelbot":
        # KernelBot's reference, which is itself inexact.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            reference = cudnn()
        gap = (calls["faltung"]() - reference).abs()
        outside = int((gap > 1e-3 + 1e-3 * reference.abs()).sum())
        rms = gap.square().mean().sqrt()
        print(f"  from deterministic cuDNN: rms {rms:.1e}, {outside} elements out of tolerance")
    return right


def bench_gray(library: Any, work: Gray, device: str) -> bool:
    rgb = torch.empty(work.side, work.side, 3, device=device)
    gray = torch.empty(work.side, work.side, device=device)
    red, green, blue = GRAY_WEIGHTS

    def convert(image: Any) -> Any:
        return red * image[..., 0] + green * image[..., 1] + blue * image[..., 2]

    def error_of(output: Any) -> float:
        row = random.randrange(work.side)
        return relative_rms(output[row], convert(rgb[row].double()))

    compiled = torch.compile(convert, dynamic=False)
    calls: dict[str, Call] = {
        "faltung": lambda: ours(library.faltung_gray, [rgb, gray], ctypes.c_int64(gray.numel())),
        "torch.compile": lambda: compiled(rgb),
    }
    times = race(work.name, calls, rgb.uniform_, error_of)
    if "faltung" in times:
        source = rgb.view(-1)[
            : 2 * gray.numel()
        ]  # Read and written, it is as many bytes as gray moves.
        target = torch.empty_like(source)
        copy, _ = timed(lambda: target.copy_(source), rgb.uniform_)
        print(f"  {copy / times['faltung']:.0%} of a device-to-device copy's bandwidth")
    return "faltung" in times


def main() -> int:
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU.")
    library = ctypes.CDLL(sys.argv[1])
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}.")
    print("Errors are relative rms, against float64.")
    chosen = [work for work in workloads.load() if work.suite in sys.argv[2:]]
    results = [
        bench_conv(library, work, "cuda")
        if isinstance(work, Conv)
        else bench_gray(library, work, "cuda")
        for work in chosen
    ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
