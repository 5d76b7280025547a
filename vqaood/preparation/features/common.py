"""What every reader yields, and the checks that all layouts share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vqaood.io.public_files import DETECTOR_CLASSES
from vqaood.preparation.features.store_writer import BadImage, Regions


class Entry(NamedTuple):
    """An image in a file. Reading is put off, so that a damaged one can be named and skipped."""

    place: str
    image_id: str
    read: Callable[[], Regions]


def regions(
    image_id: str, features: Any, boxes: Any = None, size: tuple[int, int] | None = None, **classes: Any
) -> Regions:
    """`boxes` are corners in pixels of `size` (width, height) or, with no size, in fractions."""
    arrays = {"features": np.asarray(features)}
    if arrays["features"].ndim != 2 or arrays["features"].dtype.kind != "f" or not arrays["features"].size:
        raise BadImage(f"its features are {arrays['features'].dtype} of shape {arrays['features'].shape}")
    count = len(arrays["features"])
    if boxes is not None:
        if np.shape(boxes) != (count, 4):
            raise BadImage(f"it has {count} regions, and boxes of shape {np.shape(boxes)}")
        if size is not None and min(size) <= 0:
            raise BadImage(f"its size is {size[0]} × {size[1]}")
        fractions = arrays["boxes"] = np.asarray(boxes, np.float32) / np.array((size or (1, 1)) * 2, np.float32)
        if not -0.1 <= fractions.min() <= fractions.max() <= 1.1:
            raise BadImage(
                "its boxes do not lie in " + (f"an image {size[0]} wide and {size[1]} high" if size else "0 to 1")
            )
    for name, values in classes.items():
        ids = arrays[name] = np.ravel(values)
        if len(ids) != count:
            raise BadImage(f"it has {count} regions, and {len(ids)} {name}")
        if ids.min() < 0 or ids.max() >= DETECTOR_CLASSES[name]:
            raise BadImage(f"its {name} span {ids.min()} to {ids.max()}, outside 0 to {DETECTOR_CLASSES[name] - 1}")
    return Regions(image_id, size or (0, 0), arrays)
