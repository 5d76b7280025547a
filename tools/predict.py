"""Ask a checkpoint one question, or a file of them. No prepared data is needed."""

from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import (
    add_cfg_options,
    add_columns,
    add_custom_imports,
    add_encoding,
    parse_cfg_options,
    positive,
    refuse_unused,
)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    asked = parser.add_mutually_exclusive_group(required=True)
    asked.add_argument("--question", metavar="TEXT", help="with --image")
    asked.add_argument("--questions", type=Path, metavar="FILE", help="a table with image and question")
    parser.add_argument("--image", metavar="FILE_OR_ID", help="a file, or an id in --features")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--features", type=Path, metavar="STORE", help="take images from this store, by id")
    source.add_argument("--images", type=Path, metavar="DIR", help="where image paths start (default: beside FILE)")
    add_columns(parser, "image, question or id")
    add_encoding(parser)
    parser.add_argument("--top", type=positive, default=5, metavar="K", help="answers a question (default: 5)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new .csv or .json file, in place of printing")
    parser.add_argument(
        "--abstain",
        type=int,
        choices=[1, 10, 100],
        metavar="COST",
        help="withhold doubtful answers, if a wrong one costs 1, 10 or 100",
    )
    add_custom_imports(parser)
    add_cfg_options(parser)
    args = parser.parse_args()
    if (args.question is None) != (args.image is None):
        parser.error("--question and --image go together")
    if args.question is not None:
        refuse_unused(parser, "to --question", columns=args.columns, encoding=args.encoding)
    with errors_reported():
        from vqaood.apis.predict import predict
        from vqaood.io.custom_modules import import_custom_modules

        import_custom_modules(args.custom_imports)
        questions = args.questions or (args.image, args.question)
        options = {
            "features": args.features,
            "images": args.images,
            "top": args.top,
            "out": args.out,
            "abstain": args.abstain,
            "encoding": args.encoding,
        }
        print(
            predict(
                args.checkpoint, questions, columns=dict(args.columns), overrides=parse_cfg_options(args), **options
            )
        )


if __name__ == "__main__":
    main()
