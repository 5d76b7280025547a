"""The benchmarks' metrics, in percent, and the files that their official scorers read."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from statistics import fmean
from typing import Literal

import numpy as np

from vqaood.errors import UserError
from vqaood.evaluation.abstaining import METRICS_OF_ABSTAINING
from vqaood.evaluation.breakdowns import consensus, rephrasing_groups
from vqaood.evaluation.pooled import POOLED_METRICS
from vqaood.evaluation.scoring import RULES, AnswerKey
from vqaood.registry import METRICS, Settings
from vqaood.structures.benchmarks import REPHRASING_OF, SUBSET, VQA_VS_SETS
from vqaood.structures.questions import Column, Questions

Scores = dict[str, float]
_OWN_NAMES = ("all", "head", "tail", "delta", *POOLED_METRICS, *METRICS_OF_ABSTAINING)
_VQA_ORDER = ("yes/no", "number", "other")


class Accuracy:
    """Mean score over all questions, by answer type, and by whichever published subsets they have."""

    prediction_fields = ("question_id", "answer")

    def __init__(self, questions: Questions, rule: str) -> None:
        self.questions, self.rule = questions, rule
        self.key = AnswerKey(questions, RULES[rule])

    def __call__(self, predictions: Column) -> Scores:
        return self.summarize(100 * self.key.score(predictions))

    @cached_property
    def breakdown(self) -> dict[str, np.ndarray]:
        """The rows behind each score that is a plain mean."""
        by_type, by_split = _rows_by_name(self.questions.answer_types), _rows_by_name(self.questions.splits)
        order = [name for name in _VQA_ORDER if name in by_type] + sorted(by_type)
        rows = {"all": np.arange(len(self.questions))}
        rows |= {f"{name} (type)" if name in _OWN_NAMES else name: by_type[name] for name in order if name}
        if {"head", "tail"} <= by_split.keys():
            rows |= {name: by_split[name] for name in ("head", "tail")}
        marks = {name.removeprefix(SUBSET): each for name, each in self.questions.metadata.items() if SUBSET in name}
        subsets = {name: column.map(bool, bool) for name, column in marks.items()}
        if self._rephrasings is not None:
            is_rephrased = self.questions.metadata[REPHRASING_OF].map(bool, bool)
            subsets |= {"originals": ~is_rephrased, "rephrasings": is_rephrased}
        return rows | {name: np.flatnonzero(mask) for name, mask in subsets.items() if mask.any()}

    @cached_property
    def _rephrasings(self) -> np.ndarray | None:
        is_marked = REPHRASING_OF in self.questions.metadata and any(self.questions.metadata[REPHRASING_OF].names)
        return rephrasing_groups(self.questions, REPHRASING_OF) if is_marked else None

    def summarize(self, points: np.ndarray) -> Scores:
        scores = {name: float(points[rows].mean()) for name, rows in self.breakdown.items()}
        if scores.get("tail"):
            scores["delta"] = 100 * (scores["head"] - scores["tail"]) / scores["tail"]
        return scores | ({} if self._rephrasings is None else consensus(self._rephrasings, points))

    def official_records(self, predictions: Column) -> list[dict[str, int | str]]:
        return self.records(self.written_ids(), predictions.values())

    @classmethod
    def records(cls, ids: Iterable[int | str], answers: Iterable[str]) -> list[dict[str, int | str]]:
        id_field, answer_field = cls.prediction_fields
        return [{id_field: name, answer_field: answer} for name, answer in zip(ids, answers, strict=True)]

    def written_ids(self) -> list[int | str]:
        return self.questions.original_ids()


@METRICS.register_module()
class VQAAccuracy(Accuracy):
    """The official VQA accuracy, by the scorer of 2021 or of 2017; or with both sides always normalised."""

    def __init__(self, questions: Questions, rule: Literal["2021", "2017", "normalized", 2021, 2017] = "2021") -> None:
        super().__init__(questions, str(rule))
        # Without the annotators' own answers, neither official rule applies.
        soft = questions.annotators == 0
        if soft.any():
            self.rule = "soft" if soft.all() and rule != "normalized" else f"{rule} and soft"


@METRICS.register_module()
class VQAVSAccuracy(Accuracy):
    """VQA-VS's: min(votes / 3, 1) for the exact string. `ood_mean` is the plain mean of its nine OOD sets."""

    def __init__(self, questions: Questions) -> None:
        credit = np.minimum(questions.label_weights / 3, 1)
        super().__init__(replace(questions, label_weights=credit, annotators=0 * questions.annotators), "exact")
        self.questions, self.rule = questions, "vqa-vs"

    def summarize(self, points: np.ndarray) -> Scores:
        scores = super().summarize(points)
        is_whole = all(name in scores for name in VQA_VS_SETS)
        return scores | ({"ood_mean": fmean(scores[name] for name in VQA_VS_SETS)} if is_whole else {})


@METRICS.register_module()
class GQAAccuracy(Accuracy):
    """Exact, case-sensitive match."""

    prediction_fields = ("questionId", "prediction")

    def __init__(self, questions: Questions) -> None:
        super().__init__(questions, "exact")

    def written_ids(self) -> list[int | str]:
        return list(self.questions.ids.values())


@METRICS.register_module()
class CaselessAccuracy(Accuracy):
    """For own data in format 1: a match without regard to case or surrounding space."""

    _RULE = "caseless"

    def __init__(self, questions: Questions) -> None:
        super().__init__(questions, self._RULE)


@METRICS.register_module()
class LenientAccuracy(CaselessAccuracy):
    """For own data: a closing full stop, or the .0 of a whole number, does not matter either."""

    _RULE = "lenient"


def build_accuracy(settings: Settings, questions: Questions) -> Accuracy:
    """The settings may come from a results file, so nothing but an `Accuracy` is ever built from them."""
    if not issubclass(METRICS.resolve(settings)[0], Accuracy):
        raise UserError(f"{settings['type']} is not an Accuracy. Give it as test_evaluator.")
    return METRICS.build(settings, questions=questions)


def _rows_by_name(groups: Column) -> dict[str, np.ndarray]:
    rows = np.split(np.argsort(groups.codes, kind="stable"), np.bincount(groups.codes).cumsum()[:-1])
    return dict(zip(groups.names, rows, strict=True))
