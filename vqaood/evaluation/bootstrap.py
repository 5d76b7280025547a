"""How much a difference between two methods depends on which images the test happens to hold."""

import numpy as np

RESAMPLES = 2000
_AT_ONCE = 50


def paired_intervals(
    differences: np.ndarray, images: np.ndarray, weights: np.ndarray | None = None, parts: np.ndarray | None = None
) -> np.ndarray:
    """95% intervals [methods, 2] for the means of `differences` [methods, questions], summed over `parts`.

    Whole images are drawn, since the questions on one image are not independent.
    """
    _, images = np.unique(images, return_inverse=True)
    weights = np.ones(len(images)) if weights is None else weights
    shares = [weights] if parts is None else [weights * (parts == part) for part in np.unique(parts)]
    sums = np.array([[np.bincount(images, share * row) for row in (1, *differences)] for share in shares]).mT
    rng, count, means = np.random.default_rng(0), sums.shape[1], []
    for _ in range(RESAMPLES // _AT_ONCE):
        drawn = np.stack([np.bincount(rng.integers(count, size=count), minlength=count) for _ in range(_AT_ONCE)])
        totals = drawn.astype(float) @ sums
        with np.errstate(invalid="ignore"):  # A draw may miss a small part altogether.
            means.append((totals[..., 1:] / totals[..., :1]).sum(0))
    return np.nanpercentile(np.concatenate(means), [2.5, 97.5], axis=0).T
