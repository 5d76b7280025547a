"""Scores that are functions of the mean points of some classes of questions, so that one bootstrap serves all."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Statistic:
    """Classes make up groups. A group scores the mean of its classes' accuracies, and weighs as its questions do."""

    rows: np.ndarray  # The questions that count.
    classes: np.ndarray  # Each one's class. A group's classes are consecutive.
    starts: np.ndarray  # Each group's first class.
    least_classes: int = 1
    in_pairs: bool = False  # In place of the mean accuracy, the mean product of two classes' accuracies.

    @classmethod
    def mean_of(cls, rows: np.ndarray) -> Self:
        return cls(rows, np.zeros(len(rows), np.int64), np.zeros(1, np.int64))

    @classmethod
    def over(cls, counted: np.ndarray, groups: np.ndarray, kinds: np.ndarray, in_pairs: bool = False) -> Self:
        """A class is a kind within a group. Groups with one class are left out."""
        rows, pairs = np.flatnonzero(counted), groups.astype(np.int64) << 32 | kinds
        varied = np.bincount(np.unique(pairs[rows]) >> 32, minlength=groups.max(initial=0) + 1) > 1
        rows = rows[varied[groups[rows]]]
        cells, classes = np.unique(pairs[rows], return_inverse=True)
        return cls(rows, classes, np.unique(cells >> 32, return_index=True)[1], 2, in_pairs)

    def __call__(self, points: np.ndarray) -> float:
        """`points` are in percent, as is the result."""
        return float(self.of_totals(np.bincount(self.classes, points[self.rows]), np.bincount(self.classes)))

    def of_totals(self, sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """From each class's points and questions, both [classes, ...]. A class with no questions drops out."""
        accuracy = sums / np.maximum(counts, 1)
        size, classes, total = (np.add.reduceat(each, self.starts) for each in (counts, np.sign(counts), accuracy))
        if self.in_pairs:
            products = np.square(total) - np.add.reduceat(np.square(accuracy), self.starts)
            total = products.clip(0) / np.maximum(classes - 1, 1) / 100
        weights = size * (classes >= self.least_classes)
        with np.errstate(invalid="ignore"):  # A draw may miss all of a small score's questions.
            return (weights * total / np.maximum(classes, 1)).sum(0) / weights.sum(0)
