"""The further breakdowns that evaluate.py and report.py are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from vqaood.errors import UserError
from vqaood.evaluation.breakdowns import Breakdown, by_column, consistency_over
from vqaood.evaluation.shortcuts import Objects, Shortcuts
from vqaood.io.reading import read_plain
from vqaood.structures.questions import Questions, image_key

_LEAST_DETECTION_SCORE = 0.5


class _Detections(msgspec.Struct):
    classes: list[str]
    scores: list[float]


@dataclass(kw_only=True)
class BreakdownOptions:
    """As the options of the same names."""

    by: Sequence[str] = ()
    consistency: Sequence[str] = ()
    shortcuts: bool = False
    detections: Path | None = None

    @property
    def asks_for_any(self) -> bool:
        return bool(self.by or self.consistency or self.shortcuts or self.detections)

    def of_columns(self, tested: Questions) -> list[Breakdown]:
        for name in self.by:
            tested.column(name)
        return [*map(by_column, dict.fromkeys(self.by))] + [
            consistency_over(name, tested) for name in dict.fromkeys(self.consistency)
        ]

    def mined(self, training: Callable[[], Questions]) -> Shortcuts | None:
        if not (self.shortcuts or self.detections):
            return None
        questions = training()
        return Shortcuts(questions, _read_detections(self.detections, questions) if self.detections else None)


def _read_detections(path: Path, questions: Questions) -> Objects:
    objects = {
        image_key(image): [
            name for name, score in zip(found.classes, found.scores, strict=False) if score >= _LEAST_DETECTION_SCORE
        ]
        for image, found in read_plain(path, dict[str, _Detections]).items()
    }
    if objects.keys().isdisjoint(map(image_key, questions.images.names)):
        raise UserError(f"{path} names none of the training images, such as {questions.images.names[0]!r}.")
    return objects
