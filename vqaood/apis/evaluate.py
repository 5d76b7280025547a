"""Score a prediction file, with no model."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import msgspec

from vqaood.datasets.prepared import PreparedData
from vqaood.errors import UserError, suggestion
from vqaood.evaluation.matching import align
from vqaood.evaluation.predictions import read_predictions
from vqaood.io.public_files import require_files
from vqaood.preparation.questions.benchmark_files import read_annotations
from vqaood.runs.results import Results
from vqaood.runs.scoring import TestSet, score
from vqaood.structures import HEADLINE
from vqaood.structures.benchmarks import why_not_published
from vqaood.structures.questions import Questions


def evaluate_files(
    predictions: Path, files: Mapping[str, Sequence[Path]], rule: str | None = None, **reading: str | None
) -> Results:
    """Against annotation files by split name. Splits named head and tail are scored as GQA-OOD's.

    `reading` may give `answer_field` and `encoding`.
    """
    require_files([predictions, *chain(*files.values())])
    questions, metric = read_annotations(files)
    return _evaluate(predictions, questions, questions.checksums(), metric, rule, reading)


def evaluate_prepared(
    predictions: Path, folder: Path, splits: Sequence[str], rule: str | None = None, **reading: str | None
) -> Results:
    """Against some splits of a prepared folder."""
    prepared = PreparedData.load(folder)
    checksums = prepared.description.checksums
    for name in splits:
        if name not in checksums:
            raise UserError(f"{folder} has no split {name!r}. {suggestion(name, checksums)}")
    questions = prepared.questions.select(prepared.questions.in_splits(splits))
    return _evaluate(predictions, questions, checksums, prepared.description.metric, rule, reading)


def _evaluate(
    path: Path,
    questions: Questions,
    checksums: Mapping[str, str],
    metric: str,
    rule: str | None,
    reading: Mapping[str, str | None],
) -> Results:
    if rule and (metric != "VQAAccuracy" or (rule != "normalized" and not questions.annotators.any())):
        raise UserError("--rule chooses between the official VQA scorers, and these questions are not scored by them.")
    tested = TestSet("test", questions, {"type": metric} | ({"rule": rule} if rule else {}))
    answers, ignored = align(read_predictions(path, **reading), questions, path)
    sizes = questions.splits.counts()
    splits = {name: {"size": size, "checksum": checksums[name]} for name, size in sizes.items()}
    results = score([tested], {tested.name: {HEADLINE: answers}})
    if "head" in sizes and metric == "GQAAccuracy" and (reason := why_not_published("gqaood", sizes)):
        results.remarks.append(f"These scores cannot be compared with published ones, since {reason}.")
    return msgspec.structs.replace(results, splits=splits, ignored_predictions=ignored, scored_file=str(path.resolve()))
