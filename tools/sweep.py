"""Run a grid of configs, settings and seeds, then report on it. Run again, it does only what is left."""

from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import add_cfg_options, parse_cfg_options, positive


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, metavar="SWEEP", help="such as configs/sweeps/xggm_losses.py")
    parser.add_argument(
        "--data-root", type=Path, metavar="DIR", help="any prepared folder; configs are chosen to suit it"
    )
    parser.add_argument("--work-dir", type=Path, metavar="DIR", help="default: work_dirs/<sweep>_<data folder>")
    parser.add_argument("--seeds", type=int, nargs="+", metavar="N", help="default: 0 1 2")
    parser.add_argument("--only", nargs="+", default=[], metavar="LABEL", help="the rows whose labels start so")
    parser.add_argument("--gpus", nargs="+", metavar="ID", help="default: all that are visible")
    parser.add_argument("--jobs", type=positive, metavar="N", help="runs at a time (default: one a GPU)")
    parser.add_argument("--dry-run", action="store_true", help="list the unfinished runs' commands, one a line")
    add_cfg_options(parser)
    args = parser.parse_args()
    with errors_reported():
        from vqaood.apis.sweep import sweep

        options = {name: value for name, value in vars(args).items() if name != "cfg_options"}
        sweep(**options, overrides=parse_cfg_options(args))


if __name__ == "__main__":
    main()
