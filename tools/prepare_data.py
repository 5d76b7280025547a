"""Turn downloaded files into a feature store, and into the folders that --data-root takes."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from vqaood.errors import errors_reported
from vqaood.io.command_line import add_columns, add_encoding, add_vqa_ce, positive, refuse_unused, whole
from vqaood.io.hub import DEFAULT_EXTRACTOR
from vqaood.io.keeping import sole_writer
from vqaood.io.public_files import SOURCES, require_files


def add_benchmark(
    commands: Any, name: str, title: str, min_count: int, required: bool = True, **splits: str
) -> ArgumentParser:
    parser = commands.add_parser(
        name, help=title, description=f"{title}. Files may be compressed, and come in any order."
    )
    for split, text in splits.items():
        parser.add_argument(f"--{split}", type=Path, nargs="+", required=required, metavar="FILE", help=text)
    parser.add_argument("--features", type=Path, metavar="STORE", help="made by `features`")
    parser.add_argument(
        "--images", type=Path, metavar="DIR", help="the pictures, for pretrained backbones or in place of --features"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--min-count",
        type=positive,
        default=min_count,
        metavar="N",
        help="list the answers of at least N training questions (default: %(default)s)",
    )
    return parser


def add_custom(commands: Any) -> ArgumentParser:
    parser = commands.add_parser("custom", help="your own questions and images")
    table = "CSV, JSON, Excel or Parquet with image, question, and answer or answers"
    parser.add_argument("--train", type=Path, metavar="FILE", help=f"{table}; without it, a folder of tests alone")
    selection = parser.add_mutually_exclusive_group()
    selection.add_argument("--val", type=Path, metavar="FILE", help="picks the checkpoint, and is never reported")
    selection.add_argument(
        "--select-size",
        type=whole,
        metavar="N",
        help="without it, training questions held out to calibrate on (default: a tenth)",
    )
    test = parser.add_mutually_exclusive_group(required=True)
    test.add_argument(
        "--test", nargs="+", action="extend", metavar="[NAME=]FILE", help="any number; one with no name is ood"
    )
    test.add_argument(
        "--split",
        action="append",
        metavar="HOW",
        help="cut the test from --train: changing-priors, head-tail, or COLUMN=VALUE[,VALUE...]",
    )
    parser.add_argument(
        "--group", metavar="COLUMN", help="keep each of its values, such as a patient, on one side of every cut"
    )
    parser.add_argument("--images", type=Path, metavar="DIR", help="the folder that image paths start from")
    parser.add_argument("--features", type=Path, metavar="STORE", help="an existing store, in place of extracting one")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_columns(parser, "image, question, answer, answers, id, question_type or answer_type")
    add_encoding(parser)
    parser.add_argument(
        "--id-size", type=positive, metavar="N", help="training questions held out as the ID test (default: a tenth)"
    )
    parser.add_argument("--extractor", metavar="MODEL", help=f"a hub name or a folder (default: {DEFAULT_EXTRACTOR})")
    parser.add_argument(
        "--image-size", type=positive, metavar="PIXELS", help="default: one that suits the model and the grid"
    )
    parser.add_argument("--grid", type=positive, metavar="N", help="N × N regions an image (default: 6)")
    parser.add_argument("--float32", action="store_true", help="extract in float32, even where bfloat16 is faster")
    return parser


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    download = commands.add_parser("download", help="fetch the benchmarks' public files")
    download.add_argument("names", nargs="+", choices=SOURCES, metavar="NAME", help=", ".join(SOURCES))
    download.add_argument("--out", type=Path, required=True, metavar="DIR")

    features = commands.add_parser("features", help="region features, into one store")
    features.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="TSV (plain, compressed or zipped), HDF5 and its index, or a folder of .npz or .pth",
    )
    features.add_argument("--out", type=Path, required=True, metavar="STORE")
    features.add_argument(
        "--width", type=positive, metavar="N", help="values a region (default: that of the first images)"
    )
    features.add_argument("--skip-damaged", action="store_true", help="leave out damaged entries, and count them")

    demo = commands.add_parser("demo", help="built-in synthetic data")
    demo.add_argument("--out", type=Path, required=True, metavar="DIR")

    pair = "questions and annotations, or LXMERT's lists"
    whole = "VQA v2's train and val, to cut by --test-ids or --xggm-archive"
    vqacp = add_benchmark(commands, "vqacp", "VQA-CP v1 or v2", 9, required=False, train=pair, test=pair, vqa2=whole)
    vqacp.add_argument("--test-ids", type=Path, metavar="FILE", help="a JSON list of VQA-CP v2's test question ids")
    vqacp.add_argument("--xggm-archive", type=Path, metavar="DIR", help="X-GGM's data archive, for the paper's split")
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

    vqa2 = add_benchmark(commands, "vqa2", "VQA v2", 9, train=pair, val=pair)
    add_vqa_ce(vqa2)
    listed = "IID-Test-Ques.json and test_annotations.json"
    for coco in (vqacp, vqa2, add_benchmark(commands, "vqavs", "VQA-VS", 9, train=pair, val=pair, test=listed)):
        coco.add_argument(
            "--minival", type=Path, metavar="FILE", help="LXMERT's minival.json, unless the store came from its TSV"
        )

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
        drawing.add_argument("--seed", type=int, metavar="N", help="of the random draws (default: 0)")
    return parser


def run(command: str, out: Path, **options: Any) -> str:
    values = [value for given in options.values() for value in (given if isinstance(given, list) else [given])]
    if command == "custom":
        from vqaood.preparation.own_files import named_tests

        tests = named_tests(options.get("test", []))
        options["test"], values = tests or options.pop("split")[0], [*values, *tests.values()]
    require_files(value for value in values if isinstance(value, Path))
    lock = out.with_name(f".{out.name}.lock") if command == "features" else out / ".lock"
    with sole_writer(lock, f"Another process is writing {out}. Choose another --out."):
        return prepare_into(command, out, options)


def prepare_into(command: str, out: Path, options: dict[str, Any]) -> str:
    if command == "download":
        from vqaood.apis.download import download

        return download(options["names"], out)

    from vqaood.apis import prepare
    from vqaood.datasets.store import FeatureStore
    from vqaood.preparation import benchmarks
    from vqaood.preparation.features.importing import import_features

    if command == "features":
        remarks = import_features(options.pop("files"), out, **options)
        return "\n".join([*remarks, FeatureStore(out).describe()])
    if command == "demo":
        return prepare.prepare_demo(out, **options)
    if command == "custom":
        return prepare.prepare_custom(
            options.pop("train", None), out=out, columns=dict(options.pop("columns")), **options
        )
    places = {name: options.pop(name, None) for name in ("min_count", "features", "images", "minival")}
    return prepare.prepare_benchmark(getattr(benchmarks, command)(**options), out, **places)


def main() -> None:
    parser = build_parser()
    given = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    if len(given.get("split", [])) > 1:
        parser.error("give --split once, with commas between a column's values")
    if "features" in given:
        extraction = {name: given.get(name) for name in ("extractor", "image_size", "grid", "float32")}
        refuse_unused(parser, "to --features, which are extracted already", **extraction)
    if given.keys() & {"val_tail", "xggm_archive"}:
        refuse_unused(parser, "where the files give every split", seed=given.get("seed"))
    if "test" in given and "train" not in given:
        refuse_unused(
            parser, "without --train", **{name: given.get(name) for name in ("seed", "id_size", "select_size")}
        )
    with errors_reported():
        print(run(**given))


if __name__ == "__main__":
    main()
