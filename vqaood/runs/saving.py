"""Results on disk, with what each question was answered beside them."""

import io
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from vqaood.evaluation.predictions import NO_ANSWER
from vqaood.io.writing import write_bytes, write_json
from vqaood.runs.results import Results, predictions_stem
from vqaood.runs.scoring import Predictions
from vqaood.runs.test_sets import TestSet
from vqaood.structures import HEADLINE, CurvePoint
from vqaood.structures.questions import Questions
from vqaood.structures.rule_names import TAU

CONFIDENCE = "confidence"


def with_file_names(results: Results, out: Path) -> Results:
    stem, sets = predictions_stem(out), results.reports
    names = {name: f"{stem}_{name}.json" if len(sets) > 1 else f"{stem}.json" for name in sets}
    return msgspec.structs.replace(results, predictions=names)


def save_with_predictions(results: Results, test_sets: Sequence[TestSet], predictions: Predictions, out: Path) -> None:
    """The official format has no room for confidences, or for the points along the prior's curve. An .npz has those."""
    for each in test_sets:
        (answers, confidence), path = predictions[each.name], out.with_name(results.predictions[each.name])
        write_json(path, each.accuracy.official_records(answers[HEADLINE].rewritten(_as_written)))
        curve = (rule for rule in answers if isinstance(rule, CurvePoint) and rule.setting == TAU)
        details = {str(point.value): each.points(answers[point]).astype(np.float32) for point in curve}
        details |= {CONFIDENCE: confidence[HEADLINE]} if HEADLINE in confidence else {}
        if details:
            order, file = _lasting_order(each.questions), io.BytesIO()
            np.savez_compressed(file, **{name: values[order] for name, values in details.items()})
            write_bytes(path.with_suffix(".npz"), file.getvalue())
    results.save(out)


def read_details(predictions: Path, questions: Questions) -> dict[str, np.ndarray]:
    """The confidences, and the points at each value of τ. Empty if they were not saved."""
    if not (path := predictions.with_suffix(".npz")).is_file():
        return {}
    with np.load(path) as saved:
        places = _lasting_order(questions).argsort()
        return {name: saved[name][places] for name in saved}


def _as_written(answer: str) -> str:
    return "" if answer == NO_ANSWER else answer


def _lasting_order(questions: Questions) -> np.ndarray:
    """The same questions may be prepared again in another order."""
    return questions.ids.hashes().argsort()
