"""Time vqaood beside the releases' way of working and a tuned port. Nothing is downloaded."""

import fnmatch
import sys
from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import add_cfg_options, parse_cfg_options
from vqaood.io.writing import write_json

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))  # The baselines are not part of the package.


def main() -> None:
    from benchmarks.cases import CASES, CONTENDERS, HEADLINE_CASES

    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--cases",
        nargs="+",
        default=list(HEADLINE_CASES),
        metavar="NAME",
        help=f"names or patterns, such as '*_demo', of {', '.join(CASES)} (default: the first three)",
    )
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--seconds", type=float, help="the least time to measure each (default: 30, and 3 on a GPU)")
    parser.add_argument("--out", type=Path, metavar="BENCH.json")
    add_cfg_options(parser)
    args = parser.parse_args()
    if unknown := [pattern for pattern in args.cases if not fnmatch.filter(CASES, pattern)]:
        parser.error(f"no case is called {unknown[0]!r}. --help lists them.")
    cases = [*dict.fromkeys(case for pattern in args.cases for case in fnmatch.filter(CASES, pattern))]
    with errors_reported():
        from benchmarks.harness import benchmark, cost_table, table

        results = benchmark(cases, args.contenders, parse_cfg_options(args), timed=args.seconds)
        print(*filter(None, [table(results), cost_table(results)]), sep="\n\n")
        if args.out:
            write_json(args.out, results, indent=2)


if __name__ == "__main__":
    main()
