"""A file for each image, named after it: OpenVQA's .npz, and RUBi's and CSS's .pth."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from vqaood.errors import UserError, examples, first_line
from vqaood.preparation.features.common import Entry, regions
from vqaood.preparation.features.store_writer import BadImage, Regions

SUFFIXES = (".npz", ".pth")


def read_per_image(path: Path) -> Iterator[Entry]:
    """One such file, or a folder of them at any depth."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    if not (kinds := Counter(file.suffix or "other" for file in files if file.is_file())).keys() & SUFFIXES:
        found = ", ".join(f"{count:,} {suffix}" for suffix, count in kinds.most_common(3)) or "no"
        raise UserError(f"{path} has {found} files. With a file for each image, only .npz and .pth are read.")
    for file in files:
        if file.suffix in SUFFIXES and not file.name.startswith("."):
            image_id = file.stem.removesuffix(".jpg")
            yield Entry(
                str(file), image_id, partial(_openvqa if file.suffix == ".npz" else _torch_file, file, image_id)
            )


def _openvqa(path: Path, image_id: str) -> Regions:
    try:
        with np.load(path, allow_pickle=False) as file:
            if "image_w" in file:  # VQA's, whose features are transposed.
                return regions(image_id, file["x"].T, file["bbox"], (int(file["image_w"]), int(file["image_h"])))
            return regions(image_id, file["x"], file["bbox"], (int(file["width"]), int(file["height"])))
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise BadImage(f"it is damaged, or holds more than arrays of numbers ({first_line(error)})") from error


def _torch_file(path: Path, image_id: str) -> Regions:
    from vqaood.io.weights import read_tensors  # Imports torch.

    try:
        file = read_tensors(path)
    except UserError as error:
        raise BadImage("it is damaged, or holds more than tensors and plain values") from error
    if not isinstance(file, Mapping):
        raise BadImage(f"it holds a {type(file).__name__}, not RUBi's or CSS's dict")
    if "pooled_feat" in file:
        return regions(image_id, file["pooled_feat"], np.asarray(file["norm_rois"]))
    if "image_feature" in file:
        return regions(image_id, file["image_feature"])
    raise BadImage(f"it has {examples(file)}, and neither pooled_feat nor image_feature")
