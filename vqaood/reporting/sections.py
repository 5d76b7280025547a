"""What a report shows of each comparison."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from vqaood.errors import UserError, suggestion
from vqaood.reporting.comparisons import Comparison, Method
from vqaood.reporting.differences import differences
from vqaood.reporting.evidence import Evidence, NoData
from vqaood.reporting.page import Section
from vqaood.reporting.quoted import Quoted
from vqaood.reporting.tables import default_columns, disagreements, examples_table, scores_table
from vqaood.runs.results import GAP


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


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def sections_of(found: list[Comparison], options: ReportOptions) -> list[Section]:
    _check_names(found, options)
    return [_section(comparison, options) for comparison in found]


def _check_names(found: list[Comparison], options: ReportOptions) -> None:
    methods = [method for comparison in found for method in comparison.methods]
    labels = {method.label for method in methods}
    metrics = {name for comparison in found for name in comparison.scores}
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
    metric = options.metric or next((name for name in usual if comparison.scores[name].group == "tail"), usual[0])
    if not any(method.score(metric) for method in comparison.methods):
        say(f"{comparison.title}: these runs have no {metric}, so {usual[0]} stands in for it.")
        metric = usual[0]
    kind, is_written, evidence, gains = comparison.scores[metric], bool(options.out or options.html), None, None

    @cache
    def evidence_for(test_set: str) -> Evidence:
        return Evidence(comparison, test_set, kind.group, options.data_root)

    if baseline or is_written:
        try:
            evidence = evidence_for("ood" if kind.test_set == GAP else kind.test_set)
            if baseline:
                gains = f"{metric} minus {baseline.label}", differences(comparison, metric, baseline, evidence_for)
        except NoData as error:
            say(f"{comparison.title}: no intervals, examples or figures of questions, since {error}.")
    section = Section([scores_table(comparison, options.columns or usual, options.quoted, gains)], [])

    shown, rows = _shown(comparison, baseline, options.compare), np.empty(0, int)
    if is_written and evidence and len(shown) == 2 and len(rows := disagreements(evidence, (shown[0], shown[1]))):
        section.tables.append(examples_table(evidence, (shown[0], shown[1]), rows))
    if is_written and options.figures:
        from vqaood.reporting.figures.gallery import pictures  # Imports torch and matplotlib.

        section.pictures.extend(pictures(comparison, metric, baseline, shown, evidence, rows, options.images, say))
    return section


def _shown(comparison: Comparison, baseline: Method | None, labels: Sequence[str]) -> list[Method]:
    """The methods to look at closely: by default the baseline, or else the first trained one, and the last."""
    if named := [method for label in dict.fromkeys(labels) if (method := comparison.method(label))]:
        return named
    trained = [method for method in comparison.methods if method.is_trained] or comparison.methods
    first = baseline or trained[0]
    return [first, *[method for method in trained if method is not first][-1:]]
