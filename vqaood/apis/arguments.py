"""The command-line options that several tools share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from mmengine.config import DictAction

from vqaood.errors import UserError


def config_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("config", type=Path, help="a config file, such as configs/xggm/lxmert_vqacp.py")
    parser.add_argument("--data-root", metavar="DIR", help="the --out folder of prepare_data.py")
    add_cfg_options(parser)
    return parser


def add_cfg_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="settings that override the config's, such as train_cfg.max_epochs=2",
    )


def config_overrides(args: Namespace, **flags: Any) -> dict[str, Any]:
    """--cfg-options and --data-root by dotted key, with those of `flags` that were given."""
    flags["dataset.data_root"] = args.data_root
    return parse_cfg_options(args) | {key: value for key, value in flags.items() if value is not None}


def parse_cfg_options(args: Namespace) -> dict[str, Any]:
    overrides = {}
    for option in args.cfg_options:
        key, equals, value = option.partition("=")
        if not equals:
            raise UserError(f"--cfg-options takes KEY=VALUE, not {option!r}.")
        try:
            overrides[key] = DictAction._parse_iterable(value)
        except AssertionError as error:
            raise UserError(f"The brackets in {option!r} do not pair up.") from error
    return overrides
