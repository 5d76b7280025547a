"""Asking a trained model, with nothing but its checkpoint."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vqaood.datasets.batches import Images
from vqaood.datasets.store import FeatureStore
from vqaood.engine.predictor import Predictor
from vqaood.errors import UserError
from vqaood.runs.checkpoint import Checkpoint
from vqaood.structures.answers import Answer
from vqaood.structures.questions import Column

Image = str | int | Path


class Inferencer:
    """An image is an id in the store `features` if one is given, and otherwise a file.

    Files need a checkpoint that was trained on extracted features. `overrides` are as --cfg-options.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        features: str | Path | None = None,
        device: str | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        saved = Checkpoint.load(Path(checkpoint))
        self.benchmark, self._source = saved.data.get("benchmark"), saved.data["features"]["source"]
        self._store = None if features is None else FeatureStore(Path(features))
        if self._store is None and self._source["kind"] != "extracted":
            raise UserError(
                f"{checkpoint} was trained on imported features, so it cannot read image files. Give a feature "
                "store (--features, or features= in Python), and name images by their ids in it."
            )
        self._predictor = Predictor(saved, Path(checkpoint), self._store, device, overrides)
        self.model, self.executor = self._predictor.model, self._predictor.executor

    def __call__(self, image: Image, question: str, top: int = 5) -> list[Answer]:
        """The best answers to one question, best first."""
        return self.answer_all([image], [question], top)[0]

    def answer_all(self, images: Sequence[Image], questions: Sequence[str], top: int = 5) -> list[list[Answer]]:
        """The same for many questions, each with its image. This is far faster than one at a time."""
        answers, ranked = self.model.spec.answers, self._rank(images, questions, top).tolist()
        return [[Answer(answers[int(row)], score) for row, score in best] for best in ranked]

    def best_answers(self, images: Sequence[Image], questions: Sequence[str]) -> list[str]:
        return Column(self.model.spec.answers, self._rank(images, questions, 1)[:, 0, 0].astype(int)).values()

    def _rank(self, images: Sequence[Image], questions: Sequence[str], top: int) -> np.ndarray:
        if top < 1:
            raise UserError(f"top must be at least 1, not {top}.")
        if isinstance(questions, str) or isinstance(images, str) or len(images) != len(questions):
            raise UserError("Give a list of images and a list of questions, with one image for each question.")
        for number, question in enumerate(questions, 1):
            if not isinstance(question, str) or not question.strip():
                raise UserError(f"Question {number} is empty, or is not text.")
        if not len(questions):
            return np.empty((0, top, 2))
        return self._predictor.rank(self._images(Column.of(map(str, images))), Column.of(questions), top)

    def _images(self, names: Column) -> Images:
        if self._store is not None:
            return Images.in_store(self._store, names)
        features = self._extractor.of_files(names.names)
        boxes = np.broadcast_to(self._extractor.boxes.astype(np.float32), (*features.shape[:2], 4))
        return Images({"features": features, "boxes": boxes}, np.full(len(features), features.shape[1]), names.codes)

    @cached_property
    def _extractor(self) -> Any:
        from vqaood.preparation.extraction.extractor import GridExtractor  # Imports transformers.

        return GridExtractor(self._source, self.executor.world.device)
