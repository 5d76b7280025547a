"""Test a checkpoint, and write its results and its predictions in the official format."""

from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import config_overrides, config_parser


def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument("checkpoint", type=Path, help="such as work_dirs/demo/best.pth")
    parser.add_argument(
        "--out", type=Path, metavar="RESULTS.json", help="default: in a new folder beside the checkpoint"
    )
    parser.add_argument(
        "--unlabelled",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="answer these test questions for an evaluation server",
    )
    parser.add_argument("--features", metavar="STORE", help="default: the prepared folder's store")
    args = parser.parse_args()
    with errors_reported():
        from vqaood.apis.config import load_config

        overrides = config_overrides(args, **{"dataset.features": args.features})
        config = load_config(args.config, overrides)

        from vqaood.apis.submit import submit  # Takes seconds, so it comes after the quick checks.
        from vqaood.apis.test import test

        if args.unlabelled:
            submit(config, args.checkpoint, args.unlabelled, args.out, overrides)
        else:
            test(config, args.checkpoint, args.out, overrides)


if __name__ == "__main__":
    main()
