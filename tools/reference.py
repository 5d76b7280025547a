"""Score an answer chosen from the question's type alone, with no training and no image."""

from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "kind", choices=["prior", "inverted-prior"], help="its most frequent training answer, or its second"
    )
    parser.add_argument("--data-root", required=True, metavar="DIR", help="the --out folder of prepare_data.py")
    parser.add_argument("--protocol", metavar="NAME", help="default: the folder's first")
    parser.add_argument("--features", metavar="STORE", help="the folder's store, if it has moved")
    parser.add_argument(
        "--rule", type=int, choices=[2021, 2017], help="the official VQA scorer's version (default: 2021)"
    )
    parser.add_argument("--label", metavar="TEXT", help="its row's name in reports")
    parser.add_argument("--work-dir", type=Path, metavar="DIR", help="default: work_dirs/<folder's name>_<kind>")
    args = parser.parse_args()
    with errors_reported():
        from vqaood.apis.reference import reference
        from vqaood.datasets.dataset import VQADataset
        from vqaood.runs.results_text import as_text

        dataset = VQADataset(args.data_root, args.protocol, args.features)
        work_dir = args.work_dir or Path("work_dirs", f"{dataset.root.resolve().name}_{args.kind}")
        print(as_text(reference(args.kind, dataset, work_dir, {"rule": args.rule} if args.rule else {}, args.label)))


if __name__ == "__main__":
    main()
