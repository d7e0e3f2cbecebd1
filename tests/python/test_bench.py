"""The benchmark's check tells right outputs from wrong ones."""

import dataclasses
import re
import types
from pathlib import Path

import numpy as np
import pytest

import faltung
import gpu
import gpu_plans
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


def test_the_gpu_report_from_emulated_times():
    program = Path(__file__).parents[2] / "build/bin/faltung_emulated_times"
    work = dataclasses.replace(
        TINY, in_channels=2, out_channels=2, groups=2, kernel_h=19, kernel_w=19
    )
    launches = gpu_plans.launches_of(str(program), work)
    assert len({each.plan for each in launches}) > 3
    assert all(0 < each.measured < 1e4 and each.error < 1e-5 for each in launches)
    lines = list(gpu_plans.report(launches))
    assert re.fullmatch(r"  over noise: rectified noise \d\.\d\d; a picture .*", lines[-1])


def test_the_gpu_report_names_a_better_plan_a_wrong_one_and_the_factors():
    launches = [
        gpu_plans.Launch("row", *each)
        for each in [
            ("noise", "usual", 0, "first", 2.0, 1.0, 1.0, 0.0),
            ("noise", "usual", 0, "second", 3.0, 1.0, 0.0, 1.0),
            ("noise", "other", 1e-3, "first", 4.0, 3.0, 0.5, 1.0),
            ("stars", "usual", 0, "first", 7.5, 1.0, 1.0, 0.0),
        ]
    ]
    assert list(gpu_plans.report(launches)) == [
        "row: 5.000 ms, usual",
        "  the fastest of 2: 4.000 ms, other",
        "  kernels, ms (modelled): first 2.000 (1.000); second 3.000 (1.000)",
        "  over noise: stars 1.50",
        "  WRONG by 1.0e-03 of S: other, on noise",
    ]
    assert gpu_plans.fitted_factors(launches).endswith("memory 2.00, the rest 3.00.")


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
