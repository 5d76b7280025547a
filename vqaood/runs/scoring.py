"""From predictions to `Results`. Training, testing, the reference rows and outside files all end here."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec
import numpy as np

from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.pretraining import seen_by_lxmert
from vqaood.evaluation.further_metrics import FurtherMetric
from vqaood.evaluation.metrics import Accuracy, Scores, build_accuracy
from vqaood.evaluation.spelling import spelling_remarks
from vqaood.io.writing import write_json
from vqaood.registry import Settings
from vqaood.runs.results import GAP, Results, Score, predictions_stem, versions
from vqaood.structures import HEADLINE, RuleName
from vqaood.structures.questions import Column, Questions

Predictions = Mapping[str, Mapping[RuleName, Column]]  # By test set and prediction rule, in the questions' order.


class TestSet:
    """Some questions with their metrics, ready to score any predictions."""

    __test__ = False  # Not for pytest.

    def __init__(
        self,
        name: str,
        questions: Questions,
        evaluator: Settings,
        further: Sequence[Settings] = (),
        pretrained_on: np.ndarray | None = None,
    ) -> None:
        """If pre-training covered only some questions, the others are also scored apart."""
        self.name, self.questions, self.accuracy = name, questions, build_accuracy(evaluator, questions)
        self._further = [FurtherMetric(settings, questions) for settings in further]
        self._unseen: tuple[np.ndarray, Accuracy] | None = None
        if pretrained_on is not None and pretrained_on.any() and not pretrained_on.all():
            self._unseen = ~pretrained_on, build_accuracy(evaluator, questions.select(~pretrained_on))

    def scores(self, rule: RuleName, answers: Column) -> Iterator[Score]:
        yield from self._typed(self.accuracy(answers), self.accuracy, rule)
        for metric in self._further if rule == HEADLINE else ():
            yield from (Score(self.name, value, metric=name) for name, value in metric(answers).items())

    def remarks(self, answers: Column) -> list[str]:
        return spelling_remarks(self.questions, answers, self.accuracy.key.score(answers))

    def unseen_scores(self, answers: Column) -> Iterator[Score]:
        if self._unseen is not None:
            rows, accuracy = self._unseen
            yield from self._typed(accuracy(answers[rows]), accuracy, HEADLINE, unseen=True)

    def _typed(self, values: Scores, accuracy: Accuracy, rule: RuleName, unseen: bool = False) -> Iterator[Score]:
        for name, value in values.items():
            what = {"group" if name in accuracy.breakdown else "metric": name}
            yield Score(self.name, value, rule, unseen=unseen, **what)


def reported_sets(
    dataset: VQADataset, evaluator: Settings, further: Sequence[Settings] = (), from_lxmert: bool = False
) -> list[TestSet]:
    parts = {name: dataset.subset(splits) for name, splits in dataset.protocol.reports.items()}
    return [
        TestSet(name, part, evaluator, further, seen_by_lxmert(dataset.description, part) if from_lxmert else None)
        for name, part in parts.items()
    ]


def score(test_sets: Sequence[TestSet], predictions: Predictions, with_remarks: bool = True) -> Results:
    scores: list[Score] = []
    for rule in predictions[test_sets[0].name]:
        scores += _with_gaps([found for each in test_sets for found in each.scores(rule, predictions[each.name][rule])])
    scores += _with_gaps(
        [found for each in test_sets for found in each.unseen_scores(predictions[each.name][HEADLINE])]
    )
    rules = sorted({each.accuracy.rule for each in test_sets})
    remarks = [
        f"{each.name}: {remark}" if len(test_sets) > 1 else remark
        for each in test_sets
        if with_remarks
        for remark in each.remarks(predictions[each.name][HEADLINE])
    ]
    return Results(scores, {}, " and ".join(rules), remarks=remarks, versions=versions("numpy"))


def _with_gaps(scores: list[Score]) -> list[Score]:
    inside = {(each.group, each.metric): each.value for each in scores if each.test_set == "id"}
    return scores + [
        msgspec.structs.replace(each, test_set=GAP, value=inside[each.group, each.metric] - each.value)
        for each in scores
        if each.test_set == "ood" and (each.group, each.metric) in inside
    ]


def on_dataset(results: Results, dataset: VQADataset) -> Results:
    """With the prepared folder that the questions came from."""
    data = {key: value for key, value in dataset.identity().items() if key != "selection"}
    root = str(dataset.root.resolve())
    return msgspec.structs.replace(results, **data, reported=dataset.protocol.reported, data_root=root)


def save_with_predictions(results: Results, test_sets: Sequence[TestSet], predictions: Predictions, out: Path) -> None:
    """The predictions go beside the results."""
    for each in test_sets:
        records = each.accuracy.official_records(predictions[each.name][HEADLINE])
        write_json(out.with_name(results.predictions[each.name]), records)
    results.save(out)


def prediction_names(test_sets: Sequence[TestSet], out: Path) -> dict[str, str]:
    stem = predictions_stem(out)
    return {each.name: f"{stem}_{each.name}.json" if len(test_sets) > 1 else f"{stem}.json" for each in test_sets}
