"""Enough about a store's values to tell whether another store's came from the same extractor."""

from typing import Any

import numpy as np

from vqaood.datasets.store import FeatureStore
from vqaood.structures.questions import image_key

_IMAGES, _SKETCH = 128, 32
_SAME_IMAGE, _SCALE_FACTOR = 0.05, 3
_LEAST_WIDTH, _LEAST_IMAGES, _LEAST_CORRELATION = 16, 8, 0.25


def profile_of(store: FeatureStore) -> dict[str, Any]:
    """From a sample of its images, as plain data."""
    rows = np.unique(np.linspace(0, len(store.image_ids) - 1, _IMAGES).astype(int))
    means = _means(store, rows)
    return {
        "images": {
            image_key(store.image_ids[row]): mean[:_SKETCH].tolist() for row, mean in zip(rows, means, strict=True)
        },
        "knows_pixels": store.knows_pixels,
        "mean": means.mean(0).tolist(),
        "scale": float(np.sqrt(np.square(means).mean())),
        # How much of `mean` is more than the sample's noise. Features that centre on 0 have no pattern to compare.
        "pattern": float(means.mean(0).var() * len(rows) / (means.var(0).mean() + 1e-12)),
    }


def why_unlike(profile: dict[str, Any], store: FeatureStore) -> str | None:
    """The same image must have the same features. With none in common, the values must at least look alike."""
    if shared := [name for name in profile["images"] if name in store.index]:
        then = np.array([profile["images"][name] for name in shared])
        now = _means(store, np.array([store.index[name] for name in shared]))[:, :_SKETCH]
        changed = np.linalg.norm(now - then, axis=1) > _SAME_IMAGE * np.linalg.norm(then, axis=1)
        return (
            f"the same images, such as {shared[changed.argmax()]!r}, have other values"
            if changed.mean() > 0.5
            else None
        )
    own = profile_of(store)
    if not 1 / _SCALE_FACTOR <= (ratio := own["scale"] / profile["scale"]) <= _SCALE_FACTOR:
        return f"its values are {ratio:.2g} times as large"
    is_telling = store.width >= _LEAST_WIDTH and all(len(each["images"]) >= _LEAST_IMAGES for each in (own, profile))
    if (
        is_telling
        and profile["pattern"] > 20
        and not np.corrcoef(own["mean"], profile["mean"])[0, 1] >= _LEAST_CORRELATION
    ):
        return "its dimensions' means are unrelated to those of training"
    return None


def _means(store: FeatureStore, rows: np.ndarray) -> np.ndarray:
    return np.stack([store.arrays["features"][row].sum(0, np.float32) / store.region_counts[row] for row in rows])
