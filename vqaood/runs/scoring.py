"""From predictions to `Results`. Training, testing, the reference rows and outside files all end here."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from vqaood.datasets.dataset import PreparedFolder
from vqaood.evaluation.abstaining import Calibration, abstaining_scores
from vqaood.evaluation.breakdowns import Breakdown
from vqaood.evaluation.pooled import pooled_statistics
from vqaood.evaluation.spelling import spelling_remarks
from vqaood.evaluation.statistic import Statistic
from vqaood.runs.results import GAP, ID, POOLED, Results, Score, versions
from vqaood.runs.test_sets import TestSet
from vqaood.structures import HEADLINE, RuleName
from vqaood.structures.questions import Column


class Answered(NamedTuple):
    """What a model said of one test set, in the questions' order."""

    answers: dict[RuleName, Column]
    confidence: Mapping[RuleName, np.ndarray] = {}  # In each answer, under the rules for which that is known.


Predictions = Mapping[str, Answered]  # By test set.


def score(
    test_sets: Sequence[TestSet],
    predictions: Predictions,
    calibration: Calibration | None = None,
    breakdowns: Sequence[Breakdown] = (),
) -> Results:
    scores, remarks, pooled = list[Score](), [], pooled_over(*test_sets)
    for rule in predictions[test_sets[0].name].answers:
        answers = {each: predictions[each.name].answers[rule] for each in test_sets}
        scores += _with_gaps([found for each in test_sets for found in each.scores(rule, answers[each])])
        points = np.concatenate([each.points(answers[each]) for each in test_sets])
        scores += [Score(POOLED, statistic(points), rule, metric=name) for name, statistic in pooled.items()]
    headline = {each: predictions[each.name].answers[HEADLINE] for each in test_sets}
    scores += _with_gaps([found for each in test_sets for found in each.unseen_scores(headline[each])])
    for each in test_sets:
        points, prefix = each.points(headline[each]), f"{each.name}: " * (len(test_sets) > 1)
        if (confidence := predictions[each.name].confidence.get(HEADLINE)) is not None:
            scores += each.named(abstaining_scores(confidence, points / 100, calibration))
        scores += [found for breakdown in breakdowns for found in each.broken_down(breakdown, points)]
        remarks += [prefix + remark for remark in spelling_remarks(each.questions, headline[each], points)]
    return Results(
        scores,
        {},
        " and ".join(sorted({each.accuracy.rule for each in test_sets})),
        reports={each.name: each.questions.splits.names for each in test_sets},
        pooled_questions={name: len(statistic.rows) for name, statistic in pooled.items()},
        remarks=remarks,
        versions=versions("numpy"),
    )


@lru_cache(1)  # Each validation asks again.
def pooled_over(*test_sets: TestSet) -> dict[str, Statistic]:
    return pooled_statistics([each.questions for each in test_sets])


def _with_gaps(scores: list[Score]) -> list[Score]:
    inside = {(each.group, each.metric): each.value for each in scores if each.test_set == ID}
    return scores + [
        msgspec.structs.replace(each, test_set=GAP, of=each.test_set, value=inside[kind] - each.value)
        for each in scores
        if each.test_set != ID and (kind := (each.group, each.metric)) in inside
    ]


def on_dataset(results: Results, folder: PreparedFolder) -> Results:
    """With the prepared folder that the questions came from."""
    data = {key: value for key, value in folder.identity().items() if key != "selection"}
    reported = [split for splits in results.reports.values() for split in splits]
    return msgspec.structs.replace(results, **data, reported=reported, data_root=str(folder.root.resolve()))
