"""Scores on parts of a test set: by a column's values, and over groups of rephrasings."""

from collections.abc import Callable
from math import comb
from typing import NamedTuple

import numpy as np

from vqaood.errors import UserError
from vqaood.structures.questions import Column, Questions

WORST = "worst"
_LARGEST_CONSENSUS = 4


class Figure(NamedTuple):
    name: str
    value: float
    size: int | None = None  # The number of questions, if it is the accuracy on a part.


class Breakdown(NamedTuple):
    """`of` takes some questions, and gives a function of their points in percent."""

    name: str
    of: Callable[[Questions], Callable[[np.ndarray], list[Figure]]]


def accuracies(parts: Column, points: np.ndarray) -> list[Figure]:
    sizes, sums = (np.bincount(parts.codes, weights, len(parts.names)).tolist() for weights in (None, points))
    found = zip(parts.names, sums, sizes, strict=True)
    return [Figure(name or "(empty)", total / size, size) for name, total, size in found if size]


def by_column(name: str) -> Breakdown:
    def of(questions: Questions) -> Callable[[np.ndarray], list[Figure]]:
        parts = questions.column(name)

        def figures(points: np.ndarray) -> list[Figure]:
            found = sorted(accuracies(parts, points))
            return [*found, Figure(WORST, min(each.value for each in found))]

        return figures

    return Breakdown(name, of)


def consistency_over(name: str, tested: Questions) -> Breakdown:
    if np.bincount(rephrasing_groups(tested, name)).max() < 2:
        raise UserError(f"No two of these questions share a value of {name!r}, so it groups no rephrasings.")

    def of(questions: Questions) -> Callable[[np.ndarray], list[Figure]]:
        groups = rephrasing_groups(questions, name)
        return lambda points: [Figure(*each) for each in consensus(groups, points).items()]

    return Breakdown(f"consistency over {name}", of)


def rephrasing_groups(questions: Questions, name: str) -> np.ndarray:
    """A row with no value stands under its own id, as an original does among its rephrasings."""
    pairs = zip(questions.column(name).values(), questions.ids.values(), strict=True)
    return Column.of(group or own for group, own in pairs).codes


def consensus(groups: np.ndarray, points: np.ndarray) -> dict[str, float]:
    """CS(k), the chance that k of a group's questions all earn something. Smaller groups than usual are left out."""
    sizes, right = np.bincount(groups), np.bincount(groups, points > 0).astype(int)
    if sizes.max() < 2:
        return {}
    largest = min(int(np.bincount(sizes[sizes > 1]).argmax()), _LARGEST_CONSENSUS)
    kinds, counts = np.unique(np.stack([sizes, right], 1)[sizes >= largest], axis=0, return_counts=True)
    return {
        f"CS({k})": 100 * float(np.average([comb(c, k) / comb(n, k) for n, c in kinds.tolist()], weights=counts))
        for k in range(1, largest + 1)
    }
