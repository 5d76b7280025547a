"""Statistics of the training answers, by question type."""

import numpy as np
import torch
from torch import Tensor, nn

from vqaood.models.part import Part
from vqaood.structures import TrainingData
from vqaood.structures.answers import normalize
from vqaood.structures.labels import Cells, label_votes, pooled_cells, type_prior
from vqaood.structures.questions import Column
from vqaood.structures.rule_names import PRIOR_ANSWERS, PRIOR_SHARES

_MOST_DENSE_CELLS, _LEAST_COMMON = 1 << 25, 10


def _places_in(listed: list[str], answers: Column) -> np.ndarray:
    """An unlisted spelling is normalised, and is -1 if it is still not there."""
    index = {answer: number for number, answer in enumerate(listed)}
    return answers.map(lambda answer: index.get(answer, index.get(normalize(answer), -1)))


def vote_counts(data: TrainingData) -> Cells:
    """The votes for each listed answer in each question type."""
    questions = data.questions
    answers = _places_in(data.answers, questions.label_answers)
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


class CommonAnswers(nn.Module):
    """For prior correction: each type's answers with at least ten training questions, and their shares of those."""

    answers: Tensor
    shares: Tensor

    def __init__(self, data: TrainingData) -> None:
        super().__init__()
        questions = data.questions
        main = _places_in(data.answers, questions.main_answers())
        counts = pooled_cells(questions.question_types.codes[main >= 0], main[main >= 0], np.ones((main >= 0).sum()))
        types, answers, sizes = (column[counts.values >= _LEAST_COMMON] for column in counts)
        kept, rows = np.unique(types, return_inverse=True)
        self._rows = {questions.question_types.names[kind]: row for row, kind in enumerate(kept.tolist(), 1)}
        self._is_untyped = questions.question_types.names == [""]
        places = rows + 1, np.arange(len(rows)) - np.searchsorted(rows, rows)
        shares = (sizes / np.bincount(rows, sizes)[rows]).astype(np.float32)
        for name, values in {"answers": answers, "shares": shares}.items():
            table = np.zeros((len(kept) + 1, places[1].max(initial=0) + 1), values.dtype)
            table[places] = values
            self.register_buffer(name, torch.from_numpy(table), persistent=False)

    def rows_of(self, types: Column) -> np.ndarray:
        """A type with no common answer has row 0, which is empty. Training with no types has one prior for all."""
        return types.map(lambda name: self._rows.get("" if self._is_untyped else name, 0))

    def forward(self, rows: Tensor) -> dict[str, Tensor]:
        return {PRIOR_ANSWERS: self.answers[rows], PRIOR_SHARES: self.shares[rows]}
