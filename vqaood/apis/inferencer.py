"""Asking a trained model, with nothing but its checkpoint."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import PIL.Image

from vqaood.datasets.batches import Images
from vqaood.datasets.dataset import VQADataset
from vqaood.datasets.store import FeatureStore
from vqaood.engine.building import use_store_for
from vqaood.engine.predictor import Predictor
from vqaood.errors import UserError
from vqaood.runs.checkpoint import Checkpoint
from vqaood.structures.answers import Answer
from vqaood.structures.questions import Column, Questions

Image = str | int | Path | PIL.Image.Image | np.ndarray
_NAMES = (str, int, np.integer, PathLike)


class Outputs(NamedTuple):
    logits: np.ndarray  # [questions, answers], under the model's own prediction rule
    joint: np.ndarray  # [questions, the backbone's width]
    answers: list[str]  # The logits' columns.
    questions: Questions | None = None  # The rows, if they came from a prepared folder.


class Inferencer:
    """An image is an id in the store `features` if one is given, and otherwise a file, a PIL image or an array.

    Those need a checkpoint that was trained on extracted features. `overrides` are as --cfg-options. `abstain` is the
    cost of a wrong answer, where a right one earns 1: an answer that is not worth that risk is withheld.
    """

    def __init__(
        self,
        checkpoint: str | Path,
        features: str | Path | None = None,
        device: str | None = None,
        overrides: Mapping[str, Any] | None = None,
        abstain: int | None = None,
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
        self._images_are_given = "dataset.images" in (overrides or {})
        self.model, self.executor = self._predictor.model, self._predictor.executor
        self._threshold = -np.inf if abstain is None else self._predictor.threshold(abstain)

    def __call__(self, image: Image, question: str, top: int = 5) -> list[Answer]:
        """The best answers to one question, best first. There are none if the model abstains."""
        return self.answer_all([image], [question], top)[0]

    def answer_all(self, images: Sequence[Image], questions: Sequence[str], top: int = 5) -> list[list[Answer]]:
        """The same for many questions, each with its image. This is far faster than one at a time."""
        if top < 1:
            raise UserError(f"top must be at least 1, not {top}.")
        if not self._count(images, questions):
            return []
        rows, scores = self._predictor.rank(self._images(images), Column.of(questions), top).transpose(2, 0, 1)
        is_answered, answers = scores[:, 0] >= self._threshold, self.model.spec.answers
        scores = calibration.of_ranked(scores) if (calibration := self._predictor.calibration) else scores
        return [
            [Answer(answers[row], score) for row, score in zip(best, own, strict=True)] if answered else []
            for best, own, answered in zip(rows.astype(int).tolist(), scores.tolist(), is_answered, strict=True)
        ]

    def best_answers(self, images: Sequence[Image], questions: Sequence[str]) -> list[str]:
        """Empty where the model abstains."""
        return [best[0].answer if best else "" for best in self.answer_all(images, questions, 1)]

    def outputs(self, images: Sequence[Image], questions: Sequence[str]) -> Outputs:
        if not self._count(images, questions):
            raise UserError("Give at least one question.")
        logits, joint = self._predictor.outputs(self._images(images), Column.of(questions))
        return Outputs(logits, joint, self.model.spec.answers)

    def outputs_on(self, data_root: str | Path, split: str) -> Outputs:
        """For a split or a test set of a prepared folder."""
        settings = self._predictor.config["dataset"]
        is_its_own = Path(data_root).resolve() == Path(settings["data_root"]).resolve()
        dataset = VQADataset(
            str(data_root),
            features=str(self._store.path) if self._store else None,
            images=settings.get("images") if is_its_own or self._images_are_given else None,
            tower_folder=settings.get("tower_folder"),
        )
        questions = dataset.named([split])
        use_store_for(self._predictor.config, dataset, self.model.spec.base_model)
        self._predictor.check(dataset.store)
        logits, joint = self._predictor.outputs(Images.in_store(dataset.store, questions.images), questions.texts)
        return Outputs(logits, joint, self.model.spec.answers, questions)

    @staticmethod
    def _count(images: Sequence[Image], questions: Sequence[str]) -> int:
        if (
            isinstance(questions, str)
            or isinstance(images, (*_NAMES, PIL.Image.Image))
            or len(images) != len(questions)
        ):
            raise UserError("Give a list of images and a list of questions, with one image for each question.")
        for number, question in enumerate(questions, 1):
            if not isinstance(question, str) or not question.strip():
                raise UserError(f"Question {number} is empty, or is not text.")
        return len(questions)

    def _images(self, given: Sequence[Image]) -> Images:
        images: list[Any] = [*given]  # Held, so that an id below stands for one object.
        if self._store is not None:
            if not all(isinstance(image, _NAMES) for image in images):
                raise UserError("With a feature store, name each image by its id there.")
            return Images.in_store(self._store, Column.of(map(str, images)))
        keys = [str(image) if isinstance(image, _NAMES) else f"\0{id(image)}" for image in images]
        features = self._extractor.of_images([*map(_as_source, dict(zip(keys, images, strict=True)).values())])
        further = self._extractor.further_arrays.items()
        arrays = {
            name: np.broadcast_to(each.astype(np.float32), (len(features), *each.shape)) for name, each in further
        }
        counts = np.full(len(features), features.shape[1])
        return Images(arrays | {"features": features}, counts, Column.of(keys).codes)

    @cached_property
    def _extractor(self) -> Any:
        from vqaood.preparation.extraction.extractor import GridExtractor  # Imports transformers.
        from vqaood.preparation.extraction.towers import TowerExtractor

        base, device = getattr(self.model.backbone, "base", None), self.executor.world.device
        return TowerExtractor(base, self._source, device) if base else GridExtractor(self._source, device)


def _as_source(image: Any) -> Any:
    if isinstance(image, _NAMES):
        return Path(str(image))
    return image if isinstance(image, PIL.Image.Image) else np.asarray(image)
