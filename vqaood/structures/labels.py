"""Questions' labels as numbers over an answer list: what training and its statistics start from."""

from typing import NamedTuple

import numpy as np

from vqaood.structures.answers import credit
from vqaood.structures.questions import Questions

_PANEL, _CREDIT_A_VOTE = 10, 0.3


class SparseLabels(NamedTuple):
    """Each question's listed answers, [questions, most answers], padded with a score and votes of 0."""

    answers: np.ndarray
    scores: np.ndarray
    votes: np.ndarray


def label_votes(questions: Questions) -> np.ndarray:
    """The votes behind each label. A soft score of 1 hides its count, and gets what the others leave of ten."""
    rows, weights = questions.label_rows, questions.label_weights
    full = weights >= 1
    known = np.where(full, 0, np.rint(weights / _CREDIT_A_VOTE))
    left = (_PANEL - np.bincount(rows, known))[rows] / np.maximum(np.bincount(rows, full), 1)[rows]
    return np.where(questions.annotators[rows] > 0, weights, np.where(full, left, known))


def sparse_labels(questions: Questions, answers: list[str]) -> SparseLabels:
    """As in the published code, annotators' strings are matched to the list without normalising them."""
    index = {answer: number for number, answer in enumerate(answers)}
    columns = questions.label_answers.map(lambda answer: index.get(answer, -1))
    listed = columns >= 0
    rows = questions.label_rows[listed]
    slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
    shape = (len(questions), slots.max(initial=0) + 1)
    labels = SparseLabels(np.zeros(shape, np.int64), np.zeros(shape, np.float32), np.zeros(shape, np.float32))
    labels.answers[rows, slots] = columns[listed]
    labels.scores[rows, slots] = credit(questions.label_weights[listed], questions.annotators[rows])
    labels.votes[rows, slots] = label_votes(questions)[listed]
    return labels


class Cells(NamedTuple):
    """The entries of a [question types, answers] table that are not 0, in order."""

    types: np.ndarray
    answers: np.ndarray
    values: np.ndarray


def pooled_cells(types: np.ndarray, answers: np.ndarray, values: np.ndarray) -> Cells:
    pairs, pooled = np.unique(types.astype(np.int64) << 32 | answers, return_inverse=True)
    return Cells(pairs >> 32, pairs & 0xFFFFFFFF, np.bincount(pooled, values, len(pairs)))


def type_prior(questions: Questions, answers: list[str]) -> Cells:
    """Each answer's mean soft score in each type. A type's values do not sum to 1."""
    labels, types = sparse_labels(questions, answers), questions.question_types.codes
    rows, slots = labels.scores.nonzero()
    sums = pooled_cells(types[rows], labels.answers[rows, slots], labels.scores[rows, slots])
    return sums._replace(values=(sums.values / np.bincount(types)[sums.types]).astype(np.float32))
