"""The command-line options that several tools share."""

import ast
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from vqaood.errors import UserError
from vqaood.io.rows import column_name


def config_parser(description: str | None) -> ArgumentParser:
    parser = ArgumentParser(description=description)
    parser.add_argument("config", type=Path, help="a config file, such as configs/xggm/lxmert_vqacp.py")
    parser.add_argument("--data-root", metavar="DIR", help="the --out folder of prepare_data.py")
    parser.add_argument(
        "--amp", action="store_true", help="insist on mixed precision, which is the default where it is fast"
    )
    parser.add_argument(
        "--launcher", choices=["none", "pytorch", "slurm", "mpi"], help="default: torchrun's ranks, if any"
    )
    parser.add_argument("--local-rank", "--local_rank", type=int, help=SUPPRESS)  # Launchers also set LOCAL_RANK.
    add_cfg_options(parser)
    return parser


def add_custom_imports(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--custom-imports",
        nargs="+",
        default=[],
        metavar="MODULE",
        help="your own modules or .py files, to import first",
    )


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
    """--cfg-options and the shared flags by dotted key, with those of `flags` that were given."""
    flags |= {"dataset.data_root": args.data_root, "launcher": args.launcher}
    flags["optim_wrapper.type"] = "AmpOptimWrapper" if args.amp else None
    return parse_cfg_options(args) | {key: value for key, value in flags.items() if value is not None}


def parse_cfg_options(args: Namespace) -> dict[str, Any]:
    overrides = {}
    for option in args.cfg_options:
        key, equals, value = option.partition("=")
        if not equals:
            raise UserError(f"--cfg-options takes KEY=VALUE, not {option!r}.")
        overrides[key] = parse_value(value)
    return overrides


def parse_value(text: str) -> Any:
    """A Python literal; or as MMEngine reads it, with bare words in lists; or else the text itself."""
    with suppress(SyntaxError, ValueError):
        value = ast.literal_eval(text)
        return list(value) if isinstance(value, tuple) else value
    if not (set(text) & set(",[(") or text.lower() in ("true", "false", "none")):
        return text
    from mmengine.config import DictAction  # Too slow to import for --help.

    parser = ArgumentParser()
    parser.add_argument("options", nargs=1, action=DictAction)
    try:
        return parser.parse_args([f"value={text.title() if text.lower() == 'none' else text}"]).options["value"]
    except AssertionError as error:
        raise UserError(f"The brackets in {text!r} do not pair up.") from error
    except RecursionError as error:
        raise UserError(f"{text!r} is no value. Set each key of a dict by itself, as in a.b.type=Name.") from error


def as_cfg_options(overrides: Mapping[str, Any]) -> list[str]:
    """The arguments that `parse_cfg_options` reads back as `overrides`."""

    def written(value: Any) -> str:
        is_bare = isinstance(value, str) and not set(value) & set(",[(") and parse_value(value) == value
        return value if is_bare else repr(value)

    return ["--cfg-options", *(f"{key}={written(value)}" for key, value in overrides.items())] if overrides else []


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def whole(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def add_vqa_ce(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--vqa-ce", type=Path, nargs=2, metavar="FILE", help="VQA-CE's counterexamples.json and hard.json"
    )


def add_breakdowns(parser: ArgumentParser) -> None:
    listed: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "COLUMN", "type": column_name}
    parser.add_argument("--by", **listed, help="score each of the column's values, and name the worst")
    parser.add_argument(
        "--consistency", **listed, help="how often questions that share its value are all answered right"
    )
    parser.add_argument(
        "--shortcuts", action="store_true", help="mine training's shortcuts, and score where they mislead"
    )
    parser.add_argument(
        "--detections", type=Path, metavar="FILE", help="each image's objects, for --shortcuts, in VQA-CE's layout"
    )


def column(text: str) -> tuple[str, str]:
    field, name = text.split("=", 1)
    return field, name


def add_columns(parser: ArgumentParser, fields: str) -> None:
    parser.add_argument(
        "--columns",
        type=column,
        nargs="+",
        action="extend",
        default=[],
        metavar="FIELD=NAME",
        help=f"your names for {fields}",
    )


def add_encoding(parser: ArgumentParser) -> None:
    parser.add_argument("--encoding", metavar="NAME", help="of text files that are not Unicode, such as cp1252 or gbk")


def refuse_unused(parser: ArgumentParser, reason: str, **options: object) -> None:
    """An option that would have no effect is a misunderstanding."""
    for name, value in options.items():
        if value is not None and value is not False and value != []:
            parser.error(f"--{name.replace('_', '-')} does not apply {reason}")
