"""Hints: how much each region matters to a training question, from 0 to 1. Prediction has no way to reach them."""

import re
from functools import cache

import numpy as np
import torch
from mmengine.logging import print_log
from torch import Tensor

from vqaood.errors import UserError
from vqaood.models.part import Part
from vqaood.registry import HINTS, Settings
from vqaood.structures import Batch, TrainingData
from vqaood.structures.batch import TrainingImages

WHERE_FROM = (
    "Set model.scheme.hints to a HintFile, to DetectionHints, AttentionMapHints or SceneGraphHints, "
    "or use a store with class names. docs/hints.md says where to get each."
)


class NoHints(UserError):
    """None can be derived from this store and these questions."""


class Hints(Part):
    """Called with a batch, it gives [B, N]. A question with no hints has zeros."""

    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.empty(0), persistent=False)
        self.are_optional = False  # Whether a method can do without, where the store cannot give any.

    def derive(self, data: TrainingData, images: TrainingImages) -> np.ndarray:
        """[training questions, regions]"""
        raise NotImplementedError

    def forward(self, batch: Batch) -> Tensor:
        return self.table[batch.rows].float()

    @property
    def are_given(self) -> bool:
        return self.table.dim() == 2

    def fit(self, data: TrainingData) -> str:
        assert data.images is not None
        try:
            scores = self.derive(data, data.images).astype(np.float16)
            scores = scores * (np.arange(scores.shape[1]) < data.images.region_counts[data.images.rows, None])
            if not (hinted := int(scores.any(1).sum())):
                raise NoHints(f"{type(self).__name__} marks no region for any of the {len(scores):,} questions.")
        except NoHints as error:
            if self.are_optional:
                return f"Going on without the part of this method that needs hints: {error}"
            raise UserError(f"This method needs hints, and {error} {WHERE_FROM}") from error
        self.table = torch.from_numpy(scores).to(self.table.device)
        return f"{type(self).__name__}: {hinted:,} of {len(scores):,} training questions have hints"

    def record(self) -> dict[str, object]:
        return {"hints": type(self).__name__}


def build_hints(settings: Settings | None, optional: bool = False) -> Hints:
    hints = HINTS.build({"type": "ClassNameHints", **(settings or {})})
    hints.are_optional = optional and not settings
    return hints


@cache
def stems(text: str) -> frozenset[str]:
    """Its words, without case or a final s."""
    return frozenset(word.removesuffix("s") for word in re.findall(r"\w+", text.casefold()))


def mentioned_words(data: TrainingData) -> list[frozenset[str]]:
    """In each question and its answer."""
    pairs = zip(data.questions.texts.values(), data.questions.main_answers().values(), strict=True)
    return [stems(text) | stems(answer) for text, answer in pairs]


def rows_by_id(data: TrainingData, known: list[str], source: object) -> dict[str, int]:
    """The training rows of some question ids. A file may also cover other splits, but must cover this one."""
    rows = {name: row for row, name in enumerate(data.questions.ids.values())}
    renamed = {name: rows[own] for name in known if (own := f"train-{name}") in rows}
    if renamed and "0" in known and "0" not in renamed:
        raise UserError(
            f"The ids in {source} start at 0, and the training questions have no 'train-0'. A table without ids is "
            "numbered from 1. Write the ids in full, such as 'train-1'."
        )
    found = renamed or {name: rows[name] for name in known if name in rows}
    if not found:
        raise UserError(
            f"None of the {len(known):,} ids in {source}, such as {next(iter(known), '')!r}, is among the "
            f"{len(rows):,} training questions', such as {next(iter(rows))!r}."
        )
    print_log(f"Of the {len(known):,} ids in {source}, {len(found):,} are training questions'", "current")
    return found
