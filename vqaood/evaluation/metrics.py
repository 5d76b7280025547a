"""The benchmarks' metrics, in percent, and the files that their official scorers read."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from vqaood.evaluation.scoring import RULES, AnswerKey
from vqaood.questions import Column, Questions
from vqaood.registry import METRICS

Scores = dict[str, float]
_VQA_ORDER = ("yes/no", "number", "other")


class Accuracy:
    """Mean score over all questions, by answer type, and by head and tail where the splits have them."""

    prediction_fields = ("question_id", "answer")

    def __init__(self, questions: Questions, rule: str) -> None:
        self.questions, self.rule = questions, rule
        self.key = AnswerKey(questions, RULES[rule])

    def __call__(self, predictions: Column) -> Scores:
        points = 100 * self.key.score(predictions)
        scores = {"all": float(points.mean())}
        by_type = _means(points, self.questions.answer_types)
        order = [name for name in _VQA_ORDER if name in by_type] + sorted(by_type)
        scores |= {name: by_type[name] for name in order if name}
        by_split = _means(points, self.questions.splits)
        if {"head", "tail"} <= by_split.keys():
            head, tail = by_split["head"], by_split["tail"]
            scores |= {"head": head, "tail": tail}
            if tail > 0:
                scores["delta"] = 100 * (head - tail) / tail
        return scores

    def official_records(self, predictions: Column) -> list[dict[str, int | str]]:
        id_field, answer_field = self.prediction_fields
        pairs = zip(self.written_ids(), predictions.values(), strict=True)
        return [{id_field: name, answer_field: answer} for name, answer in pairs]

    def written_ids(self) -> list[int | str]:
        return self.questions.original_ids()


@METRICS.register_module()
class VQAAccuracy(Accuracy):
    """The official VQA accuracy, by the scorer of 2021 or of 2017."""

    def __init__(self, questions: Questions, rule: Literal["2021", "2017", 2021, 2017] = "2021") -> None:
        super().__init__(questions, str(rule))
        # Without the annotators' own answers, neither official rule applies.
        soft = questions.annotators == 0
        if soft.any():
            self.rule = "soft" if soft.all() else f"{rule} and soft"


@METRICS.register_module()
class GQAAccuracy(Accuracy):
    """Exact, case-sensitive match."""

    prediction_fields = ("questionId", "prediction")

    def __init__(self, questions: Questions) -> None:
        super().__init__(questions, "exact")

    def written_ids(self) -> list[int | str]:
        return list(self.questions.ids.values())


def _means(points: np.ndarray, groups: Column) -> Scores:
    means = np.bincount(groups.codes, points) / np.bincount(groups.codes)
    return dict(zip(groups.names, means.tolist(), strict=True))


def flatten(reports: Mapping[str, Scores]) -> Scores:
    """One flat table: names are prefixed where there are several reports, and gap = ID − OOD."""
    if len(reports) == 1:
        return dict(*reports.values())
    if {"id", "ood"} <= reports.keys():
        inside, outside = reports["id"], reports["ood"]
        reports = {
            **reports,
            "gap": {name: inside[name] - outside[name] for name in outside if name in inside},
        }
    return {f"{report}/{name}": value for report, scores in reports.items() for name, value in scores.items()}
