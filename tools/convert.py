"""Convert a fine-tuned checkpoint from the release of LXMERT, X-GGM or RMLVQA, for test.py."""

from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument(
        "--answers", type=Path, required=True, metavar="FILE", help="its label2ans or ans2label, as JSON or pickle"
    )
    parser.add_argument("--vocabulary", metavar="FILE", help="RMLVQA's dictionary, or a vocab.txt in place of BERT's")
    parser.add_argument("--heads", type=int, default=12, metavar="N", help="LXMERT's attention heads (default: 12)")
    parser.add_argument("--out", type=Path, required=True, metavar="CHECKPOINT")
    args = parser.parse_args()
    with errors_reported():
        from vqaood.apis.convert import convert

        print(convert(**vars(args)))


if __name__ == "__main__":
    main()
