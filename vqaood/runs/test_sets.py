"""A test set: some questions with their metrics, ready to score any predictions."""

from collections.abc import Iterator, Sequence

import numpy as np

from vqaood.datasets.dataset import PreparedFolder
from vqaood.datasets.pretraining import seen_by_lxmert
from vqaood.evaluation.breakdowns import Breakdown
from vqaood.evaluation.further_metrics import FurtherMetric
from vqaood.evaluation.metrics import Accuracy, Scores, build_accuracy
from vqaood.registry import Settings
from vqaood.runs.results import Score
from vqaood.structures import HEADLINE, RuleName
from vqaood.structures.questions import Column, Questions


class TestSet:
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

    def points(self, answers: Column) -> np.ndarray:
        """Each question's, in percent."""
        return 100 * self.accuracy.key.score(answers)

    def scores(self, rule: RuleName, answers: Column) -> Iterator[Score]:
        yield from self._typed(self.accuracy(answers), self.accuracy, rule)
        for metric in self._further if rule == HEADLINE else ():
            yield from self.named(metric(answers))

    def named(self, values: Scores) -> list[Score]:
        return [Score(self.name, value, metric=name) for name, value in values.items()]

    def unseen_scores(self, answers: Column) -> Iterator[Score]:
        if self._unseen is not None:
            rows, accuracy = self._unseen
            yield from self._typed(accuracy(answers[rows]), accuracy, HEADLINE, unseen=True)

    def broken_down(self, breakdown: Breakdown, points: np.ndarray) -> Iterator[Score]:
        for name, value, size in breakdown.of(self.questions)(points):
            what = {"metric" if size is None else "group": name}
            yield Score(self.name, value, by=breakdown.name, questions=size, **what)  # type: ignore[arg-type]

    def _typed(self, values: Scores, accuracy: Accuracy, rule: RuleName, unseen: bool = False) -> Iterator[Score]:
        for name, value in values.items():
            what = {"group" if name in accuracy.breakdown else "metric": name}
            yield Score(self.name, value, rule, unseen=unseen, **what)  # type: ignore[arg-type]


def reported_sets(
    folder: PreparedFolder, evaluator: Settings, further: Sequence[Settings] = (), from_lxmert: bool = False
) -> list[TestSet]:
    parts = {name: folder.subset(splits) for name, splits in folder.protocol.reports.items()}
    return [
        TestSet(name, part, evaluator, further, seen_by_lxmert(folder.description, part) if from_lxmert else None)
        for name, part in parts.items()
    ]
