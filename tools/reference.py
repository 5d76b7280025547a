"""Score a row that needs no training: an answer chosen by the question's type alone, or a pretrained model as it is."""

from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import refuse_unused
from vqaood.io.model_families import BLIP, DEFAULT_MODELS


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "kind",
        choices=["prior", "inverted-prior", "untouched"],
        help="the type's most frequent training answer, its second, or what --model writes",
    )
    parser.add_argument("--data-root", required=True, metavar="DIR", help="the --out folder of prepare_data.py")
    parser.add_argument("--model", metavar="NAME", help=f"a hub name or a folder (default: {DEFAULT_MODELS[BLIP]})")
    parser.add_argument("--images", metavar="DIR", help="for --model, the pictures, if they have moved")
    parser.add_argument("--tower-folder", metavar="DIR", help="for --model, as dataset.tower_folder")
    parser.add_argument("--protocol", metavar="NAME", help="default: the folder's first")
    parser.add_argument("--features", metavar="STORE", help="the folder's store, if it has moved")
    parser.add_argument(
        "--rule", type=int, choices=[2021, 2017], help="the official VQA scorer's version (default: 2021)"
    )
    parser.add_argument("--label", metavar="TEXT", help="its row's name in reports")
    parser.add_argument("--work-dir", type=Path, metavar="DIR", help="default: work_dirs/<folder's name>_<kind>")
    args = parser.parse_args()
    if args.kind != "untouched":
        refuse_unused(parser, f"to {args.kind}", model=args.model, images=args.images, tower_folder=args.tower_folder)
    with errors_reported():
        from vqaood.apis.reference import reference, untouched
        from vqaood.datasets.dataset import VQADataset
        from vqaood.runs.results_text import as_text

        dataset = VQADataset(
            args.data_root, args.protocol, args.features, images=args.images, tower_folder=args.tower_folder
        )
        work_dir = args.work_dir or Path("work_dirs", f"{dataset.root.resolve().name}_{args.kind}")
        options = dataset, work_dir, {"rule": args.rule} if args.rule else {}, args.label
        is_untouched = args.kind == "untouched"
        print(
            as_text(
                untouched(args.model or DEFAULT_MODELS[BLIP], *options)
                if is_untouched
                else reference(args.kind, *options)
            )
        )


if __name__ == "__main__":
    main()
