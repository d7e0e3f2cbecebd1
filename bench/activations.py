"""Times the guard on what the layers of a pretrained ResNet-18 receive from photographs."""

import resource
import time
from collections import defaultdict
from typing import Any

import numpy as np
import timm
import torch
from skimage import data
from torch.nn import functional

import faltung
from run import milliseconds

MEMORY = 8 << 30
BATCH = 8
SIDE = 224
TURNS = 6
PRECISIONS: tuple[Any, ...] = ("fast", "auto")


def crops(photographs: list[Any], settings: dict[str, Any], rng: np.random.Generator) -> Any:
    batch = []
    for index in range(BATCH):
        whole = photographs[index % len(photographs)]
        top, left = (rng.integers(side - SIDE) for side in whole.shape[:2])
        crop = whole[top : top + SIDE, left : left + SIDE] / 255
        batch.append((crop - settings["mean"]) / settings["std"])
    return torch.tensor(np.array(batch)).float().permute(0, 3, 1, 2).contiguous()


def check(layer: Any, x: Any, result: Any) -> None:
    x, weight, geometry = x.double(), layer.weight.double(), (None, layer.stride, layer.padding)
    error = (result - functional.conv2d(x, weight, *geometry)).abs()
    if not (error <= 1e-4 * functional.conv2d(x.abs(), weight.abs(), *geometry) + 1e-30).all():
        raise SystemExit(f"{layer}: an output is wrong")


def main() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    torch.set_num_threads(1)  # Its other threads would spin beside ours.
    torch.set_grad_enabled(False)
    rng = np.random.default_rng()
    photographs = [getattr(data, name)() for name in ("astronaut", "chelsea", "coffee", "rocket")]
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    layers = {name: each for name, each in model.named_modules() if type(each) is torch.nn.Conv2d}
    inputs: dict[Any, Any] = {}
    for layer in layers.values():
        layer.register_forward_pre_hook(lambda layer, xs: inputs.update({layer: xs[0].clone()}))
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for turn in range(TURNS):
        model(crops(photographs, model.pretrained_cfg, rng))
        for name, layer in layers.items():
            operands = inputs[layer], layer.weight, None, layer.stride, layer.padding
            for precision in PRECISIONS * 3:
                start = time.perf_counter()
                result = faltung.conv2d(*operands, precision=precision)
                times[name, precision].append(time.perf_counter() - start)
            if turn == 0:
                check(layer, inputs[layer], result)
    print("| Layers | Fast, ms | Default, ms | Ratio |\n|---|--:|--:|--:|")
    for stage in "conv1", "layer1", "layer2", "layer3", "layer4", "":
        names = [name for name in layers if name.startswith(stage)]
        fast, auto = (sum(np.median(times[name, each]) for name in names) for each in PRECISIONS)
        cells = stage or "All", milliseconds(fast), milliseconds(auto), f"{auto / fast:.2f}"
        print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
