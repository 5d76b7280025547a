"""How much a score depends on which images the test happens to hold."""

import numpy as np
from scipy import sparse

from vqaood.evaluation.statistic import Statistic

RESAMPLES = 2000
_AT_ONCE = 100


class Bootstrap:
    """Whole images are drawn, since the questions on one image are not independent.

    Every score sees the same draws, so the differences of their results are paired.
    """

    def __init__(self, images: int) -> None:
        rng = np.random.default_rng(0)
        self._counts = np.empty((RESAMPLES // _AT_ONCE, images, _AT_ONCE), np.uint8)
        for part in self._counts:
            part.T[:] = [np.bincount(rng.integers(images, size=images), minlength=images) for _ in range(_AT_ONCE)]

    def __call__(self, statistic: Statistic, points: np.ndarray, images: np.ndarray) -> np.ndarray:
        """The score [runs, draws] of `points` [runs, questions]. `images` numbers each question's image."""
        places, shape = (statistic.classes, images[statistic.rows]), (statistic.classes.max() + 1, len(self._counts[0]))
        weights = np.vstack([np.ones(len(statistic.rows)), points[:, statistic.rows]])
        questions, *runs = (sparse.csr_array((row, places), shape) for row in weights)
        scores = []
        for part in self._counts:
            counts = questions @ (drawn := part.astype(float))
            scores.append([statistic.of_totals(run @ drawn, counts) for run in runs])
        return np.concatenate(scores, 1)


def interval(draws: np.ndarray) -> tuple[float, float]:
    """The middle 95%."""
    low, high = np.nanpercentile(draws, [2.5, 97.5])
    return float(low), float(high)
