"""From work dirs to tables, figures and a page."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from vqaood.apis.config_files import read_config_file
from vqaood.apis.report_files import check_page, write_folder, write_page
from vqaood.apis.results import RESULTS_NAME, read_results
from vqaood.downloads import require_files
from vqaood.errors import UserError, suggestion
from vqaood.reporting.evidence import Evidence, NoData
from vqaood.reporting.formats import as_text
from vqaood.reporting.page import Section
from vqaood.reporting.quoted import Quoted
from vqaood.reporting.runs import Comparison, Method, Run, comparisons
from vqaood.reporting.tables import default_columns, disagreements, examples_table, scores_table


@dataclass
class ReportOptions:
    """As the options of tools/report.py."""

    baseline: str | None = None
    metric: str | None = None
    columns: Sequence[str] = ()
    compare: Sequence[str] = ()
    quoted: Sequence[Quoted] = ()
    data_root: Path | None = None
    images: Path | None = None
    out: Path | None = None
    html: Path | None = None
    figures: bool = True


def report(paths: Sequence[Path], options: ReportOptions) -> str:
    """Returns the tables as text."""
    require_files([*paths, *filter(None, [options.images, options.data_root])])
    if options.html:
        check_page(options.html)
    files = {file.resolve(): file for path in paths for file in _results_files(path)}
    if not files:
        raise UserError(f"There is no {RESULTS_NAME} in or under {', '.join(map(str, paths))}.")
    found = comparisons((Run(file, read_results(file)) for file in files.values()), _say)
    _check_names(found, options)
    sections = [_section(comparison, options) for comparison in found]
    lines = [as_text(section.tables[0]) for section in sections]
    if len(found) > 1:
        lines.append("These tables differ in protocol, splits or scoring rule, so their scores cannot be compared.")
    if options.out:
        write_folder(options.out, sections)
        lines.append(f"Tables{' and figures' * options.figures} are in {options.out}")
    if options.html:
        write_page(options.html, sections)
        lines.append(f"The page is {options.html}")
    return "\n\n".join(lines)


def read_quoted(path: Path) -> list[Quoted]:
    try:
        return msgspec.convert(read_config_file(path).get("quoted"), list[Quoted])
    except msgspec.ValidationError as error:
        raise UserError(f"{path} has no list `quoted` of published scores: {error}.") from error


def _say(line: str) -> None:
    print(line, file=sys.stderr)


def _results_files(path: Path) -> Iterator[Path]:
    """A work dir's own results. Later tests of its checkpoints, in its folders, count only if named."""
    if path.is_file() or (path / RESULTS_NAME).is_file():
        yield path if path.is_file() else path / RESULTS_NAME
    elif (path / "last.pth").exists():
        _say(f"{path} is left out: its run has not finished.")
    else:
        folders = (folder for folder in path.iterdir() if folder.is_dir() and not folder.name.startswith("."))
        for folder in sorted(
            folders, key=lambda folder: re.sub(r"\d+", lambda digits: digits[0].zfill(12), folder.name)
        ):
            yield from _results_files(folder)


def _check_names(found: list[Comparison], options: ReportOptions) -> None:
    methods = [method for comparison in found for method in comparison.methods]
    labels = {method.label for method in methods}
    metrics = {name for method in methods for name in method.runs[0].results["metrics"]}
    asked = [
        ("row", labels, [options.baseline, *options.compare]),
        ("metric", metrics, [options.metric, *options.columns]),
    ]
    for kind, known, names in asked:
        for name in names:
            if name is not None and name not in known:
                raise UserError(f"These runs have no {kind} {name!r}. {suggestion(name, known)}")


def _section(comparison: Comparison, options: ReportOptions) -> Section:
    usual, baseline = default_columns(comparison), comparison.method(options.baseline)
    metric = options.metric or next((name for name in usual if name in ("tail", "ood/tail")), usual[0])
    if not any(method.score(metric) for method in comparison.methods):
        _say(f"{comparison.title}: these runs have no {metric}, so {usual[0]} stands in for it.")
        metric = usual[0]
    is_written, evidence, differences = bool(options.out or options.html), None, None
    if baseline or is_written:
        try:
            evidence = Evidence(comparison, metric, options.data_root)
        except NoData as error:
            _say(f"{comparison.title}: no intervals, examples or figures of questions, since {error}.")
    if baseline and evidence:
        differences = f"{metric} minus {baseline.label}", evidence.differences(comparison.methods, baseline)
    section = Section([scores_table(comparison, options.columns or usual, options.quoted, differences)], [])

    shown, rows = _shown(comparison, baseline, options.compare), np.empty(0, int)
    if is_written and evidence and len(shown) == 2 and len(rows := disagreements(evidence, (shown[0], shown[1]))):
        section.tables.append(examples_table(evidence, (shown[0], shown[1]), rows))
    if is_written and options.figures:
        from vqaood.apis.figures import pictures  # Imports torch and matplotlib.

        section.pictures.extend(pictures(comparison, metric, baseline, shown, evidence, rows, options.images, _say))
    return section


def _shown(comparison: Comparison, baseline: Method | None, labels: Sequence[str]) -> list[Method]:
    """The methods to look at closely: by default the baseline, or else the first trained one, and the last."""
    if named := [method for label in dict.fromkeys(labels) if (method := comparison.method(label))]:
        return named
    trained = [method for method in comparison.methods if method.is_trained] or comparison.methods
    first = baseline or trained[0]
    return [first, *[method for method in trained if method is not first][-1:]]
