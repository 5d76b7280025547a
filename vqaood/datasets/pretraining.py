"""Which questions the public LXMERT weights have seen.

They were pre-trained on the answers of VQA v2 train and val, less the 5,000 "minival" images, and on
those of GQA train and val.
"""

from pathlib import Path

import numpy as np

from vqaood.datasets.prepare.question_files import read_split
from vqaood.datasets.prepared import Description
from vqaood.datasets.store import FeatureStore
from vqaood.questions import Questions, image_key

VAL_IMAGES, MINIVAL_IMAGES = 40_504, 5_000


def minival_images(store: FeatureStore, listed: Path | None) -> list[str]:
    """From LXMERT's minival.json if given; else the first rows of its val TSV; else unknown, and empty."""
    if listed is not None:
        return sorted({image_key(question.image) for question in read_split([listed], need_text=False)[0]})
    val = [name for name in store.image_ids if name.startswith("COCO_val2014_")]
    # Other layouts have no class names, or list their images by name.
    in_tsv_order = len(val) == VAL_IMAGES and "object_ids" in store.arrays and val[:100] != sorted(val[:100])
    return [image_key(name) for name in val[:MINIVAL_IMAGES]] if in_tsv_order else []


def seen_by_lxmert(description: Description, questions: Questions) -> np.ndarray | None:
    """A mask over the questions, or None for data that is not a known benchmark."""
    if description.benchmark in ("vqacp", "vqa2"):
        minival = set(description.minival_images)
        return questions.images.map(lambda name: image_key(name) not in minival, bool)
    if description.benchmark == "gqaood":
        # Testdev's images have ids like n54424, and those of train and val are digits.
        return questions.images.map(str.isdigit, bool)
    return None
