"""Score any model's predictions with the official metrics and our own, and make them a row of a report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import add_breakdowns, add_encoding, add_vqa_ce, refuse_unused


def parsed() -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "predictions", type=Path, nargs="+", help="tables with an id and an answer, as JSON, CSV or Excel"
    )
    against = parser.add_mutually_exclusive_group(required=True)
    against.add_argument(
        "--annotations", type=Path, nargs="+", metavar="FILE", help="in VQA's, GQA's, LXMERT's or VQA-VS's layout"
    )
    against.add_argument("--head", type=Path, metavar="FILE", help="GQA-OOD's head questions, with --tail")
    against.add_argument("--data-root", type=Path, metavar="DIR", help="a prepared folder")
    parser.add_argument("--tail", type=Path, metavar="FILE", help="GQA-OOD's tail questions")
    add_vqa_ce(parser)
    parser.add_argument("--protocol", metavar="NAME", help="default: the folder's first")
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--splits", nargs="+", default=[], metavar="NAME", help="score these together (default: each test)"
    )
    which.add_argument("--work-dir", type=Path, metavar="DIR", help="save it there as a run, for report.py")
    parser.add_argument("--label", metavar="TEXT", help="that run's name in reports")
    parser.add_argument("--rule", choices=["2021", "2017", "normalized"], help="of VQA accuracy (default: 2021)")
    parser.add_argument(
        "--free-form", action="store_true", help="normalise answers before matching, and add their recall"
    )
    parser.add_argument("--answer-field", metavar="NAME", help="the field that holds the prediction, if several could")
    add_encoding(parser)
    add_breakdowns(parser)
    parser.add_argument("--out", type=Path, metavar="RESULTS.json")
    args = parser.parse_args()
    if bool(args.head) != bool(args.tail):
        parser.error("--head and --tail go together")
    if args.data_root:
        refuse_unused(parser, "to --data-root. Give it to prepare_data.py vqa2", vqa_ce=args.vqa_ce)
    else:
        names = ("splits", "protocol", "work_dir", "shortcuts", "detections")
        refuse_unused(parser, "without --data-root", **{name: getattr(args, name) for name in names})
    if args.work_dir:
        refuse_unused(parser, "to --work-dir, which holds the results", out=args.out)
    else:
        refuse_unused(parser, "without --work-dir", label=args.label)
    return args


def main() -> None:
    args = parsed()
    from vqaood.apis.evaluate import evaluate_files, evaluate_prepared
    from vqaood.reporting.breakdown_tables import shortcuts_table
    from vqaood.reporting.formats import as_text
    from vqaood.runs import results_text
    from vqaood.runs.breaking_down import BreakdownOptions
    from vqaood.runs.guarding import check_out

    with errors_reported():
        if args.out:
            check_out(args.out, scored=args.predictions[0])
        options = {name: getattr(args, name) for name in ("rule", "free_form", "answer_field", "encoding")}
        options["more"] = BreakdownOptions(
            by=args.by, consistency=args.consistency, shortcuts=args.shortcuts, detections=args.detections
        )
        if args.data_root:
            options |= {"work_dir": args.work_dir, "label": args.label, "protocol_name": args.protocol}
            results = evaluate_prepared(args.predictions, args.data_root, args.splits, **options)
        else:
            files = {"head": [args.head], "tail": [args.tail]} if args.head else {"annotations": args.annotations}
            results = evaluate_files(args.predictions, files, vqa_ce=args.vqa_ce or (), **options)
        scored = sum(results.splits[name]["size"] for names in results.reports.values() for name in names)
        rule, ignored = results.scoring_rule, results.ignored_predictions
        print(f"{scored:,} questions, rule {rule}; {ignored:,} other predictions ignored")
        print(results_text.as_text(results))
        if mined := results.records.get("shortcuts"):
            print(f"\n{as_text(shortcuts_table(mined))}")
        if args.out:
            results.save(args.out)


if __name__ == "__main__":
    main()
