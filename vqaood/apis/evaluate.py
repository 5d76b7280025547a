"""Score a prediction file, with no model."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import msgspec

from vqaood.datasets.prepared import PreparedData
from vqaood.errors import UserError, suggestion
from vqaood.evaluation.predictions import align, read_predictions
from vqaood.io.public_files import require_files
from vqaood.preparation.questions.benchmark_files import read_annotations
from vqaood.runs.results import Results
from vqaood.runs.scoring import TestSet, score
from vqaood.structures import HEADLINE
from vqaood.structures.questions import Questions


def evaluate_files(predictions: Path, files: Mapping[str, Sequence[Path]], rule: str | None = None) -> Results:
    """Against annotation files by split name. Splits named head and tail are scored as GQA-OOD's."""
    require_files([predictions, *chain(*files.values())])
    return _evaluate(predictions, *read_annotations(files), rule)


def evaluate_prepared(predictions: Path, folder: Path, splits: Sequence[str], rule: str | None = None) -> Results:
    """Against some splits of a prepared folder."""
    prepared = PreparedData.load(folder)
    for name in splits:
        if name not in prepared.description.checksums:
            raise UserError(f"{folder} has no split {name!r}. {suggestion(name, prepared.description.checksums)}")
    questions = prepared.questions.select(prepared.questions.in_splits(splits))
    return _evaluate(predictions, questions, prepared.description.metric, rule)


def _evaluate(path: Path, questions: Questions, metric_type: str, rule: str | None) -> Results:
    if rule and metric_type != "VQAAccuracy":
        raise UserError("--rule chooses between the official VQA scorers, and these questions are not scored by them.")
    tested = TestSet("test", questions, {"type": metric_type} | ({"rule": rule} if rule else {}))
    answers = read_predictions(path)
    results = score([tested], {tested.name: {HEADLINE: align(answers, questions, path)}})
    splits = {
        name: {"size": int(questions.in_splits([name]).sum()), "checksum": checksum}
        for name, checksum in questions.checksums().items()
    }
    return msgspec.structs.replace(results, splits=splits, ignored_predictions=len(answers) - len(questions))
