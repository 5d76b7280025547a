"""The adapter through which a metric that is no `Accuracy` is scored beside the benchmark's own."""

import inspect
import math
from numbers import Real
from typing import Any

from vqaood.errors import UserError
from vqaood.evaluation.metrics import Scores
from vqaood.registry import METRICS, Settings
from vqaood.structures.questions import Column, Questions


class FurtherMetric:
    def __init__(self, settings: Settings, questions: Questions) -> None:
        kind, arguments = METRICS.resolve(settings)
        self._name, self._questions, self._is_stock = kind.__name__, questions, hasattr(kind, "compute_metrics")
        try:
            inspect.signature(kind).bind(**arguments, **({} if self._is_stock else {"questions": questions}))
        except TypeError as error:
            raise UserError(f"The metric {self._name} cannot be built: {error}.") from error
        self._metric = kind(**arguments) if self._is_stock else kind(questions=questions, **arguments)

    def __call__(self, predictions: Column) -> Scores:
        found = self._by_stock_metric(predictions) if self._is_stock else self._metric(predictions)
        values = {name: value.item() if getattr(value, "ndim", None) == 0 else value for name, value in found.items()}
        for name, value in values.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise UserError(f"The metric {self._name} gave {name}={value!r}, which is not a finite number.")
        return {str(name): float(value) for name, value in values.items()}

    def _by_stock_metric(self, predictions: Column) -> dict[str, Any]:
        """Not through `evaluate`: every rank already has every prediction."""
        metric = self._metric
        metric.results.clear()
        metric.process(None, data_samples(self._questions, predictions))
        values = metric.compute_metrics(metric.results)
        return {f"{metric.prefix}/{name}" if metric.prefix else name: value for name, value in values.items()}


def data_samples(questions: Questions, predictions: Column) -> list[dict[str, Any]]:
    """A record for each question, with the field names of MMPreTrain's VQA metrics."""
    columns: dict[str, list[Any]] = {
        "question_id": questions.original_ids(),
        "image": questions.images.values(),
        "question": questions.texts.values(),
        "question_type": questions.question_types.values(),
        "answer_type": questions.answer_types.values(),
        "pred_answer": predictions.values(),
    }
    samples: list[dict[str, Any]] = [
        dict(zip(columns, row, strict=True), gt_answer=[], gt_answer_weight=[])
        for row in zip(*columns.values(), strict=True)
    ]
    shares = questions.label_weights / questions.annotators[questions.label_rows].clip(1)
    labels = zip(questions.label_rows.tolist(), questions.label_answers.values(), shares.tolist(), strict=True)
    for row, answer, share in labels:
        samples[row]["gt_answer"].append(answer)
        samples[row]["gt_answer_weight"].append(share)
    return samples
