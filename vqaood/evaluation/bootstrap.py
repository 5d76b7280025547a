"""How much a difference between two methods depends on which images the test happens to hold."""

import numpy as np

RESAMPLES = 2000
_AT_ONCE = 50


def paired_intervals(differences: np.ndarray, images: np.ndarray) -> np.ndarray:
    """95% intervals [methods, 2] for the means of `differences` [methods, questions].

    Whole images are drawn, since the questions on one image are not independent.
    """
    _, images = np.unique(images, return_inverse=True)
    sums = np.stack([np.bincount(images), *(np.bincount(images, row) for row in differences)], 1)
    rng, count, means = np.random.default_rng(0), len(sums), []
    for _ in range(RESAMPLES // _AT_ONCE):
        drawn = np.stack([np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_AT_ONCE)])
        totals = drawn.astype(float) @ sums
        means.append(totals[:, 1:] / totals[:, :1])
    return np.percentile(np.concatenate(means), [2.5, 97.5], axis=0).T
