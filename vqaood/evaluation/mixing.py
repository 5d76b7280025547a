"""Choosing, on the selection set, how far a model should lean on its debiased head."""

from collections.abc import Mapping

import numpy as np

from vqaood.evaluation.pooled import is_yes_or_no
from vqaood.evaluation.statistic import Statistic
from vqaood.structures import CurvePoint
from vqaood.structures.questions import Questions

_MOST_LOST, _CHANCE = 1.0, 50.0


def best_mix(points: Mapping[CurvePoint, np.ndarray], questions: Questions, score: Statistic | None) -> CurvePoint:
    """The best by `score`, which is `prior_free`; the first of equals.

    That score does not mind a model that always gives the rarer answer. So a mix must also be within a point of the
    most accurate one, and no worse than chance on yes and no.
    """
    closed, best = is_yes_or_no(questions.main_answers()), max(each.mean() for each in points.values())

    def merit(point: CurvePoint) -> tuple[bool, bool, float, float]:
        own = points[point]
        beats_chance = not closed.any() or own[closed].mean() >= _CHANCE
        return beats_chance, own.mean() >= best - _MOST_LOST, score(own) if score else 0, own.mean()

    return max(points, key=merit)
