"""The feature store: one HDF5 file with a row an image, shared by all splits."""

import hashlib
import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from vqaood.errors import UserError, examples
from vqaood.io import hdf5
from vqaood.io.formats import FileFormat
from vqaood.io.writing import write_bytes
from vqaood.structures.questions import Column, image_key

STORE_FORMAT = FileFormat("feature store", 1)
IMPORTED = {"kind": "imported"}  # The source of features that came ready made.
_QUICKLY_READ = 256 << 20
# The arrays that have an entry for each region. Only `features` is in every store.
REGION_ARRAYS = {"features": "<f2", "boxes": "<f4", "object_ids": "<i2", "attribute_ids": "<i2"}


def content_digest(data: Any) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "little")


class FeatureStore:
    """An open store. `arrays` are memory maps of shape [images, regions, ...], padded with zeros."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise UserError(f"There is no feature store at {path}. `prepare_data.py features` makes one.")
        self.path = path
        with hdf5.reading(path, STORE_FORMAT) as file:
            self.source: dict[str, Any] = json.loads(file.attrs["source"])
            self.inputs: str = file.attrs.get("inputs", "")  # A digest of the images that were extracted.
            self.checksum: str = file.attrs["checksum"]
            self.image_ids: list[str] = file["image_ids"].asstr()[:].tolist()
            self.region_counts: np.ndarray = file["region_counts"][:]
            self.image_sizes: np.ndarray = file["image_sizes"][:]  # Width and height; 0 if unknown.
            self.arrays = {name: self._map(file[name]) for name in REGION_ARRAYS if name in file}
            self._digests = file["digests"][:] if "digests" in file else None
            self.knows_pixels = self._digests is not None and self.source["kind"] == "extracted"
        _, self.regions, self.width = self.arrays["features"].shape

    def _map(self, dataset: Any) -> np.ndarray:
        offset = dataset.id.get_offset()
        if offset is None:
            raise UserError(f"{self.path} was repacked in chunks, so it cannot be mapped. Import it again.")
        return np.memmap(self.path, dataset.dtype, "r", offset, dataset.shape)

    @cached_property
    def index(self) -> dict[str, int]:
        return {image_key(name): row for row, name in enumerate(self.image_ids)}

    @cached_property
    def digests(self) -> np.ndarray:
        """64 bits an image, which a copy under another name shares: of its pixels if known, else of its features."""
        if self._digests is not None:
            return self._digests
        # An earlier store has none. Reading it whole is slow, so the result is kept beside it where that is allowed.
        kept = self.path.with_name(f".{self.path.name}.{self.checksum}.digests")
        if kept.is_file():
            return np.fromfile(kept, "<u8")
        images = zip(self.arrays["features"], self.region_counts, strict=True)
        digests = np.array([content_digest(features[:count].data) for features, count in images], "<u8")
        if self.arrays["features"].nbytes > _QUICKLY_READ:
            with suppress(UserError, OSError):
                write_bytes(kept, digests.tobytes())
        return digests

    def rows_of(self, images: Column) -> np.ndarray:
        """The store's row for each question's image."""
        rows = images.map(lambda name: self.index.get(image_key(name), -1))
        if (rows < 0).any():
            missing = images[rows < 0].names
            raise UserError(
                f"{(rows < 0).sum():,} questions have no features: {self.path} lacks {len(missing):,} of their "
                f"images ({examples(missing)}). Its ids look like {examples(self.image_ids, 2)}. "
                "Import all the feature files into one store."
            )
        return rows

    def describe(self) -> str:
        fewest = self.region_counts.min()
        regions = self.regions if fewest == self.regions else f"{fewest} to {self.regions}"
        names = "with" if "object_ids" in self.arrays else "without"
        return (
            f"{self.path}: {len(self.image_ids):,} images, {regions} regions of width {self.width}, "
            f"{names} class names, {self.path.stat().st_size / 1e6:,.1f} MB"
        )
