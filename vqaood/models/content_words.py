from itertools import takewhile
from operator import eq

import torch
from torch import Tensor

from vqaood.models.part import Part
from vqaood.structures import Batch, DataSpec, TrainingData


class ContentWords(Part):
    """Marks [B, T] the tokens of a training batch that are not padding, the prompt or the type's opening."""

    openings: Tensor

    def __init__(self, spec: DataSpec) -> None:
        super().__init__()
        self._pad_id, self._closing = spec.pad_id, 0
        self.register_buffer("openings", torch.empty(0), persistent=False)

    def fit(self, data: TrainingData) -> None:
        assert data.words is not None
        columns = data.questions.texts, data.questions.question_types
        texts, types = (data.words.tokens_of(column.names) for column in columns)
        pairs = zip(*(column.codes.tolist() for column in columns), strict=True)
        self.openings = torch.tensor([sum(takewhile(bool, map(eq, texts[text], types[kind]))) for text, kind in pairs])
        self._closing = data.words.closing

    def forward(self, batch: Batch) -> Tensor:
        is_word = batch.tokens != self._pad_id
        places = is_word.cumsum(1)
        return is_word & (places > self.openings[batch.rows, None]) & (places <= places[:, -1:] - self._closing)
