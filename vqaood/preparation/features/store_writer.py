"""Writing a feature store from a stream of images, in constant memory."""

import glob
import hashlib
import json
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import msgspec
import numpy as np

from vqaood.datasets.store import REGION_ARRAYS, STORE_FORMAT, content_digest
from vqaood.errors import UserError
from vqaood.io import hdf5
from vqaood.io.writing import writing_to
from vqaood.structures.questions import image_key

_FLOAT16_MAX = float(np.finfo(np.float16).max)
_HEADER = struct.Struct("<Q32s16s")  # A spooled image's length, its SHA-256, and the stamp of its source file.
MAX_REGIONS = 1024
_BLOCK_BYTES = 16 << 20


class BadImage(UserError):
    """One image's data is unusable. The caller says where it came from."""


class Regions(NamedTuple):
    image_id: str
    size: tuple[int, int]  # Width and height in pixels.
    arrays: dict[str, np.ndarray]  # Some of REGION_ARRAYS, each [regions, ...].
    pixels: bytes = b""  # A digest of them, if the image itself was read.


class _Spooled(msgspec.Struct, array_like=True, omit_defaults=True):
    image_id: str
    size: tuple[int, int]
    arrays: dict[str, tuple[tuple[int, ...], memoryview]]
    pixels: bytes = b""


class _Entry(NamedTuple):
    offset: int
    length: int
    regions: int
    digest: bytes
    stamp: bytes


class StoreWriter:
    """Collects images in a spool file, then lays them out contiguously so that they can be mapped.

    A contiguous dataset needs its final shape, which a stream only tells at its end. Images already in
    the spool are kept, which lets a long extraction resume.
    """

    def __init__(self, spool: IO[bytes], path: Path) -> None:
        self._spool, self._path = spool, path
        self._entries: dict[str, _Entry] = {}
        self._shapes: dict[str, tuple[int, ...]] = {}
        self.repeats = 0
        self._recover()

    def __len__(self) -> int:
        return len(self._entries)

    def __contains__(self, image_id: str) -> bool:
        return image_key(image_id) in self._entries

    def keep_only(self, stamps: Mapping[str, str]) -> None:
        """Forget the recovered images that are no longer wanted, or whose files have changed."""
        wanted = {image_key(name): stamp.encode() for name, stamp in stamps.items()}
        self._entries = {key: entry for key, entry in self._entries.items() if wanted.get(key) == entry.stamp}

    def add(self, regions: Regions, stamp: str = "") -> None:
        features = regions.arrays["features"]
        if len(features) > MAX_REGIONS:
            raise BadImage(f"it has {len(features):,} regions, and the limit is {MAX_REGIONS:,}")
        least, most = features.min(), features.max()
        if least == most == 0:
            raise BadImage("its features are all 0, as an interrupted conversion leaves them")
        if not -_FLOAT16_MAX <= least <= most <= _FLOAT16_MAX:
            fault = "NaN" if np.isnan(features).any() else f"{np.abs(features).max():g}, past float16's range"
            raise BadImage(f"its features hold {fault}")
        arrays = {
            name: (array.shape, np.ascontiguousarray(array, REGION_ARRAYS[name]).data.cast("B"))
            for name, array in regions.arrays.items()
        }
        image = _Spooled(regions.image_id, regions.size, arrays, regions.pixels)
        payload = msgspec.msgpack.encode(image)
        digest = hashlib.sha256(payload).digest()
        if regions.image_id in self:
            if self._entries[image_key(regions.image_id)].digest != digest:
                raise BadImage("this id came earlier with other contents")
            self.repeats += 1
            return
        entry = _Entry(self._spool.tell() + _HEADER.size, len(payload), len(features), digest, stamp.encode())
        self._enter(image, entry)
        unwritten = _HEADER.pack(entry.length, digest, entry.stamp) + payload
        with writing_to(self._path):
            while unwritten:
                unwritten = unwritten[self._spool.write(unwritten) :]

    def _enter(self, image: _Spooled, entry: _Entry) -> None:
        shapes = {name: shape[1:] for name, (shape, _) in image.arrays.items()}
        first = self._shapes = self._shapes or shapes
        if shapes != first:
            raise BadImage(f"it has {', '.join(shapes)}, and earlier images have {', '.join(first)}")
        self._entries[image_key(image.image_id)] = entry

    def _recover(self) -> None:
        """Index the spool's whole records, and cut off what a crash left after them."""
        size, end = self._spool.seek(0, 2), self._spool.seek(0)
        while end + _HEADER.size <= size:
            length, digest, stamp = _HEADER.unpack(self._spool.read(_HEADER.size))
            payload = self._spool.read(min(length, size - end))
            if hashlib.sha256(payload).digest() != digest:
                break
            image = msgspec.msgpack.decode(payload, type=_Spooled)
            self._enter(image, _Entry(end + _HEADER.size, length, image.arrays["features"][0][0], digest, stamp))
            end = self._spool.tell()
        self._spool.truncate(self._spool.seek(end))

    def finish(self, source: dict[str, Any], inputs: str) -> None:
        """Write the store. `source` says what made the features."""
        entries = list(self._entries.values())
        regions = max(entry.regions for entry in entries)
        step = max(1, _BLOCK_BYTES // max(entry.length for entry in entries))
        with hdf5.writing(self._path, STORE_FORMAT) as file:
            file.attrs["source"], file.attrs["inputs"] = json.dumps(source), inputs
            digests = b"".join(sorted(entry.digest for entry in entries))
            file.attrs["checksum"] = hashlib.sha256(digests).hexdigest()[:16]
            file["region_counts"] = np.array([entry.regions for entry in entries], np.int32)
            file.create_dataset("image_ids", len(entries), h5py.string_dtype())
            file.create_dataset("image_sizes", (len(entries), 2), np.int32)
            file.create_dataset("digests", len(entries), "<u8")
            for name, shape in self._shapes.items():
                file.create_dataset(name, (len(entries), regions, *shape), REGION_ARRAYS[name])
            for start in range(0, len(entries), step):
                self._copy(entries[start : start + step], file, start)

    def _copy(self, entries: list[_Entry], file: h5py.File, start: int) -> None:
        images = []
        for entry in entries:
            self._spool.seek(entry.offset)
            images.append(msgspec.msgpack.decode(self._spool.read(entry.length), type=_Spooled))
        rows = slice(start, start + len(images))
        file["image_ids"][rows] = [image.image_id for image in images]
        file["image_sizes"][rows] = [image.size for image in images]
        digests = [content_digest(image.pixels or image.arrays["features"][1]) for image in images]
        file["digests"][rows] = np.array(digests, "<u8")
        for name in self._shapes:
            block = np.zeros((len(images), *file[name].shape[1:]), REGION_ARRAYS[name])
            for row, image in zip(block, images, strict=True):
                shape, data = image.arrays[name]
                row[: shape[0]] = np.frombuffer(data, block.dtype).reshape(shape)
            file[name][rows] = block


@contextmanager
def store_writer(
    path: Path, source: dict[str, Any], recipe: str | None = None, inputs: str = ""
) -> Iterator[StoreWriter]:
    """A writer whose images become the store at `path` on a clean exit.

    Given a digest of the `recipe`, the spool outlives an interruption, for a rerun with the same recipe.
    The store records `inputs`, a digest of all that it was made from.
    """
    hdf5.check_replaceable(path, STORE_FORMAT)
    path.parent.mkdir(parents=True, exist_ok=True)
    kept = path.with_name(f"{path.name}.{recipe}.partial")
    mode = "r+b" if kept.exists() else "w+b"
    # Unbuffered, so that closing it after a failed write does not fail again.
    with tempfile.TemporaryFile(buffering=0, dir=path.parent) if recipe is None else kept.open(mode, 0) as spool:
        writer = StoreWriter(spool, path)
        yield writer
        writer.finish(source, inputs)
    for stale in path.parent.glob(f"{glob.escape(path.name)}.{'[0-9a-f]' * 16}.partial"):
        stale.unlink()
