"""How far a test's answer priors are from training's, beyond what a random cut of that size would show."""

from typing import NamedTuple

import numpy as np

from vqaood.structures.questions import Column, Questions

_DRAWS, _DEVIATIONS = 40, 3


class PriorShift(NamedTuple):
    size: float  # 0 for a random cut, and 1 if the test has none of training's answers.
    is_real: bool

    def __str__(self) -> str:
        if not self.is_real:
            return "its answer priors differ from training's no more than a random cut's would"
        return f"its answer priors are shifted by {self.size:.2f}, where a random cut has 0 and the most is 1"


def prior_shift(training: Questions, test: Questions) -> PriorShift:
    """From the total variation between a type's answers on the two sides, averaged over the test questions."""
    sides, is_tested = (training, test), np.arange(len(training) + len(test)) >= len(training)
    types = Column.joined([side.question_types for side in sides]).codes.astype(np.int64)
    if any(side.question_types.names == [""] for side in sides):  # The other side's types could not be compared.
        types[:] = 0
    answers = Column.joined([side.main_answers() for side in sides]).codes
    pairs, cells = np.unique(types << 32 | answers, return_inverse=True)
    kinds, everywhere = pairs >> 32, np.bincount(cells)

    def variation(tested: np.ndarray) -> float:
        after = np.bincount(cells, tested)
        before = everywhere - after
        expected = before * (np.bincount(kinds, after) / np.bincount(kinds, before).clip(1))[kinds]
        return float((after - expected).clip(0).sum() / max(after.sum(), 1))

    # Chance cuts as the test was cut: by image, if its images are new.
    images = Column.joined([side.images for side in sides]).codes
    units = np.arange(len(images)) if np.isin(images[is_tested], images[~is_tested]).mean() > 0.5 else images
    rng = np.random.default_rng(0)
    chance = np.array([variation(rng.random(units.max() + 1)[units] < is_tested.mean()) for _ in range(_DRAWS)])
    excess = variation(is_tested) - chance.mean()
    return PriorShift(max(excess, 0) / max(1 - chance.mean(), 1e-9), bool(excess > _DEVIATIONS * chance.std() + 1e-9))
