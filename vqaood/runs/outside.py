"""Scoring what a model that was not trained here has answered."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from vqaood.datasets.dataset import PreparedFolder
from vqaood.errors import UserError
from vqaood.evaluation.abstaining import are_probabilities
from vqaood.evaluation.breakdowns import Breakdown
from vqaood.evaluation.free_form import as_references, free_form_scores
from vqaood.evaluation.matching import NotAnswered, align, answers_of, confidence_of
from vqaood.evaluation.numbered_rows import with_ids
from vqaood.evaluation.predictions import Prediction, read_predictions
from vqaood.runs.fitting import Fitted, fit_on
from vqaood.runs.results import SELECT, Results, Selection
from vqaood.runs.scoring import Answered, Predictions, on_dataset, score
from vqaood.runs.test_sets import TestSet, reported_sets
from vqaood.structures import HEADLINE
from vqaood.structures.questions import Questions


class OutsideAnswers:
    """With `free_form`, an answer counts as a reference that it equals once both are normalised."""

    def __init__(self, predictions: Sequence[Prediction], source: object, free_form: bool = False) -> None:
        self._predictions, self._source, self._free_form = predictions, source, free_form
        self._used: set[Prediction] = set()
        self._further: dict[str, dict[str, float]] = {}

    @classmethod
    def read(
        cls, paths: Sequence[Path], orders: Sequence[Questions], free_form: bool = False, **reading: Any
    ) -> "OutsideAnswers":
        """`orders` are as for `with_ids`, and `reading` as for `read_predictions`."""
        predictions = [each for path in paths for each in with_ids(read_predictions(path, **reading), orders, path)]
        return cls(predictions, " and ".join(map(str, paths)), free_form)

    def on(self, tested: TestSet) -> Answered:
        aligned = align(self._predictions, tested.questions, self._source)
        answers, confidence = answers_of(aligned), confidence_of(aligned, self._source)
        self._used.update(aligned)
        if self._free_form:
            self._further[tested.name] = free_form_scores(tested.questions, answers)
            answers = as_references(tested.questions, answers)
        return Answered({HEADLINE: answers}, {} if confidence is None else {HEADLINE: confidence})

    def score(
        self, test_sets: Sequence[TestSet], answered: Predictions, fitted: Fitted, breakdowns: Sequence[Breakdown]
    ) -> Results:
        results = score(test_sets, answered, fitted.calibration, breakdowns)
        further = [found for each in test_sets for found in each.named(self._further.get(each.name, {}))]
        if self._free_form:
            results.remarks.append("Its answers were free-form, and were normalised before they were matched.")
        if not all(are_probabilities(values) for each in answered.values() for values in each.confidence.values()):
            results.remarks.append(
                "Its confidences are not all from 0 to 1, so they only rank, and it has no calibration_error."
            )
        ignored = len(set(self._predictions) - self._used)
        return msgspec.structs.replace(
            results, scores=results.scores + further + fitted.scores, ignored_predictions=ignored
        )

    def as_run(
        self, folder: PreparedFolder, evaluator: dict[str, Any], breakdowns: Sequence[Breakdown] = ()
    ) -> tuple[Results, list[TestSet], Predictions]:
        """On each test set that was answered, which must be whole. The selection set, if it was too, calibrates."""
        test_sets, answered, faults = reported_sets(folder, evaluator), {}, []
        selection = [TestSet(SELECT, folder.subset(splits), evaluator) for splits in [folder.protocol.select] if splits]
        for each in test_sets + selection:
            try:
                answered[each.name] = self.on(each)
            except NotAnswered as error:
                faults.append(error)
        if not (tested := [each for each in test_sets if each.name in answered]):
            raise UserError(str(faults[0]))
        fitted = fit_on(selection[0], answered.pop(SELECT)) if SELECT in answered else Fitted()
        results = self.score(tested, answered, fitted, breakdowns)
        if lacking := [each.name for each in test_sets if each not in tested]:
            results.remarks.append(
                f"It has no answers for {' or '.join(lacking)}, so its pooled scores are over fewer questions than a "
                "trained run's. export.py writes all the questions to answer."
            )
        how = Selection("unknown: not trained here", fitted=fitted.settings)
        return msgspec.structs.replace(on_dataset(results, folder), selection=how, unanswered=lacking), tested, answered
