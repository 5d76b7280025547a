"""What the selection set decides about some weights: how their heads are mixed, and how far to trust an answer."""

from typing import Any

import msgspec

from vqaood.evaluation.abstaining import Calibration
from vqaood.evaluation.mixing import best_mix
from vqaood.evaluation.pooled import PRIOR_FREE
from vqaood.runs.results import SELECT, Score
from vqaood.runs.scoring import Answered, pooled_over
from vqaood.runs.test_sets import TestSet
from vqaood.structures import HEADLINE, CurvePoint


class Fitted(msgspec.Struct):
    chosen: CurvePoint | None = None
    calibration: Calibration | None = None
    scores: list[Score] = []  # On the selection set, to choose settings by.

    @property
    def metrics(self) -> dict[str, float]:
        return {score.column: score.value for score in self.scores}

    @property
    def settings(self) -> dict[str, Any] | msgspec.UnsetType:
        chosen = dict([self.chosen]) if self.chosen else {}
        return chosen | (msgspec.to_builtins(self.calibration) if self.calibration else {}) or msgspec.UNSET


def fit_on(selection: TestSet, answered: Answered) -> Fitted:
    """If `answered` has the points of a curve, the best of them becomes the headline."""
    pooled, points = pooled_over(selection), {rule: selection.points(each) for rule, each in answered.answers.items()}
    mixes = {rule: each for rule, each in points.items() if isinstance(rule, CurvePoint)}
    chosen = best_mix(mixes, selection.questions, pooled.get(PRIOR_FREE)) if mixes else None
    rule = chosen or HEADLINE
    scores = [*selection.scores(HEADLINE, answered.answers[rule])]
    scores += [Score(SELECT, statistic(points[rule]), metric=name) for name, statistic in pooled.items()]
    confidence = answered.confidence.get(rule)
    return Fitted(chosen, None if confidence is None else Calibration.fit(confidence, points[rule] / 100), scores)
