"""What passes between the data, the model and the engine."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from vqaood.structures.questions import Questions

if TYPE_CHECKING:
    from torch import Tensor

Losses = dict[str, "Tensor"]
_NOT_FOR_PREDICTING = ("target", "voted_answers", "votes", "question_type", "rows", "twin_target", "prior_rows")
_IMAGE_FIELDS = ("features", "boxes", "region_mask", "object_ids", "attribute_ids")


@dataclass(frozen=True)
class DataSpec:
    """The sizes that a model takes from its data. A checkpoint carries them."""

    answers: list[str]
    vocabulary: list[str]
    pad_id: int
    regions: int
    feature_width: int
    question_length: int = 0  # In tokens, where the tokenizer takes it from the data.
    base_model: dict[str, Any] | None = None  # The name, revision and checksum of a model whose weights are not saved.


class Batch(NamedTuple):
    """B questions of T tokens, each with N regions. Prediction batches have no labels."""

    tokens: Tensor  # [B, T]
    features: Tensor  # [B, N, feature width]
    boxes: Tensor | None = None  # [B, N, 4], corners as fractions of the image
    region_mask: Tensor | None = None  # [B, N], False on padding; None if there is none
    object_ids: Tensor | None = None  # [B, N]
    attribute_ids: Tensor | None = None  # [B, N]
    target: Tensor | None = None  # [B, answers], soft scores
    voted_answers: Tensor | None = None  # [B, K], the listed answers that annotators gave
    votes: Tensor | None = None  # [B, K], how many gave each; 0 on padding
    question_type: Tensor | None = None  # [B], codes of the training set's question types
    rows: Tensor | None = None  # [B], places among the questions that `Part.fit` saw; only in training
    twin_tokens: Tensor | None = None  # Those of each question's twin, if a part has `twins`
    twin_target: Tensor | None = None
    twin_features: Tensor | None = None  # None if the twins have their questions' images
    twin_boxes: Tensor | None = None
    twin_region_mask: Tensor | None = None
    twin_object_ids: Tensor | None = None
    twin_attribute_ids: Tensor | None = None
    prior_rows: Tensor | None = None  # [B], the rows of `CommonAnswers`; only in a test that draws the prior's curve
    distinct_images: Tensor | None = None  # [U], a question for each image, where they share them
    image_of: Tensor | None = None  # [B], each question's place in `distinct_images`
    projection: tuple[Tensor, Tensor] | None = None  # Features, and what a backbone has made of them for several passes
    token_budget: int | None = None  # At least the number of real tokens
    free_shapes: bool = False  # Whether shapes may follow values: on a CPU, nothing is captured or waited for

    def map(self, function: Callable[[Tensor], Tensor]) -> Batch:
        """With `function` applied to every tensor."""
        fields: Iterable[Any] = self._replace(projection=None)
        return Batch._make(field if isinstance(field, int | None) else function(field) for field in fields)

    def unlabelled(self) -> Batch:
        return self._replace(**dict.fromkeys(_NOT_FOR_PREDICTING))  # type: ignore[arg-type]

    def with_images(self, rows: Tensor) -> Batch:
        """Question i with the image of question `rows[i]`."""
        fields = {name: getattr(self, name) for name in _IMAGE_FIELDS}
        taken = {name: field[rows] for name, field in fields.items() if field is not None}
        return self._replace(distinct_images=None, image_of=None, **taken)

    def twin(self) -> Batch:
        assert self.twin_tokens is not None and self.twin_target is not None
        best, answers = self.twin_target.max(1, keepdim=True)
        twin = self._replace(
            tokens=self.twin_tokens, target=self.twin_target, voted_answers=answers, votes=best, token_budget=None
        )
        if self.twin_features is None:
            return twin
        own = {name: getattr(self, f"twin_{name}") for name in _IMAGE_FIELDS}
        return twin._replace(**own).with_features(self.twin_features.to(self.features.dtype))

    def with_twin_images(self, twins: Batch) -> Batch:
        return self._replace(**{f"twin_{name}": getattr(twins, name) for name in _IMAGE_FIELDS})

    def with_features(self, features: Tensor) -> Batch:
        """They may differ between questions that shared an image."""
        return self._replace(features=features, distinct_images=None, image_of=None)

    def per_image(self, function: Callable[[Batch], Tensor]) -> Tensor:
        """`function(self)` [B, ...], for one that reads only the images. It sees each image once."""
        if self.distinct_images is None or self.image_of is None:
            return function(self)
        return function(self.with_images(self.distinct_images)).index_select(0, self.image_of)


class Share(NamedTuple):
    """The part of a global batch that one forward pass sees, and its fraction of that batch."""

    batch: Batch
    weight: float


class Encoded(NamedTuple):
    joint: Tensor  # [B, joint width]
    objects: Tensor | None  # [B, N, object width], if asked for
    question: Tensor  # [B, question width]; it has never seen the image


class TrainingImages(NamedTuple):
    arrays: Mapping[str, np.ndarray]  # As the store has them.
    region_counts: np.ndarray
    rows: np.ndarray  # Each training question's image.
    class_names: list[str] | None = None  # If they are not the usual detector's.

    @property
    def regions(self) -> int:
        return self.arrays["features"].shape[1]

    def boxes_of(self, row: int) -> np.ndarray:
        return np.asarray(self.arrays["boxes"][self.rows[row]])


class TrainingWords(NamedTuple):
    tokens_of: Callable[[Sequence[str]], list[list[int]]]  # Without padding.
    closing: int  # How many of a question's last tokens are its prompt's.


class TrainingData(NamedTuple):
    """All that a method may fit statistics on: the training rows, after hold-outs are removed."""

    questions: Questions
    answers: list[str]
    images: TrainingImages | None = None
    words: TrainingWords | None = None


class Need(StrEnum):
    """What a part of a model may ask of the feature store."""

    BOXES = "boxes"
    CLASS_NAMES = "object and attribute names"
    EQUAL_COUNTS = "the same number of regions in every image"
