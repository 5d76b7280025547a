"""The COCO images that LXMERT's pre-training left out."""

from pathlib import Path

from vqaood.datasets.store import FeatureStore
from vqaood.preparation.questions.benchmark_files import read_split
from vqaood.structures.questions import image_key

VAL_IMAGES, MINIVAL_IMAGES = 40_504, 5_000


def minival_images(store: FeatureStore, listed: Path | None) -> list[str]:
    """From LXMERT's minival.json if given; else the first rows of its val TSV; else unknown, and empty."""
    if listed is not None:
        return sorted({image_key(question.image) for question in read_split([listed], need_text=False)[0]})
    val = [name for name in store.image_ids if name.startswith("COCO_val2014_")]
    # Other layouts have no class names, or list their images by name.
    in_tsv_order = len(val) == VAL_IMAGES and "object_ids" in store.arrays and val[:100] != sorted(val[:100])
    return [image_key(name) for name in val[:MINIVAL_IMAGES]] if in_tsv_order else []
