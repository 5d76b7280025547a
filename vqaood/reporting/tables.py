"""A comparison's scores, and its examples, as tables."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from vqaood.evaluation.abstaining import METRICS_OF_ABSTAINING
from vqaood.reporting.comparisons import Comparison, Method
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.formats import Cell, Entry, Table
from vqaood.reporting.judging_tables import BRACKETS
from vqaood.reporting.quoted import Quoted
from vqaood.runs.results import ACCURACY, ALL, GAP, POOLED, Score
from vqaood.structures.benchmarks import why_not_published

_EXAMPLES = 8
_POOLED_NOTES = {
    "yes_no": "the mean of the accuracies on yes and on no, over all tests together. A constant answer gets 50.",
    "prior_free": "accuracy with each common answer of a question type weighing the same.",
    "pairs": "the chance of being right on both of two images that need different answers. A blind model gets 0.",
}


def default_columns(comparison: Comparison) -> list[str]:
    """The headline's scores, and those on what pre-training has not seen."""

    def is_shown(score: Score) -> bool:
        is_overall = (score.group, score.metric) == (ALL, ACCURACY)
        if score.test_set == GAP:
            return score.is_headline and is_overall
        is_apart = score.by or score.metric in METRICS_OF_ABSTAINING
        return is_overall if score.unseen else score.is_headline and not is_apart

    scores = comparison.scores
    return sorted(
        (name for name in scores if is_shown(scores[name])),
        key=lambda name: (scores[name].unseen, scores[name].test_set == POOLED),
    )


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
        table.notes.append(BRACKETS)
    if any(comparison.scores[name].test_set == POOLED for name in columns if name in comparison.scores):
        counts = max((method.results.pooled_questions for method in methods), key=lambda each: sum(each.values()))
        table.notes += [f"{name} ({count:,} questions): {_POOLED_NOTES[name]}" for name, count in counts.items()]
    if any(map(_has_seen_the_test, methods)):
        table.notes.append(
            "† Starts from public weights whose pre-training covered, or may have covered, questions that "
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


def abstaining_table(comparison: Comparison) -> Table:
    names = {
        (each.test_set, each.metric): name
        for name, each in comparison.scores.items()
        if each.metric in METRICS_OF_ABSTAINING
    }
    table = Table(["method", "test", *METRICS_OF_ABSTAINING], [], "Does it know when it is wrong?")
    for method, test_set in product(comparison.methods, dict.fromkeys(test_set for test_set, _ in names)):
        scores = [method.score(names.get((test_set, metric), "")) for metric in METRICS_OF_ABSTAINING]
        if any(scores):
            table.rows.append([method.label, test_set, *(score and Cell(*score) for score in scores)])
    table.notes += [
        "Lower is better in the first two. coverage@R: the share of questions that can be answered with at most R% "
        "wrong. reliability@C: the score when a wrong answer costs C, and the model abstains below a threshold that "
        "was fitted on the selection set."
    ] * bool(table.rows)
    return table


def _column(comparison: Comparison, name: str) -> list[Entry]:
    scores, kind = [method.score(name) for method in comparison.methods], comparison.scores.get(name)
    means = [score[0] for score in scores if score]
    # A small gap is no merit in itself: a model that is always wrong has none. Nor is more better in every metric.
    is_ranked = (
        len(means) > 1 and kind is not None and kind.test_set != GAP and kind.metric in (ACCURACY, *_POOLED_NOTES)
    )
    if kind is not None and kind.test_set == POOLED:  # Nor are scores over other questions comparable.
        is_ranked &= len({frozenset(method.results.predictions) for method in comparison.methods}) == 1
    return [Cell(*score, best=is_ranked and score[0] == max(means)) if score else None for score in scores]


def _has_seen_the_test(method: Method) -> bool:
    overlap = method.results.pretraining_overlap or {}
    return any(overlap[split] != 0 for split in method.results.reported if split in overlap)


def disagreements(evidence: Evidence, shown: Sequence[Method]) -> np.ndarray:
    """Rows drawn at random: of two methods, equally many that each alone gets right; of one, its mistakes."""
    points = [evidence.points(method.runs[0])[evidence.rows] for method in shown if method in evidence.methods]
    masks = [each < 50 for each in points]
    if len(points) == 2:
        masks = [(one > 50) & (other < 50) for one, other in (points[::-1], points)]
    rng = np.random.default_rng(0)
    drawn = [rng.permutation(np.flatnonzero(mask))[: _EXAMPLES // len(masks)] for mask in masks]
    return evidence.rows[np.concatenate([np.empty(0, int), *drawn])]


def examples_table(evidence: Evidence, shown: Sequence[Method], rows: np.ndarray) -> Table:
    questions, shown = evidence.questions, [method for method in shown if method in evidence.methods]
    columns = [questions.ids, questions.images, questions.texts, questions.main_answers()]
    columns += [evidence.answers(method.runs[0]).rewritten(lambda answer: answer.strip("\0")) for method in shown]
    labels, is_pair = [method.label for method in shown], len(shown) == 2
    return Table(
        ["id", "image", "question", "reference", *labels],
        [list(row) for row in zip(*(column[rows].values() for column in columns), strict=True)],
        f"Where {' and '.join(labels)} {'disagree' if is_pair else 'is wrong'}, on {evidence.name}",
        notes=[f"Each method's first seed. Drawn at random{', in equal numbers from the wins of each' * is_pair}."],
    )
