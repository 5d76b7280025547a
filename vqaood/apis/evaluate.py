"""Score a prediction file, with no model."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from vqaood.apis.results import versions
from vqaood.datasets.prepare.gqa_json import GQARecord
from vqaood.datasets.prepare.question_files import check_disjoint, read_split
from vqaood.datasets.prepared import PreparedData
from vqaood.downloads import require_files
from vqaood.errors import UserError, suggestion
from vqaood.evaluation.predictions import align, read_predictions
from vqaood.questions import Questions
from vqaood.registry import METRICS


def evaluate_files(predictions: Path, files: Mapping[str, Sequence[Path]], rule: str | None = None) -> dict[str, Any]:
    """Against annotation files by split name. Splits named head and tail are scored as GQA-OOD's."""
    require_files([predictions, *chain(*files.values())])
    splits, layouts = {}, set()
    for name, paths in files.items():
        splits[name], found = read_split(paths, need_text=False)
        layouts |= found
    check_disjoint(splits)
    return _evaluate(predictions, Questions.of(splits), "GQAAccuracy" if GQARecord in layouts else "VQAAccuracy", rule)


def evaluate_prepared(
    predictions: Path, folder: Path, splits: Sequence[str], rule: str | None = None
) -> dict[str, Any]:
    """Against some splits of a prepared folder."""
    prepared = PreparedData.load(folder)
    for name in splits:
        if name not in prepared.description.checksums:
            raise UserError(f"{folder} has no split {name!r}. {suggestion(name, prepared.description.checksums)}")
    questions = prepared.questions.select(prepared.questions.in_splits(splits))
    return _evaluate(predictions, questions, prepared.description.metric, rule)


def _evaluate(path: Path, questions: Questions, metric_type: str, rule: str | None) -> dict[str, Any]:
    # The rule chooses between VQA's two scorers, and means nothing elsewhere.
    settings = {"type": metric_type} | ({"rule": rule} if rule and metric_type == "VQAAccuracy" else {})
    metric, answers = METRICS.build(settings, questions=questions), read_predictions(path)
    return {
        "metrics": metric(align(answers, questions, path)),
        "splits": {
            name: {"size": int(questions.in_splits([name]).sum()), "checksum": checksum}
            for name, checksum in questions.checksums().items()
        },
        "scoring_rule": metric.rule,
        "ignored_predictions": len(answers) - len(questions),
        "versions": versions("numpy"),
    }
