"""Exports faltung as a KernelBot submission, or checks anyone's.

Exit status: 0 done, 1 a wrong answer or a failure, 2 bad usage, 3 linted but not run.
"""

import argparse
import sys
from pathlib import Path

from ._export import CARDS, PRODUCTS, export
from ._rules import PROBLEMS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m faltung.kernelbot", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    exporter = commands.add_parser("export", help="write one self-contained submission")
    exporter.add_argument("problem", choices=PROBLEMS)
    exporter.add_argument("--gpu", type=str.upper, choices=CARDS, default="A100")
    exporter.add_argument(
        "--product",
        choices=PRODUCTS,
        default=PRODUCTS[0],
        help="float32 keeps off the tensor cores",
    )
    exporter.add_argument("-o", "--output", type=Path, default=Path("submission.py"))
    checker = commands.add_parser("check", help="run a submission against float64")
    checker.add_argument("file", type=Path)
    checker.add_argument("--problem", choices=PROBLEMS, help="for a file that does not say")
    checker.add_argument("--bench", action="store_true", help="also time the benchmark shapes")
    return parser


def main() -> int:
    arguments = _parser().parse_args()
    try:
        if arguments.command == "export":
            export(arguments.problem, arguments.gpu, arguments.output, arguments.product)
            print(f"Wrote {arguments.output}.")
            return 0
        from ._check import check

        return check(arguments.file, arguments.problem, arguments.bench)
    except OSError as error:
        print(f"faltung.kernelbot: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
