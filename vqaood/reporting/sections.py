"""What a report shows of each comparison."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vqaood.errors import UserError, suggestion
from vqaood.reporting.breakdown_tables import breakdown_table, shortcuts_table
from vqaood.reporting.comparisons import Comparison, Method
from vqaood.reporting.evidence import Evidence, NoData, Sources
from vqaood.reporting.formats import Table
from vqaood.reporting.judging_tables import differences, intervals_table, pooled_differences_table, verdict_tables
from vqaood.reporting.page import Section
from vqaood.reporting.quoted import Quoted
from vqaood.reporting.resampling import Resampled
from vqaood.reporting.tables import abstaining_table, default_columns, disagreements, examples_table, scores_table
from vqaood.runs.breaking_down import BreakdownOptions
from vqaood.runs.results import GAP, ID, SELECT

EXAMPLES = "examples"


@dataclass
class ReportOptions(BreakdownOptions):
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
                # Someone who chooses settings is never pointed to a test's score.
                alike = [each for each in known if each.startswith(SELECT) or not name.startswith(SELECT)]
                raise UserError(f"These runs have no {kind} {name!r}. {suggestion(name, alike)}")


def _section(comparison: Comparison, options: ReportOptions) -> Section:
    usual, named = default_columns(comparison), comparison.method(options.baseline)
    metric = options.metric or next((name for name in usual if comparison.scores[name].group == "tail"), usual[0])
    if not any(method.score(metric) for method in comparison.methods):
        say(f"{comparison.title}: these runs have no {metric}, so {usual[0]} stands in for it.")
        metric = usual[0]
    kind, baseline, is_written = (
        comparison.scores[metric],
        named or comparison.plain_method,
        bool(options.out or options.html),
    )
    resampled, gains, further = Resampled(Sources(comparison, options.data_root, kind.group)), None, []
    try:
        test_sets = resampled.sources.everywhere()
        gains = (f"{metric} minus {named.label}", differences(resampled, metric, named)) if named else None
        further = [*_judged(resampled, baseline, is_written), *_broken_down(test_sets, comparison, options)]
    except NoData as error:
        if options.asks_for_any:
            raise UserError(f"{comparison.title}: scores cannot be broken down, since {error}.") from error
        say(f"{comparison.title}: no intervals, verdicts, examples or figures of questions, since {error}.")
        test_sets = []
    tables = [("scores", scores_table(comparison, options.columns or usual, options.quoted, gains)), *further]
    section, shown = Section(tables, []), _shown(comparison, baseline, options.compare)
    if is_written:
        tables.append(("abstaining", abstaining_table(comparison)))
        first = kind.of if kind.test_set == GAP else kind.test_set
        close_ups = sorted(
            (each for each in test_sets if each.name in (first,) or each.name != ID),
            key=lambda each: each.name != first,
        )
        for evidence in close_ups:
            if len(rows := disagreements(evidence, shown)):
                tables.append((EXAMPLES, examples_table(evidence, shown, rows)))
        if options.figures:
            from vqaood.reporting.figures.gallery import pictures  # Imports torch and matplotlib.

            section.pictures.extend(pictures(comparison, metric, baseline, shown, close_ups, options.images, say))
    return section._replace(tables=[(name, table) for name, table in tables if table.rows or table.notes])


def _judged(resampled: Resampled, baseline: Method | None, is_written: bool) -> Iterator[tuple[str, Table]]:
    is_compared = baseline is not None and len(resampled.sources.comparison.methods) > 1
    if baseline and is_compared:
        yield from (("verdicts", table) for table in verdict_tables(resampled, baseline))
        yield "differences", pooled_differences_table(resampled, baseline)
    if is_written or not is_compared:
        yield "intervals", intervals_table(resampled)


def _broken_down(
    test_sets: list[Evidence], comparison: Comparison, options: ReportOptions
) -> Iterator[tuple[str, Table]]:
    folder = test_sets[0].folder
    breakdowns = options.of_columns(folder.subset(folder.protocol.reported))
    if (shortcuts := options.mined(folder.training)) is not None:
        yield "shortcuts", shortcuts_table(shortcuts.summary())
        breakdowns.append(shortcuts.breakdown())
    for breakdown in breakdowns:
        yield "breakdowns", breakdown_table(breakdown, test_sets, comparison.methods)


def _shown(comparison: Comparison, baseline: Method | None, labels: Sequence[str]) -> list[Method]:
    """The methods to look at closely: by default the baseline, or else the first trained one, and the last."""
    if named := [method for label in dict.fromkeys(labels) if (method := comparison.method(label))]:
        return named
    trained = [method for method in comparison.methods if method.is_trained] or comparison.methods
    first = baseline or trained[0]
    others = [each for each in trained if each is not first] or [
        each for each in comparison.methods if each.results.scored_file and each is not first
    ]
    return [first, *others[-1:]]
