"""Test a checkpoint, and write its results and its predictions in the official format."""

from pathlib import Path

from vqaood.apis.arguments import config_overrides, config_parser
from vqaood.apis.config import load_config
from vqaood.errors import errors_reported


def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument("checkpoint", type=Path, help="such as work_dirs/demo/best.pth")
    parser.add_argument(
        "--out", type=Path, metavar="RESULTS.json", help="default: in a new folder beside the checkpoint"
    )
    args = parser.parse_args()
    with errors_reported():
        overrides = config_overrides(args)
        config = load_config(args.config, overrides)

        from vqaood.apis.test import test  # Takes seconds, so it comes after the quick checks.

        test(config, args.checkpoint, args.out, overrides)


if __name__ == "__main__":
    main()
