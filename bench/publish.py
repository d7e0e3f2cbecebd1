"""Runs the benchmarks, and writes their tables and plots into docs/performance.md.

A table stands between `<!-- NAME -->` and `<!-- end -->`. It is replaced only if its run succeeds.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

import faltung
import plot

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/performance.md"
GUARDED = "kernelbot-5 replknet-stage1 replknet-stage3 image-31 raster-f64 resnet-3x3"
COMMANDS = {
    "workloads": "bench/run.py --brief kernelbot large image small",
    "real": "bench/real.py",
    "sizes": "bench/studies.py sizes",
    "gray": "bench/run.py --brief --rounds 4 gray",
    "dropins": "bench/dropins.py",
    "ranks": "bench/ranks.py",
    "filters": "bench/filters.py",
    "training": "bench/training.py replknet-stage1 replknet-stage3 convnext-7x7",
    "networks": "bench/training.py resnet18 convnext --dtypes float32 bfloat16",
    "command": "bench/command.py",
    "guard": f"bench/studies.py guard {GUARDED}",
    "hostile": "bench/studies.py hostile",
    "planner": "build/bin/faltung_planner_bench 0 50",
}
PLOTS = {"sizes": (plot.draw_sizes, "kernel-sizes.svg"), "real": (plot.draw_scenes, "scenes.svg")}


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
    text = output_of(COMMANDS[name])
    if name in PLOTS:
        draw, file = PLOTS[name]
        draw(text, machine(), PAGE.with_name(file))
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
