"""`python -m faltung.kernelbot check`: lints a submission, runs it, and says how it went."""

import importlib.machinery
import importlib.util
import re
import statistics
import sys
import traceback
from pathlib import Path

from . import _rules

PASSED, FAILED, NOT_RUN = 0, 1, 3

# What PyTorch, Triton and submissions themselves say where there is no GPU.
_NO_GPU = re.compile(r"cuda|nvidia|nvcc|\bgpu|triton|active drivers", re.IGNORECASE)


def _run(path: Path, problem: str, device: str, bench: bool) -> int:
    from . import _harness
    from ._problems import BENCHMARKS, TESTS
    from ._trial import Trial, WrongAnswerError

    _harness.install()
    sys.dont_write_bytecode = True  # A stale copy could stand in for a file that was just edited.
    loader = importlib.machinery.SourceFileLoader("submission", str(path))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec("submission", loader))
    module.__file__ = str(path)
    sys.modules["submission"] = module
    loader.exec_module(module)

    try:
        for case in TESTS[problem]:
            print(f"test {case}: ", end="", flush=True)
            print(f"right, rms error {Trial(module.custom_kernel, case, device).test():.1e}")
        for case in BENCHMARKS[problem] if bench else []:
            print(f"bench {case}: ", end="", flush=True)
            times, error = Trial(module.custom_kernel, case, device).bench(
                2 if device == "cpu" else 20
            )
            mean, best = statistics.mean(times) * 1e3, min(times) * 1e3
            print(f"mean {mean:.3f} ms, best {best:.3f} ms, rms error {error:.1e}")
    except WrongAnswerError as error:
        print(f"WRONG\nFailed: {error}.")
        return FAILED
    print(f"Passed, on the {'CPU' if device == 'cpu' else 'GPU'}.")
    return PASSED


def _not_run(findings: list[str] | None) -> int:
    if findings:
        print("Failed: kernelguard would filter it out.")
        return FAILED
    print("It was linted only, and was not run: it needs CUDA, and there is no GPU here.")
    return NOT_RUN


def _wants_gpu(error: BaseException) -> bool:
    # `assert x.is_cuda` has no message, so the line that failed counts too.
    line = traceback.extract_tb(error.__traceback__)[-1].line or ""
    return bool(_NO_GPU.search(str(error))) or "is_cuda" in line


def check(path: Path, problem: str | None, bench: bool) -> int:
    content = path.read_bytes()
    lint = _rules.lint(content, problem)
    for note in lint.notes:
        print(f"Note: {note}.")
    for fault in lint.errors:
        print(f"Failed: {fault}.")
    if lint.errors or lint.problem is None:
        return FAILED
    findings = _rules.kernelguard_findings(content)
    print(
        f"kernelguard: {'not available' if findings is None else '; '.join(findings) or 'clean'}."
    )

    try:
        import torch
    except ImportError:
        print("Failed: running a submission needs PyTorch, which is not installed.")
        return FAILED
    on_gpu = torch.cuda.is_available()
    if lint.needs_cuda and not on_gpu:
        return _not_run(findings)
    try:
        return _run(path, lint.problem, "cuda" if on_gpu else "cpu", bench)
    except (Exception, SystemExit) as error:
        print()
        if not on_gpu and _wants_gpu(error):
            return _not_run(findings)
        traceback.print_exc()
        print(f"Failed: the submission raised {type(error).__name__}.")
        return FAILED
