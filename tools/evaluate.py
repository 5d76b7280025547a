"""Score a prediction file with the official metrics. No model is needed."""

from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import add_encoding


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("predictions", type=Path, help="a table with an id and an answer, as JSON, CSV or Excel")
    against = parser.add_mutually_exclusive_group(required=True)
    against.add_argument(
        "--annotations", type=Path, nargs="+", metavar="FILE", help="in VQA's, GQA's or LXMERT's layout"
    )
    against.add_argument("--head", type=Path, metavar="FILE", help="GQA-OOD's head questions, with --tail")
    against.add_argument("--data-root", type=Path, metavar="DIR", help="a prepared folder, with --splits")
    parser.add_argument("--tail", type=Path, metavar="FILE", help="GQA-OOD's tail questions")
    parser.add_argument(
        "--splits", nargs="+", metavar="NAME", help="the prepared splits to score together, such as ood"
    )
    parser.add_argument("--rule", choices=["2021", "2017", "normalized"], help="of VQA accuracy (default: 2021)")
    parser.add_argument("--answer-field", metavar="NAME", help="the field that holds the prediction, if several could")
    add_encoding(parser)
    parser.add_argument("--out", type=Path, metavar="RESULTS.json")
    args = parser.parse_args()
    if bool(args.head) != bool(args.tail):
        parser.error("--head and --tail go together")
    if bool(args.data_root) != bool(args.splits):
        parser.error("--data-root and --splits go together")

    from vqaood.apis.evaluate import evaluate_files, evaluate_prepared
    from vqaood.runs.guarding import check_out

    with errors_reported():
        if args.out:
            check_out(args.out, scored=args.predictions)
        reading = {"answer_field": args.answer_field, "encoding": args.encoding}
        if args.data_root:
            results = evaluate_prepared(args.predictions, args.data_root, args.splits, args.rule, **reading)
        else:
            files = {"head": [args.head], "tail": [args.tail]} if args.head else {"annotations": args.annotations}
            results = evaluate_files(args.predictions, files, args.rule, **reading)
        scored = sum(split["size"] for split in results.splits.values())
        rule, ignored = results.scoring_rule, results.ignored_predictions
        print(f"{scored:,} questions, rule {rule}; {ignored:,} other predictions ignored")
        print(results.table())
        if args.out:
            results.save(args.out)


if __name__ == "__main__":
    main()
