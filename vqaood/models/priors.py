"""Statistics of the training answers, by question type."""

import numpy as np
import torch
from torch import Tensor

from vqaood.models.part import Part
from vqaood.structures import TrainingData
from vqaood.structures.answers import normalize
from vqaood.structures.labels import label_votes, type_prior


def vote_counts(data: TrainingData) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Question type, listed answer and votes, for the pairs that occur. Unlisted spellings are normalised."""
    questions, index = data.questions, {answer: number for number, answer in enumerate(data.answers)}
    answers = questions.label_answers.map(lambda answer: index.get(answer, index.get(normalize(answer), -1)))
    listed = answers >= 0
    types = questions.question_types.codes[questions.label_rows].astype(np.int64)
    pairs, pooled = np.unique((types * len(index) + answers)[listed], return_inverse=True)
    return pairs // len(index), pairs % len(index), np.bincount(pooled, label_votes(questions)[listed])


class AnswerFrequencies(Part):
    """p(answer | question type) over the answers with `min_votes`; all 0 from `max_entropy` bits up.

    GQA has many thousands of types, most with no such answer. Those share one row of zeros.
    """

    table: Tensor
    row_of_type: Tensor

    def __init__(self, min_votes: int, max_entropy: float) -> None:
        super().__init__()
        self.min_votes, self.max_entropy = min_votes, max_entropy
        self.register_buffer("table", torch.empty(0), persistent=False)
        self.register_buffer("row_of_type", torch.empty(0), persistent=False)

    def forward(self, question_type: Tensor) -> Tensor:
        return self.table[self.row_of_type[question_type]]

    def fit(self, data: TrainingData) -> str:
        counts = vote_counts(data)
        types, answers, votes = (column[counts[2] >= self.min_votes] for column in counts)
        shares = votes / np.bincount(types, votes)[types]
        peaked = np.bincount(types, -shares * np.log2(shares))[types] < self.max_entropy
        kept = np.unique(types[peaked])
        rows = np.zeros(len(data.questions.question_types.names), np.int64)
        rows[kept] = np.arange(len(kept)) + 1
        table = np.zeros((len(kept) + 1, len(data.answers)), np.float32)
        table[rows[types[peaked]], answers[peaked]] = shares[peaked]
        self.table, self.row_of_type = (torch.from_numpy(array).to(self.table.device) for array in (table, rows))
        return (
            f"{len(kept):,} of {len(rows):,} question types have answer frequencies (answers with at least "
            f"{self.min_votes} votes, and an entropy under {self.max_entropy} bits)"
        )


class TypePrior(Part):
    """b: the mean soft target of the training questions of each type."""

    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("table", torch.empty(0), persistent=False)

    def forward(self, question_type: Tensor) -> Tensor:
        return self.table[question_type]

    def fit(self, data: TrainingData) -> None:
        self.table = torch.from_numpy(type_prior(data.questions, data.answers)).to(self.table.device)
