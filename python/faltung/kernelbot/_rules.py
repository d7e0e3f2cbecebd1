"""What can be told of a submission without running it."""

import ast
import importlib.util
import json
import re
import subprocess
import sys
from dataclasses import dataclass, field

PROBLEMS = ("conv2d_v2", "grayscale_v2")
MAX_BYTES = 1_000_000

_GPU_PACKAGES = {"cuda", "cupy", "cutlass", "helion", "pycuda", "tilelang", "triton"}


@dataclass
class Lint:
    problem: str | None = None
    needs_cuda: bool = False
    errors: list[str] = field(default_factory=list)  # KernelBot would refuse the file.
    notes: list[str] = field(default_factory=list)


def _directive(text: str, key: str) -> str | None:
    found = re.search(rf"^#\s*!POPCORN\s+{key}s?\s+(\S+)", text, re.MULTILINE | re.IGNORECASE)
    return found.group(1) if found else None


def _guess_problem(text: str, tree: ast.AST) -> str | None:
    """From how many things `custom_kernel` unpacks its argument into, or else from its words."""
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef) and function.name == "custom_kernel":
            names = [argument.arg for argument in function.args.args]
            for node in ast.walk(function):
                match node:
                    case ast.Assign([ast.Tuple(parts)], ast.Name(name)) if name in names:
                        if len(parts) in (2, 3) and not any(
                            isinstance(p, ast.Starred) for p in parts
                        ):
                            return PROBLEMS[0] if len(parts) == 3 else PROBLEMS[1]
    words = {"conv2d_v2": "conv2d", "grayscale_v2": r"gr[ae]y|0\.2989"}
    named = [problem for problem, word in words.items() if re.search(word, text, re.IGNORECASE)]
    return named[0] if len(named) == 1 else None


def _needs_cuda(text: str, tree: ast.AST) -> bool:
    if "is_available" in text:  # It may fall back to the CPU, which only running it can tell.
        return False
    for node in ast.walk(tree):
        match node:
            case ast.Import(names) if any(n.name.split(".")[0] in _GPU_PACKAGES for n in names):
                return True
            case ast.ImportFrom(str(module)) if module.split(".")[0] in _GPU_PACKAGES:
                return True
    return "__global__" in text or "cuda_sources" in text


def lint(content: bytes, problem: str | None) -> Lint:
    result = Lint(problem)
    if len(content) > MAX_BYTES:
        result.errors.append(f"it has {len(content):,} bytes, over the limit of {MAX_BYTES:,}")
        return result
    try:
        text = content.decode("utf-8-sig")
        tree = ast.parse(text)
    except UnicodeDecodeError:
        result.errors.append("it is not UTF-8 text")
        return result
    except (SyntaxError, ValueError) as error:
        result.errors.append(f"it is not valid Python: {error}")
        return result

    for number, line in enumerate(text.splitlines(), 1):
        if "stream" in line.lower():
            result.errors.append(f'line {number} has the word "stream", which KernelBot rejects')
            break
    if "custom_kernel" not in text:
        result.errors.append("it does not define custom_kernel")
    board = _directive(text, "leaderboard")
    if board is None or _directive(text, "gpu") is None:
        result.notes.append('it lacks "#!POPCORN leaderboard NAME" or "#!POPCORN gpu NAME"')
    result.problem = problem or board or _guess_problem(text, tree)
    if result.problem not in PROBLEMS:
        reason = f"its leaderboard is {board!r}" if board else "it does not name its leaderboard"
        result.errors.append(f"{reason}; pass --problem {' or '.join(PROBLEMS)}")
    result.needs_cuda = _needs_cuda(text, tree)
    return result


def kernelguard_findings(content: bytes) -> list[str] | None:
    """Why kernelguard would filter the file out; None if it is not installed or fails."""
    if importlib.util.find_spec("kernelguard") is None:
        return None
    command = [sys.executable, "-m", "kernelguard", "--api-mode"]
    done = subprocess.run(command, input=content.removeprefix(b"\xef\xbb\xbf"), capture_output=True)
    if done.returncode != 0:
        return None
    report = json.loads(done.stdout)
    return [each["evidence"] for each in report["matched_patterns"] if report["should_filter"]]
