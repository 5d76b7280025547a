"""Turn downloaded files into a feature store, and into the folders that --data-root takes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from vqaood.downloads import DEFAULT_EXTRACTOR
from vqaood.errors import errors_reported


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def add_benchmark(commands: Any, name: str, title: str, min_count: int, **splits: str) -> ArgumentParser:
    parser = commands.add_parser(
        name, help=title, description=f"{title}. Files may be compressed, and come in any order."
    )
    for split, text in splits.items():
        parser.add_argument(f"--{split}", type=Path, nargs="+", required=True, metavar="FILE", help=text)
    parser.add_argument("--features", type=Path, required=True, metavar="STORE", help="made by `features`")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--min-count",
        type=positive,
        default=min_count,
        metavar="N",
        help="list the answers of at least N training questions (default: %(default)s)",
    )
    return parser


def column(text: str) -> tuple[str, str]:
    field, name = text.split("=", 1)
    return field, name


def add_custom(commands: Any) -> ArgumentParser:
    parser = commands.add_parser("custom", help="your own questions and images")
    table = "JSON, JSON Lines or CSV with image, question, and answer or answers"
    parser.add_argument("--train", type=Path, required=True, metavar="FILE", help=table)
    test = parser.add_mutually_exclusive_group(required=True)
    test.add_argument("--test", type=Path, metavar="FILE", help="reported as ood")
    test.add_argument(
        "--split", dest="test", choices=["changing-priors", "head-tail"], help="cut the test from --train"
    )
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--images", type=Path, metavar="DIR", help="the folder that image paths start from")
    source.add_argument("--features", type=Path, metavar="STORE", help="an existing store, in place of images")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--columns",
        type=column,
        nargs="+",
        action="extend",
        default=[],
        metavar="FIELD=NAME",
        help="your names for image, question, answer, answers, id, question_type or answer_type",
    )
    parser.add_argument(
        "--id-size", type=positive, metavar="N", help="training questions held out as the ID test (default: a tenth)"
    )
    parser.add_argument(
        "--extractor", default=DEFAULT_EXTRACTOR, metavar="MODEL", help="a hub name or a folder (default: %(default)s)"
    )
    parser.add_argument("--image-size", type=positive, metavar="PIXELS", help="default: 252 for DINOv2, 192 for ResNet")
    parser.add_argument("--grid", type=positive, default=6, metavar="N", help="N × N regions an image (default: 6)")
    return parser


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    features = commands.add_parser("features", help="region features as TSV, into one store")
    features.add_argument(
        "files", type=Path, nargs="+", metavar="FILE", help="LXMERT's or bottom-up TSV, plain or compressed"
    )
    features.add_argument("--out", type=Path, required=True, metavar="STORE")
    features.add_argument("--width", type=positive, metavar="N", help="values a region (default: as in the first line)")
    features.add_argument("--skip-damaged", action="store_true", help="leave out damaged lines, and count them")

    demo = commands.add_parser("demo", help="built-in synthetic data")
    demo.add_argument("--out", type=Path, required=True, metavar="DIR")

    pair = "questions and annotations, or LXMERT's lists"
    vqacp = add_benchmark(commands, "vqacp", "VQA-CP", 9, train=pair, test=pair)
    vqacp.add_argument(
        "--id-size",
        type=positive,
        metavar="N",
        help="training questions held out as the ID test (default: 40,000)",
    )
    vqacp.add_argument(
        "--select-size",
        type=positive,
        metavar="N",
        help="test questions held out to select on (default: 40,000)",
    )

    add_benchmark(commands, "vqa2", "VQA v2", 9, train=pair, val=pair)

    gqaood = add_benchmark(
        commands,
        "gqaood",
        "GQA-OOD",
        1,
        train="GQA's balanced train",
        head="ood_testdev_head.json",
        tail="ood_testdev_tail.json",
    )
    selection = gqaood.add_mutually_exclusive_group()
    selection.add_argument("--val-tail", type=Path, nargs="+", metavar="FILE", help="ood_val_tail.json, to select on")
    selection.add_argument(
        "--select-size",
        type=positive,
        metavar="N",
        help="without it, training questions held out to select on (default: a tenth)",
    )
    for drawing in (demo, vqacp, gqaood, add_custom(commands)):
        drawing.add_argument("--seed", type=int, default=0, metavar="N", help="of the random draws (default: 0)")
    return parser


def run(args: Namespace) -> str:
    from vqaood.apis.prepare import prepare, prepare_custom, prepare_demo
    from vqaood.datasets.prepare import benchmarks
    from vqaood.datasets.prepare.tsv import import_tsv
    from vqaood.datasets.store import FeatureStore

    if args.command == "features":
        remarks = import_tsv(args.files, args.out, args.width, args.skip_damaged)
        return "\n".join([*remarks, FeatureStore(args.out).describe()])
    if args.command == "demo":
        return prepare_demo(args.out, seed=args.seed)
    options = vars(args)
    command = options.pop("command")
    if command == "custom":
        return prepare_custom(**options | {"columns": dict(args.columns)})
    read, store = getattr(benchmarks, command), FeatureStore(options.pop("features"))
    out, min_count = options.pop("out"), options.pop("min_count")
    return prepare(read(**options), store, out, min_count)


def main() -> None:
    args = build_parser().parse_args()
    with errors_reported():
        print(run(args))


if __name__ == "__main__":
    main()
