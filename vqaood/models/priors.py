"""Statistics of the training answers, by question type."""

import numpy as np
import torch
from torch import Tensor

from vqaood.models.part import Part
from vqaood.structures import TrainingData
from vqaood.structures.answers import normalize
from vqaood.structures.labels import Cells, label_votes, pooled_cells, type_prior

_MOST_DENSE_CELLS = 1 << 25


def vote_counts(data: TrainingData) -> Cells:
    """The votes for each listed answer in each question type. Unlisted spellings are normalised."""
    questions, index = data.questions, {answer: number for number, answer in enumerate(data.answers)}
    answers = questions.label_answers.map(lambda answer: index.get(answer, index.get(normalize(answer), -1)))
    listed, types = answers >= 0, questions.question_types.codes[questions.label_rows]
    return pooled_cells(types[listed], answers[listed], label_votes(questions)[listed])


class TypeTable(Part):
    """A value for each question type and answer, most of them 0. Called with [B] types, it gives [B, answers]."""

    table: Tensor
    row_of_type: Tensor
    keys: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("table", "row_of_type", "keys"):
            self.register_buffer(name, torch.empty(0), persistent=False)
        self._answers = 0

    def forward(self, question_type: Tensor) -> Tensor:
        if self.table.dim() == 2:
            return self.table[self.row_of_type[question_type]]
        wanted = question_type[:, None] * self._answers + torch.arange(self._answers, device=self.keys.device)
        places = torch.searchsorted(self.keys, wanted).clamp_max(len(self.keys) - 1)
        return self.table[places] * (self.keys[places] == wanted)

    def fill(self, cells: Cells, data: TrainingData) -> None:
        """Types with no cell share one row of zeros. A table that would still be large keeps only its cells."""
        kept, self._answers, device = np.unique(cells.types), len(data.answers), self.table.device
        rows = np.zeros(len(data.questions.question_types.names), np.int64)
        rows[kept] = np.arange(len(kept)) + 1
        table = cells.values.astype(np.float32)
        if len(kept) * self._answers <= _MOST_DENSE_CELLS:
            table = np.zeros((len(kept) + 1, self._answers), np.float32)
            table[rows[cells.types], cells.answers] = cells.values
        arrays = table, rows, cells.types * self._answers + cells.answers
        self.table, self.row_of_type, self.keys = (torch.from_numpy(array).to(device) for array in arrays)


class AnswerFrequencies(TypeTable):
    """p(answer | question type) over the answers with `min_votes`; all 0 from `max_entropy` bits up."""

    def __init__(self, min_votes: int, max_entropy: float) -> None:
        super().__init__()
        self.min_votes, self.max_entropy = min_votes, max_entropy

    def fit(self, data: TrainingData) -> str:
        counts = vote_counts(data)
        types, answers, votes = (column[counts.values >= self.min_votes] for column in counts)
        shares = votes / np.bincount(types, votes)[types]
        peaked = np.bincount(types, -shares * np.log2(shares))[types] < self.max_entropy
        self.fill(Cells(types[peaked], answers[peaked], shares[peaked]), data)
        return (
            f"{len(np.unique(types[peaked])):,} of {len(self.row_of_type):,} question types have answer frequencies "
            f"(answers with at least {self.min_votes} votes, and an entropy under {self.max_entropy} bits)"
        )


class TypePrior(TypeTable):
    """b: the mean soft target of the training questions of each type."""

    def fit(self, data: TrainingData) -> None:
        self.fill(type_prior(data.questions, data.answers), data)
