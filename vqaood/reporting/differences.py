"""Each method's difference from the baseline, in any score."""

from collections.abc import Callable

import numpy as np

from vqaood.evaluation.bootstrap import paired_intervals
from vqaood.reporting.comparisons import Comparison, Method
from vqaood.reporting.evidence import Evidence
from vqaood.reporting.formats import Cell
from vqaood.runs.results import ACCURACY, GAP


def differences(
    comparison: Comparison, name: str, baseline: Method, evidence_for: Callable[[str], Evidence]
) -> dict[str, Cell]:
    """With an interval where the score is a mean over the saved predictions, or the gap between two such means."""
    kind, level = comparison.scores[name], baseline.score(name)
    others = [(each, score[0]) for each in comparison.methods if each is not baseline and (score := each.score(name))]
    if level is None or not others:
        return {}
    cells = {method.label: Cell(mean - level[0]) for method, mean in others}
    if not kind.is_headline or kind.metric not in (ACCURACY, "balanced"):
        return cells
    gains, weights, images, parts = [], [], [], list[np.ndarray]()
    for test_set, sign in {"id": 1, "ood": -1}.items() if kind.test_set == GAP else [(kind.test_set, 1)]:
        evidence = evidence_for(test_set)
        rows, questions = evidence.accuracy.breakdown[kind.group], evidence.questions
        points = np.stack([evidence.mean_points(method) for method, _ in others]) - evidence.mean_points(baseline)
        gains.append(sign * points[:, rows])
        weights.append(np.ones(len(rows)) if kind.metric == ACCURACY else 1 / questions.commonness())
        images.append(np.array(questions.images[rows].values()))
        parts.append(np.full(len(rows), len(parts)))
    intervals = paired_intervals(np.concatenate(gains, 1), *map(np.concatenate, (images, weights, parts)))
    return {
        label: cell._replace(interval=(low, high))
        for (label, cell), (low, high) in zip(cells.items(), intervals.tolist(), strict=True)
    }
