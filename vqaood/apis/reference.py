"""Rows of a table that need no training: answering from the training prior, or against it."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from vqaood.apis.results import RESULTS_NAME, check_results_path, prediction_files, versions, write_results
from vqaood.datasets.dataset import VQADataset
from vqaood.errors import UserError
from vqaood.evaluation.metrics import by_row, flatten, scoring_rule
from vqaood.evaluation.tables import score_table
from vqaood.files import write_json
from vqaood.labels import type_prior
from vqaood.questions import Column, Questions
from vqaood.registry import METRICS

Reference = Literal["prior", "inverted-prior"]
_LABELS = {"prior": "Most frequent answer", "inverted-prior": "Inverted prior"}


def answers_by_type(kind: Reference, training: Questions, answers: list[str]) -> tuple[dict[str, int], int]:
    """The answer for each question type, and for a type that training lacks.

    The prior's is the one with the best mean training score. The inverted prior's is the second best, if any.
    """
    prior = type_prior(training, answers)
    overall = np.bincount(training.question_types.codes) @ prior
    scores = np.vstack([prior, overall.astype(prior.dtype)])
    chosen = scores.argmax(1)
    if kind == "inverted-prior":
        scores[np.arange(len(scores)), chosen] = 0
        chosen = np.where(scores.any(1), scores.argmax(1), chosen)
    *by_type, otherwise = np.where(np.append(prior.any(1), True), chosen, chosen[-1]).tolist()
    return dict(zip(training.question_types.names, by_type, strict=True)), otherwise


def reference(
    kind: Reference, dataset: VQADataset, work_dir: Path, evaluator: dict[str, Any], label: str | None = None
) -> dict[str, Any]:
    """Write results and predictions as a run does, and return the results."""
    out, protocol = work_dir / RESULTS_NAME, dataset.protocol
    earlier, identity = check_results_path(out), (kind, dataset.identity()["splits"])
    if any(work_dir.glob("*.pth")) or (earlier and (earlier.get("reference"), earlier["splits"]) != identity):
        raise UserError(f"{work_dir} holds another run. Choose another --work-dir.")
    by_type, otherwise = answers_by_type(kind, dataset.subset(protocol.train), protocol.answers)
    evaluator = {"type": dataset.description.metric} | evaluator
    metrics = {
        name: METRICS.build(evaluator, questions=dataset.subset(splits)) for name, splits in protocol.reports.items()
    }
    files, reports = prediction_files(out, list(metrics)), {}
    for name, metric in metrics.items():
        chosen = Column(
            protocol.answers, metric.questions.question_types.map(lambda kind: by_type.get(kind, otherwise))
        )
        reports[name] = metric(chosen)
        write_json(files[name], metric.official_records(chosen))
    rows = by_row({"": reports})
    results = {
        "metrics": flatten(rows),
        "reference": kind,
        "seed": None,
        **dataset.identity(),
        "scoring_rule": scoring_rule(metrics.values()),
        "selection": {"rule": "none: nothing is trained", "score": None},
        "predictions": {name: file.name for name, file in files.items()},
        "data_root": str(dataset.root.resolve()),
        "versions": versions("numpy"),
        "config": {"label": label or _LABELS[kind], "evaluator": evaluator},
    }
    write_results(out, results)
    print(score_table(rows))
    return results
