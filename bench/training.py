"""Times faltung.torch beside PyTorch: a layer's training step, and whole models after `convert`.

The contenders take turns in one process, with new values before every call. Their order is
shuffled, since each leaves the heap and the caches to the next.
"""

import argparse
import copy
import operator
import random
import resource
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import torch

import faltung.torch
import workloads
from run import milliseconds
from workloads import Conv

MEMORY = 12 << 30
SAMPLES = 20
LAYOUTS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}

NETWORKS = {"resnet18": "resnet18.a1_in1k", "convnext": "convnext_tiny"}

Call = Callable[[], Any]


def in_turns(
    calls: dict[str, Call], refill: Call, device: str, seconds: float
) -> dict[str, list[float]]:
    """The times of each, in milliseconds. A slow one gets two turns."""
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    times: dict[str, list[float]] = {name: [] for name in calls}
    order = random.Random(0)
    for turn in range(200):
        for name, call in order.sample(list(calls.items()), len(calls)):
            if turn < 2 or sum(times[name]) < 1e3 * seconds:
                refill()
                wait()
                start = time.perf_counter()
                call()
                wait()
                times[name].append(1e3 * (time.perf_counter() - start))
    return times


def check_step(work: Conv, tensors: list[Any], results: list[Any]) -> None:
    """A sample of each result against its own float64 sum. For depthwise layers of stride 1."""
    top, left = work.pads
    x, w, grad = (each.detach().double() for each in tensors)
    padded, padded_grad = (torch.nn.functional.pad(t, (left, left, top, top)) for t in (x, grad))
    rows, columns = work.kernel_h, work.kernel_w
    terms: list[Callable[[int, int, int, int], Any]] = [
        lambda n, c, i, j: padded[n, c, i : i + rows, j : j + columns] * w[c, 0],
        lambda n, c, i, j: padded_grad[n, c, i : i + rows, j : j + columns] * w[c, 0].flip(0, 1),
        lambda c, _, i, j: padded[:, c, i : i + work.height, j : j + work.width] * grad[:, c],
    ]
    for got, term in zip(results, terms, strict=True):
        places = [[int(torch.randint(size, ())) for size in got.shape] for _ in range(SAMPLES)]
        truth = torch.stack([term(*at).sum() for at in places])
        error = (torch.stack([got[tuple(at)] for at in places]) - truth).abs().max()
        if not error <= max(1e-4, 2 * torch.finfo(got.dtype).eps) * truth.abs().max():
            raise SystemExit(f"{work.name}: a result is wrong, by {error:.1e}")


def time_step(work: Conv, device: str, dtype: Any, seconds: float) -> None:
    shapes = work.input_shape, work.weight_shape, work.output_shape
    operands = {
        name: [torch.empty(s, dtype=dtype, device=device, memory_format=layout) for s in shapes]
        for name, layout in LAYOUTS.items()
    }

    def refill() -> None:
        for tensors in operands.values():
            for tensor in tensors:
                tensor.normal_()

    def step(conv2d: Any, layout: str, backward: bool = True) -> list[Any]:
        x, w, grad = operands[layout]
        leaves = [each.detach().requires_grad_(backward) for each in (x, w)]
        y = conv2d(*leaves, None, 1, work.pads, 1, work.groups)
        return [y.detach(), *(torch.autograd.grad(y, leaves, grad) if backward else ())]

    calls: dict[str, Call] = {
        "forward": partial(step, faltung.torch.conv2d, "NCHW", False),
        "step": partial(step, faltung.torch.conv2d, "NCHW"),
        **{name: partial(step, torch.nn.functional.conv2d, name) for name in LAYOUTS},
    }
    times = {name: min(each) for name, each in in_turns(calls, refill, device, seconds).items()}
    check_step(work, operands["NCHW"], calls["step"]())
    best = min(LAYOUTS, key=times.__getitem__)
    print(
        f"| {work.name} | {str(dtype).removeprefix('torch.')} | {times['step']:.3g} ms "
        f"| {times['step'] / times['forward']:.2f} | {best}, {milliseconds(times[best] / 1e3)} ms "
        f"| {times[best] / times['step']:.1f} |",
        flush=True,
    )


def time_network(name: str, device: str, dtype: Any, seconds: float) -> None:
    import timm

    # ConvNeXt's convolutions meet no zeros, so its time does not depend on training.
    original = timm.create_model(NETWORKS[name], pretrained=name == "resnet18")
    models = [original.eval().to(device, dtype)]
    models += [faltung.torch.convert(copy.deepcopy(original), tune=tune) for tune in (False, True)]
    for batch in 1, 8:
        for label, layout in LAYOUTS.items():
            x = torch.empty(batch, 3, 224, 224, dtype=dtype, device=device, memory_format=layout)
            calls: dict[str, Call] = {
                str(at): partial(model.to(memory_format=layout), x)
                for at, model in enumerate(models)
            }
            with torch.no_grad():
                # The first call chooses the kernels, so it is the one that is not timed.
                x.normal_()
                truth, *others = (call() for call in calls.values())
                theirs, *ours = in_turns(calls, x.normal_, device, seconds).values()
            gap = max(float((each - truth).abs().max() / truth.abs().max()) for each in others)
            if not gap <= max(1e-4, 8 * torch.finfo(dtype).eps):
                raise SystemExit(f"{name}: the logits differ by {gap:.1e} of the largest")
            cells = (
                name,
                str(dtype).removeprefix("torch."),
                batch,
                label,
                milliseconds(median(theirs) / 1e3),
            )
            ratios = (f"{median(map(operator.truediv, theirs, each)):.2f}" for each in ours)
            print("|", " | ".join(map(str, (*cells, *ratios))), "|", flush=True)


def main() -> None:
    depthwise = {
        work.name: work
        for work in workloads.load()
        if isinstance(work, Conv) and work.groups == work.in_channels == work.out_channels > 1
    }
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["replknet-stage1", "replknet-stage3", "convnext-7x7", *NETWORKS]
    parser.add_argument("names", nargs="*", default=names, help="depthwise workloads, or networks")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--dtypes", nargs="+", choices=["float32", "bfloat16"], default=["float32"])
    parser.add_argument("--seconds", type=float, default=1, help="for each contender")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*NETWORKS, *depthwise}:
        parser.error(f"there is no depthwise workload {', '.join(sorted(unknown))}")
    if arguments.device == "cpu":  # CUDA maps far more than it uses.
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    torch.backends.cudnn.benchmark = True
    if layers := [name for name in arguments.names if name in depthwise]:
        print("| Layer | Type | faltung's step | Over its forward pass | PyTorch's step | Ratio |")
        print("|---|---|--:|--:|--:|--:|")
    for name in layers:
        for dtype in arguments.dtypes:
            time_step(depthwise[name], arguments.device, getattr(torch, dtype), arguments.seconds)
    if networks := [name for name in arguments.names if name in NETWORKS]:
        print(
            "\n| Network | Type | Batch | Layout | PyTorch, ms | Converted, ratio | With `tune` |"
        )
        print("|---|---|--:|---|--:|--:|--:|")
    for name in networks:
        for dtype in arguments.dtypes:
            time_network(name, arguments.device, getattr(torch, dtype), 6 * arguments.seconds)


if __name__ == "__main__":
    main()
