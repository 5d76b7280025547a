"""A comparison's scores, and its examples, as tables."""

from collections.abc import Mapping, Sequence

import numpy as np

from vqaood.evaluation.bootstrap import RESAMPLES
from vqaood.reporting.comparisons import Comparison, Method
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.formats import Cell, Entry, Table
from vqaood.reporting.quoted import Quoted
from vqaood.runs.results import ACCURACY, ALL, GAP, Score
from vqaood.structures.benchmarks import why_not_published

_EXAMPLES = 8


def default_columns(comparison: Comparison) -> list[str]:
    """The headline's scores, and those on what pre-training has not seen."""

    def is_shown(score: Score) -> bool:
        is_overall = (score.group, score.metric) == (ALL, ACCURACY)
        if score.test_set == GAP:
            return score.is_headline and is_overall
        return is_overall if score.unseen else score.is_headline and score.metric != "balanced"

    scores = comparison.scores
    return sorted((name for name in scores if is_shown(scores[name])), key=lambda name: scores[name].unseen)


def scores_table(
    comparison: Comparison,
    columns: Sequence[str],
    quoted: Sequence[Quoted] = (),
    differences: tuple[str, Mapping[str, Cell]] | None = None,
) -> Table:
    """`differences` is a column's name, and its cells by method."""
    methods, results = comparison.methods, comparison.results
    table = Table(["method", "seeds", *columns], [], comparison.title)
    cells = [_column(comparison, name) for name in columns]
    for number, method in enumerate(methods):
        seeds = Cell(len(method.runs), digits=0) if method.results.seed is not None else None
        table.rows.append([method.label + " †" * _has_seen_the_test(method), seeds, *(each[number] for each in cells)])
    if any(len(method.runs) > 1 for method in methods):
        table.notes.append("Mean ± sample deviation over seeds.")
    if differences is not None:
        table.header.append(differences[0])
        for row, method in zip(table.rows, methods, strict=True):
            row.append(differences[1].get(method.label))
    if differences is not None and any(cell.interval for cell in differences[1].values()):
        table.notes.append(
            f"In brackets: the 95% interval of a paired bootstrap over images ({RESAMPLES:,} draws), on each "
            "question's mean over seeds. It does not cover the variation between seeds."
        )
    if any(map(_has_seen_the_test, methods)):
        table.notes.append(
            "† Starts from the public LXMERT weights, whose pre-training covered, or may have covered, questions that "
            'are scored here. Any "unseen" column leaves those out.'
        )
    table.notes += [f"{method.label}: {remark}" for method in methods for remark in method.results.remarks]
    unlike = why_not_published(results.benchmark, {name: split["size"] for name, split in results.splits.items()})
    for source in (each for each in quoted if (each.benchmark, each.protocol) == (results.benchmark, results.protocol)):
        if unlike:
            table.notes.append(f"The scores of {source.source} are not quoted, since {unlike}.")
        else:
            for label, values in source.rows.items():
                scores = dict(zip(source.columns, values, strict=False))
                table.quoted.append(
                    [label, None, *(Cell(scores[name]) if name in scores else None for name in table.header[2:])]
                )
            table.notes.append(f"Quoted, not measured or ranked: {source.source}.")
    sizes = ", ".join(f"{name} {split['size']:,} ({split['checksum'][:6]})" for name, split in results.splits.items())
    table.notes.append(f"Splits, with their checksums: {sizes}.")
    return table


def _column(comparison: Comparison, name: str) -> list[Entry]:
    scores, kind = [method.score(name) for method in comparison.methods], comparison.scores.get(name)
    means = [score[0] for score in scores if score]
    # A small gap is no merit in itself: a model that is always wrong has none. Nor is more better in every metric.
    is_ranked = len(means) > 1 and kind is not None and kind.test_set != GAP and kind.metric in (ACCURACY, "balanced")
    return [Cell(*score, best=is_ranked and score[0] == max(means)) if score else None for score in scores]


def _has_seen_the_test(method: Method) -> bool:
    overlap = method.results.pretraining_overlap or {}
    return any(overlap[split] != 0 for split in method.results.reported if split in overlap)


def disagreements(evidence: Evidence, pair: tuple[Method, Method]) -> np.ndarray:
    """Rows drawn at random, in equal numbers from those that each of the two gets right and the other wrong."""
    first, second = (evidence.points(method.runs[0])[evidence.rows] for method in pair)
    rng = np.random.default_rng(0)
    wins = [np.flatnonzero((one > 50) & (other < 50)) for one, other in ((second, first), (first, second))]
    return evidence.rows[np.concatenate([rng.permutation(rows)[: _EXAMPLES // 2] for rows in wins])]


def examples_table(evidence: Evidence, pair: tuple[Method, Method], rows: np.ndarray) -> Table:
    questions = evidence.questions
    columns = [questions.ids, questions.images, questions.texts, questions.main_answers()]
    columns += [evidence.answers(method.runs[0]) for method in pair]
    return Table(
        ["id", "image", "question", "reference", *(method.label for method in pair)],
        [list(row) for row in zip(*(column[rows].values() for column in columns), strict=True)],
        f"Where {pair[0].label} and {pair[1].label} disagree",
        notes=["Each method's first seed. Drawn at random, in equal numbers from each one's wins."],
    )
