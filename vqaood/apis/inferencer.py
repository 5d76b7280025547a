"""Asking a trained model, with nothing but its checkpoint."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from vqaood.apis.build import check_store, destination
from vqaood.apis.config import DEFAULTS, with_overrides
from vqaood.datasets.batches import Images, Inputs
from vqaood.datasets.loaders import TestLoader
from vqaood.datasets.store import FeatureStore
from vqaood.engine.checkpoints import Checkpoint
from vqaood.engine.distributed import World
from vqaood.engine.executor import Executor
from vqaood.errors import UserError
from vqaood.hardware.devices import choose_device
from vqaood.models.vqa_model import VQAModel
from vqaood.questions import Column
from vqaood.registry import TOKENIZERS, check_settings
from vqaood.structures import Batch, DataSpec
from vqaood.weights import load_strictly

Image = str | int | Path


class Answer(NamedTuple):
    answer: str
    score: float  # From 0 to 1.


def check_features(checkpoint: Checkpoint, store: FeatureStore) -> None:
    trained = (checkpoint.spec["feature_width"], checkpoint.data["features"]["source"])
    # Precision only changes the rounding.
    if (trained[0], trained[1] | {"precision": None}) != (store.width, store.source | {"precision": None}):
        raise UserError(
            f"The checkpoint was trained on features of width {trained[0]} from {trained[1]}, and "
            f"{store.path} has width {store.width} from {store.source}."
        )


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
        if self._store is not None:
            check_features(saved, self._store)
        elif self._source["kind"] != "extracted":
            raise UserError(
                f"{checkpoint} was trained on imported features, so it cannot read image files. Give a feature "
                "store (--features, or features= in Python), and name images by their ids in it."
            )
        config = with_overrides(DEFAULTS | saved.config, overrides or {})
        for section, target in (("model", VQAModel), ("executor", Executor), ("test_dataloader", TestLoader)):
            check_settings(target, config[section], section)
        self.model = VQAModel(DataSpec(**saved.spec), **config["model"]).eval()
        if self._store is not None:
            check_store(self.model, self._store, training=False)
        load_strictly(self.model, saved.state_dict, checkpoint)
        self.executor = Executor(self.model, World(choose_device(device)), **config["executor"])
        self._destination = destination(config, self.executor)
        self._tokenizer = TOKENIZERS.build(config["tokenizer"])
        self._batch_size = config["test_dataloader"].get("batch_size", TestLoader.BATCH_SIZE)

    def __call__(self, image: Image, question: str, top: int = 5) -> list[Answer]:
        """The best answers to one question, best first."""
        return self.answer_all([image], [question], top)[0]

    def answer_all(self, images: Sequence[Image], questions: Sequence[str], top: int = 5) -> list[list[Answer]]:
        """The same for many questions, each with its image. This is far faster than one at a time."""
        answers = self.model.spec.answers
        return [
            [Answer(answers[int(row)], score) for row, score in best]
            for best in self._rank(images, questions, top).tolist()
        ]

    def best_answers(self, images: Sequence[Image], questions: Sequence[str]) -> list[str]:
        return Column(self.model.spec.answers, self._rank(images, questions, 1)[:, 0, 0].astype(int)).values()

    def batches(self, images: Sequence[Image], questions: Sequence[str]) -> Iterator[Batch]:
        """The model's inputs, on its device, in the order given."""
        return self._inputs(images, questions).batches(np.arange(len(questions)), self._batch_size)

    def _inputs(self, images: Sequence[Image], questions: Sequence[str]) -> Inputs:
        if isinstance(questions, str) or isinstance(images, str) or len(images) != len(questions):
            raise UserError("Give a list of images and a list of questions, with one image for each question.")
        for number, question in enumerate(questions, 1):
            if not isinstance(question, str) or not question.strip():
                raise UserError(f"Question {number} is empty, or is not text.")
        pictures = self._images(Column.of(map(str, images)))
        return Inputs(Column.of(questions), pictures, self._tokenizer, self.model.spec, self._destination)

    def _rank(self, images: Sequence[Image], questions: Sequence[str], top: int) -> np.ndarray:
        if top < 1:
            raise UserError(f"top must be at least 1, not {top}.")
        count = min(top, len(self.model.spec.answers) - self.model.mask_top_answer)
        if not len(questions) and not len(images):
            return np.empty((0, count, 2))
        inputs = self._inputs(images, questions)
        order, total = inputs.by_image(np.arange(len(questions))), -(-len(questions) // self._batch_size)
        batches = tqdm(
            inputs.batches(order, self._batch_size), "Answering", total, unit=" batches", disable=None, delay=5
        )
        return torch.cat([self.executor.top_answers(batch, count) for batch in batches]).cpu().numpy()[order.argsort()]

    def _images(self, names: Column) -> Images:
        if self._store is not None:
            return Images(self._store.arrays, self._store.region_counts, self._store.rows_of(names))
        features = self._extractor.of_files(names.names)
        boxes = np.broadcast_to(self._extractor.boxes.astype(np.float32), (*features.shape[:2], 4))
        return Images({"features": features, "boxes": boxes}, np.full(len(features), features.shape[1]), names.codes)

    @cached_property
    def _extractor(self) -> Any:
        from vqaood.datasets.extractor import GridExtractor  # Imports transformers.

        return GridExtractor(self._source, self.executor.world.device)
