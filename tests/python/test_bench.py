"""The benchmark's check tells right outputs from wrong ones."""

import dataclasses
import re
import types

import numpy as np
import pytest

import faltung
import gpu
import measure
import workloads
from contenders import OURS, contenders

TINY = next(work for work in workloads.load() if work.name == "tiny")
SHAPES = [
    TINY,
    dataclasses.replace(TINY, batch=2, groups=4, stride=2, padding="same", kernel_w=7),
    dataclasses.replace(
        TINY,
        in_channels=1,
        out_channels=1,
        kernel_h=5,
        kernel_w=7,
        padding="same",
        kernel="gaussian",
    ),
    dataclasses.replace(TINY, in_channels=1, out_channels=1, dtype="float64"),
]


@pytest.mark.parametrize("work", SHAPES)
def test_every_contender_passes_and_a_shifted_output_fails(rng, work):
    field = contenders(work, memory=1 << 30)
    assert {OURS, "torch NCHW", "torch NHWC", "torch.fft"} <= set(field)
    for name, prepare in field.items():
        entry = prepare(faltung.info()["threads"])
        measure.refill(work, entry.inputs, rng)
        output = np.asarray(entry.call())
        assert measure.relative_error(work, entry.inputs, output, rng) < 1e-5, name
        shifted = np.roll(output, 1, axis=-1)
        assert measure.relative_error(work, entry.inputs, shifted, rng) > measure.TOLERANCE, name


def test_the_gpu_benchmark_checks_outputs(monkeypatch, capsys):
    """Its timing needs a card. With that replaced, PyTorch must pass and a silent library fail."""

    def untimed(call, refill):
        refill()
        return 1.0, call()

    monkeypatch.setattr(gpu, "timed", untimed)
    library = types.SimpleNamespace(faltung_conv2d=lambda *arguments: None)
    assert not gpu.bench_conv(library, SHAPES[1], "cpu")
    errors = dict(re.findall(r"(\S+) 1.000 ms, error (\S+?);?\s", capsys.readouterr().out))
    assert float(errors["cuDNN"]) < 1e-5
    assert float(errors["torch.fft"]) < 1e-5
