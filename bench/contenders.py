"""faltung and its peers, each as a function that prepares one workload for timing."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from workloads import GRAY_WEIGHTS, Array, Conv, Gray

OURS = "faltung"

# A direct sum longer than this would take minutes, and is never the fastest peer.
MAX_DIRECT_FLOPS = 4e12
# On one plane, PyTorch takes a hundred times as long as an FFT from here on, and gigabytes.
MAX_UNFOLDED_TAPS = 200


@dataclass
class Entry:
    """`call` reads `inputs`, which are refilled in place before each repeat."""

    inputs: list[Array]
    call: Callable[[], Any]


def _arrays(work: Conv) -> tuple[Array, Array]:
    return np.empty(work.input_shape, work.dtype), np.empty(work.weight_shape, work.dtype)


def _torch(threads: int) -> Any:
    import torch

    torch.set_num_threads(threads)
    return torch


def _opencv(threads: int) -> Any:
    import cv2

    cv2.setNumThreads(threads)
    return cv2


def faltung_conv(work: Conv, threads: int) -> Entry:
    import faltung

    faltung.set_threads(threads)
    x, w = _arrays(work)
    return Entry([x, w], lambda: faltung.conv2d(x, w, None, work.stride, work.pads, 1, work.groups))


def torch_conv(work: Conv, threads: int, *, channels_last: bool) -> Entry:
    torch = _torch(threads)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    x, w = (torch.from_numpy(each).contiguous(memory_format=layout) for each in _arrays(work))
    conv2d = torch.nn.functional.conv2d
    return Entry(
        [x.numpy(), w.numpy()], lambda: conv2d(x, w, None, work.stride, work.pads, 1, work.groups)
    )


def _smooth(length: int) -> int:
    """The next length whose only prime factors are 2, 3 and 5."""
    return next(each for each in itertools.count(length) if 30**40 % each == 0)


def _fft_size(work: Conv) -> tuple[int, int]:
    # What wraps around lands in the zeros of the other side, so one side's padding is enough.
    rows = max(work.height + work.pads[0], work.kernel_h)
    columns = max(work.width + work.pads[1], work.kernel_w)
    return _smooth(rows), _smooth(columns)


def fft_convolution(torch: Any, work: Conv, x: Any, w: Any) -> Any:
    size = _fft_size(work)
    _, _, rows, columns = work.output_shape
    padded = torch.nn.functional.pad(x, (work.pads[1], 0, work.pads[0], 0))
    image = torch.fft.rfft2(padded, s=size).unflatten(1, (work.groups, -1))
    filters = torch.fft.rfft2(w, s=size).conj().unflatten(0, (work.groups, -1))
    if w.shape[1] == 1:
        product = image * filters[:, :, 0]
    else:
        product = torch.einsum("ngcyx,gkcyx->ngkyx", image, filters)
    result = torch.fft.irfft2(product.flatten(1, 2), s=size)
    return result[..., :: work.stride, :: work.stride][..., :rows, :columns]


def torch_fft(work: Conv, threads: int) -> Entry:
    torch = _torch(threads)
    x, w = map(torch.from_numpy, _arrays(work))
    return Entry([x.numpy(), w.numpy()], lambda: fft_convolution(torch, work, x, w))


def opencv_filter(work: Conv, threads: int, *, separable: bool) -> Entry:
    cv2 = _opencv(threads)
    x, w = _arrays(work)
    _, _, rows, columns = work.output_shape
    top, left = work.kernel_h // 2 - work.pads[0], work.kernel_w // 2 - work.pads[1]
    column, row = work.gaussians()

    def call() -> Any:
        if separable:
            result = cv2.sepFilter2D(x[0, 0], -1, row, column, borderType=cv2.BORDER_CONSTANT)
        else:
            result = cv2.filter2D(x[0, 0], -1, w[0, 0], borderType=cv2.BORDER_CONSTANT)
        return result[None, None, top : top + rows, left : left + columns]

    return Entry([x, w], call)


def scipy_convolve(work: Conv, threads: int, *, function: str) -> Entry:
    import scipy.fft
    import scipy.signal

    x, w = _arrays(work)

    def call() -> Any:
        with scipy.fft.set_workers(threads):
            convolve = getattr(scipy.signal, function)
            return convolve(x[0, 0], w[0, 0, ::-1, ::-1], mode=work.padding)[None, None]

    return Entry([x, w], call)


def _images(work: Gray) -> tuple[Array, Array]:
    side = work.side
    return np.empty((side, side, 3), np.float32), np.empty((side, side), np.float32)


def faltung_gray(work: Gray, threads: int) -> Entry:
    import faltung

    faltung.set_threads(threads)
    rgb, gray = _images(work)
    return Entry([rgb], lambda: faltung.rgb_to_gray(rgb, weights="kernelbot", out=gray))


def opencv_gray(work: Gray, threads: int) -> Entry:
    cv2 = _opencv(threads)
    rgb, gray = _images(work)
    return Entry([rgb], lambda: cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY, dst=gray))


def torch_gray(work: Gray, threads: int) -> Entry:
    torch = _torch(threads)
    rgb, gray = map(torch.from_numpy, _images(work))
    red, green, blue = GRAY_WEIGHTS

    def convert(image: Any, out: Any) -> Any:
        return out.copy_(red * image[..., 0] + green * image[..., 1] + blue * image[..., 2])

    compiled = torch.compile(convert)
    return Entry([rgb.numpy()], lambda: compiled(rgb, gray))


def contenders(work: Conv | Gray, memory: int) -> dict[str, Callable[[int], Entry]]:
    """Those that can do `work` within `memory` bytes, ours first. Each takes a thread count."""
    if isinstance(work, Gray):
        return {
            OURS: partial(faltung_gray, work),
            "cv2.cvtColor": partial(opencv_gray, work),
            "torch.compile": partial(torch_gray, work),
        }
    field: dict[str, Callable[[int], Entry]] = {OURS: partial(faltung_conv, work)}
    unfolds = work.in_channels == 1 and work.kernel_h * work.kernel_w > MAX_UNFOLDED_TAPS
    flops = 2 * math.prod(work.output_shape) * math.prod(work.weight_shape[1:])
    if flops <= MAX_DIRECT_FLOPS and not unfolds:
        field["torch NCHW"] = partial(torch_conv, work, channels_last=False)
        field["torch NHWC"] = partial(torch_conv, work, channels_last=True)
    spectra = math.prod(work.weight_shape[:2]) * math.prod(_fft_size(work))
    if 2.5 * spectra * np.dtype(work.dtype).itemsize <= memory:  # PyTorch makes a padded copy.
        field["torch.fft"] = partial(torch_fft, work)
    if work.batch == work.in_channels == work.out_channels == work.stride == 1:
        field["cv2.filter2D"] = partial(opencv_filter, work, separable=False)
        if work.kernel == "gaussian":
            field["cv2.sepFilter2D"] = partial(opencv_filter, work, separable=True)
        for function in ("fftconvolve", "oaconvolve"):
            field[function] = partial(scipy_convolve, work, function=function)
    return field
