"""Train a model, then test the checkpoint that the protocol selects."""

from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import config_overrides, config_parser


def main() -> None:
    parser = config_parser(__doc__)
    parser.add_argument("--work-dir", metavar="DIR", help="default: work_dirs/<method>_<config name>")
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the rate with the batch size")
    again = parser.add_mutually_exclusive_group()
    again.add_argument("--resume", action="store_true", help="go on from the work dir's last.pth")
    again.add_argument("--auto-resume", action="store_true", help="the same if it has one, and otherwise start")
    args = parser.parse_args()
    with errors_reported():
        from vqaood.apis.config import load_config

        flags = {
            "work_dir": args.work_dir,
            "randomness.seed": args.seed,
            "auto_scale_lr.enable": args.auto_scale_lr or None,
        }
        config = load_config(args.config, config_overrides(args, **flags))

        from vqaood.apis.train import train  # Takes seconds, so it comes after the quick checks.
        from vqaood.runs.checkpoint import LAST

        train(config, args.resume or (args.auto_resume and (Path(config["work_dir"]) / LAST).exists()))


if __name__ == "__main__":
    main()
