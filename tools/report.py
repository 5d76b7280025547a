"""Make tables and figures from finished runs. Seeds of one method are averaged."""

from argparse import ArgumentParser
from pathlib import Path

from vqaood.errors import errors_reported
from vqaood.io.command_line import add_breakdowns, add_custom_imports


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", type=Path, nargs="+", metavar="WORK_DIR", help="runs, folders of runs, or results files"
    )
    parser.add_argument(
        "--baseline", metavar="LABEL", help="the row to judge the others against (default: the first plain backbone)"
    )
    parser.add_argument("--metric", metavar="NAME", help="of the differences and figures (default: the OOD score)")
    parser.add_argument(
        "--columns", nargs="+", default=[], metavar="NAME", help="metrics of results.json, such as ood/other"
    )
    parser.add_argument(
        "--compare", nargs=2, default=[], metavar="LABEL", help="the two rows that figures look at closely"
    )
    parser.add_argument("--quoted", type=Path, metavar="FILE", help="add the published scores of a sweep's file")
    parser.add_argument("--data-root", type=Path, metavar="DIR", help="the runs' prepared folder, if it has moved")
    parser.add_argument("--images", type=Path, metavar="DIR", help="the pictures, for the examples")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write Markdown, LaTeX, CSV, PDF and PNG files")
    parser.add_argument(
        "--html",
        type=Path,
        nargs="?",
        const=True,
        metavar="PAGE",
        help="write one page (default: report.html in --out)",
    )
    parser.add_argument("--no-figures", dest="figures", action="store_false", help="write tables only")
    add_breakdowns(parser)
    add_custom_imports(parser)
    options = vars(parser.parse_args())
    if options["html"] is True:
        options["html"] = (options["out"] or Path()) / "report.html"
    with errors_reported():
        from vqaood.apis.report import report
        from vqaood.io.custom_modules import import_custom_modules
        from vqaood.reporting.quoted import read_quoted
        from vqaood.reporting.sections import ReportOptions

        import_custom_modules(options.pop("custom_imports"))
        paths, quoted = options.pop("paths"), options.pop("quoted")
        print(report(paths, ReportOptions(**options, quoted=read_quoted(quoted) if quoted else [])))


if __name__ == "__main__":
    main()
