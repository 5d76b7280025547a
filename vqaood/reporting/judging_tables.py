"""The tables that say whether a model is robust, from the bootstrap's intervals."""

from collections.abc import Iterator, Mapping

import numpy as np

from vqaood.evaluation.bootstrap import RESAMPLES
from vqaood.evaluation.pooled import PAIRS, POOLED_METRICS, YES_NO
from vqaood.evaluation.prior_shift import prior_shift
from vqaood.evaluation.verdicts import curve_at, verdict
from vqaood.reporting.comparisons import Method
from vqaood.reporting.formats import Cell, Entry, Table
from vqaood.reporting.resampling import Estimate, Resampled
from vqaood.runs.results import POOLED, Score

BRACKETS = (
    f"In brackets: the 95% interval of a bootstrap over images ({RESAMPLES:,} draws). A difference is paired: both "
    "rows are scored on the same draws. It does not cover the variation between seeds."
)
_POOLED = {f"{POOLED}/{name}": Score(POOLED, 0, metric=name) for name in POOLED_METRICS}


def differences(resampled: Resampled, name: str, baseline: Method) -> dict[str, Cell]:
    """By method, with an interval where the score has one."""
    comparison, cells = resampled.sources.comparison, {}
    for method in comparison.methods if (level := baseline.score(name)) else ():
        if method is not baseline and level and (score := method.score(name)):
            paired = resampled.difference(comparison.scores[name], method, baseline)
            cells[method.label] = paired.cell() if paired else Cell(score[0] - level[0])
    return cells


def intervals_table(resampled: Resampled) -> Table:
    comparison = resampled.sources.comparison
    scores = {name: comparison.scores[name] for pair in comparison.shifts for name in reversed(pair)}
    scores = scores or {name: score for name, score in comparison.scores.items() if score.is_overall}
    cells = {
        method.label: {
            name: each.cell(False)
            for name, score in (scores | _POOLED).items()
            if (each := resampled.of(score, method))
        }
        for method in comparison.methods
    }
    return _table("Each score with its interval", cells, [BRACKETS])


def pooled_differences_table(resampled: Resampled, baseline: Method) -> Table:
    cells = {
        method.label: {
            name: each.cell()
            for name, score in _POOLED.items()
            if (each := resampled.difference(score, method, baseline))
        }
        for method in resampled.sources.comparison.methods
        if method is not baseline
    }
    return _table(f"Scores that a prior cannot raise, minus those of {baseline.label}", cells, [BRACKETS])


def verdict_tables(resampled: Resampled, baseline: Method) -> Iterator[Table]:
    """One for each pair of an ID and an OOD score."""
    comparison = resampled.sources.comparison
    for names in comparison.shifts:
        scores = [comparison.scores[name] for name in names]
        curve = [each for score in scores if (each := resampled.prior_curve(score, baseline))]
        title, cells = (
            f"Against the prior-correction curve of {baseline.label}, on {names[1]}",
            dict[str, dict[str, Entry]](),
        )
        if len(curve) < 2:
            yield Table(
                ["method"],
                [],
                title,
                notes=[f"{baseline.label} has no curve here. That takes a test on the folder that it was trained on."],
            )
            continue
        for method in (each for each in comparison.methods if each is not baseline):
            own = [each for score in scores if (each := resampled.of(score, method))]
            gains = [resampled.difference(score, method, baseline) for score in scores]
            cells[method.label] = {name: gain.cell() for name, gain in zip(names, gains, strict=True) if gain}
            if gains[0] and gains[1]:
                level = curve_at(curve[0].value[:, None], curve[1].value[:, None], own[0].value)[0]
                above = own[1].minus(Estimate(level, curve_at(curve[0].draws, curve[1].draws, own[0].draws)))
                words = verdict(gains[0].draws, gains[1].draws, above.draws, _seeing(resampled, method, baseline))
                cells[method.label] |= {"above the curve": above.cell(), "verdict": words}
        notes = [f"Differences from {baseline.label}, and then from its curve at the same ID score."]
        evidence = resampled.sources.on(scores[1].test_set)
        if scores[0].test_set != scores[1].test_set and evidence.folder.protocol.train:
            notes.append(f"Test {evidence.name}: {prior_shift(evidence.folder.training(), evidence.questions)}.")
        yield _table(title, cells, notes)


def _seeing(resampled: Resampled, method: Method, baseline: Method) -> list[np.ndarray]:
    gains = (resampled.difference(Score(POOLED, 0, metric=name), method, baseline) for name in (YES_NO, PAIRS))
    return [gain.draws for gain in gains if gain]


def _table(title: str, cells: Mapping[str, Mapping[str, Entry]], notes: list[str]) -> Table:
    columns = [*dict.fromkeys(name for row in sorted(cells.values(), key=len, reverse=True) for name in row)]
    rows: list[list[Entry]] = [[label, *map(row.get, columns)] for label, row in cells.items() if row]
    return Table(["method", *columns], rows, title, notes=notes if rows else [])
