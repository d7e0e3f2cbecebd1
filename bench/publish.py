"""Runs the benchmarks, and writes their tables and the plot into docs/performance.md.

A table stands between `<!-- NAME -->` and `<!-- end -->`. It is replaced only if its run succeeds.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import faltung

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/performance.md"
SAMPLE = "kernelbot-2 replknet-stage1 unireplknet-stage3 deblur image-31 huge-psf resnet-3x3"
GUARDED = (
    "replknet-stage1 replknet-stage3 slak-stage1 per-sample-blur gabor-bank few-channels image-15 "
    "image-31 image-127 huge-psf gaussian-51 astronomy-f64 raster-f64 resnet-3x3 resnet-3x3-deep "
    "resnet-3x3-stride2 alexnet-5x5"
)
COMPUTE_BOUND = (
    "kernelbot-1 kernelbot-5 replknet-stage1 per-sample-blur few-channels image-7 image-31 "
    "gaussian-51 resnet-3x3 resnet-stem alexnet-5x5"
)
COMMANDS = {
    "workloads": "bench/run.py --brief kernelbot large image small",
    "real": "bench/real.py",
    "awkward": "bench/run.py --brief --rounds 4 awkward",
    "avx2": "bench/run.py --brief --rounds 3 --avx2 kernelbot large image",
    "sizes": "bench/studies.py sizes",
    "threads": f"bench/studies.py threads {COMPUTE_BOUND}",
    "stages": "build/bin/faltung_stages_bench bench/workloads.tsv",
    "call": "bench/studies.py call",
    "gray": "bench/run.py --brief --rounds 4 gray",
    "dropins": "bench/dropins.py",
    "ranks": "bench/ranks.py",
    "filters": "bench/filters.py",
    "training": "bench/training.py replknet-stage1 replknet-stage3 convnext-7x7",
    "networks": "bench/training.py resnet18 convnext --dtypes float32 bfloat16",
    "command": "bench/command.py",
    "planner": "build/bin/faltung_planner_bench 0 50",
    "guard": f"bench/studies.py guard kernelbot {GUARDED}",
    "activations": "bench/activations.py",
    "cliffs": "bench/cliffs.py",
    "hostile": "bench/studies.py hostile",
    "scaling": "bench/studies.py scaling",
    "layouts": f"bench/studies.py layouts {SAMPLE}",
    "filter": f"bench/studies.py filter {SAMPLE}",
}


def machine() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    info = faltung.info()
    return f"{facts.get('model name', 'A CPU')}, {info['simd']}, {info['threads']} threads"


def output_of(command: str) -> str:
    words = command.split()
    words = [sys.executable, *words] if words[0].endswith(".py") else words
    lines = []
    with subprocess.Popen(words, cwd=ROOT, stdout=subprocess.PIPE, text=True) as child:
        for line in child.stdout or ():
            print(line, end="", flush=True)
            lines.append(line)
    if child.returncode != 0:
        sys.exit(f"{command} ended with status {child.returncode}")
    return "".join(lines).strip()


def section(name: str) -> str:
    if name == "avx2" and faltung.info()["simd"] != "avx512":
        return f"The machine of the first table ({machine()}) has no AVX-512 to switch off."
    text = output_of(COMMANDS[name])
    if name == "sizes":
        import plot

        plot.draw(text, machine(), ROOT / "docs/kernel-sizes.svg")
    if name == "planner":
        text = text.splitlines()[-1]
    return f"{text}\n\n<sub>{machine()}</sub>"


def replaced(page: str, name: str, text: str) -> str:
    before, opening, rest = page.partition(f"<!-- {name} -->\n")
    _, closing, after = rest.partition("<!-- end -->\n")
    if not closing:
        sys.exit(f"{PAGE.name} has no place for the table '{name}'")
    return f"{before}{opening}\n{text}\n\n{closing}{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all of: {', '.join(COMMANDS)}")
    names = parser.parse_args().names or list(COMMANDS)
    if unknown := set(names) - set(COMMANDS):
        parser.error(f"there is no table {', '.join(sorted(unknown))}")
    for name in names:
        print(f"\n## {name}\n", flush=True)
        text = section(name)
        draft = PAGE.with_suffix(".new")
        draft.write_text(replaced(PAGE.read_text("utf-8"), name, text), "utf-8")
        draft.replace(PAGE)


if __name__ == "__main__":
    main()
