"""Write a prepared folder's questions, without their answers, for another model to answer."""

from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data-root", required=True, metavar="DIR", help="the --out folder of prepare_data.py")
    parser.add_argument("--protocol", metavar="NAME", help="default: the folder's first")
    parser.add_argument(
        "--splits", nargs="+", default=[], metavar="NAME", help="default: the tests and the selection set"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="a new .jsonl, .json or .csv file")
    args = parser.parse_args()
    with errors_reported():
        from vqaood.apis.export import export
        from vqaood.datasets.dataset import PreparedFolder

        print(export(PreparedFolder(args.data_root, args.protocol), args.out, args.splits))


if __name__ == "__main__":
    main()
