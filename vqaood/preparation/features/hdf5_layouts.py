"""The three HDF5 layouts. Each has an index file, which is looked for beside it unless given."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import msgspec

from vqaood.errors import UserError, examples, first_line
from vqaood.io.reading import read_plain
from vqaood.preparation.features.common import Entry, regions
from vqaood.preparation.features.store_writer import BadImage, Regions


def read_hdf5(path: Path, indexes: Sequence[Path]) -> Iterator[Entry]:
    try:
        with h5py.File(path, locking=False) as file:
            if "image_features" in file:
                yield from _array_layout(file, path, indexes)
            elif "features" in file and "bboxes" in file:
                yield from _gqa_layout(file, path, indexes)
            elif len(file) and isinstance(first := file[next(iter(file))], h5py.Group) and "features" in first:
                yield from _xggm_layout(file, path, indexes)
            else:
                raise UserError(f"{path} is in no known layout of features: it holds {examples(list(file))}.")
    except OSError as error:
        raise UserError(f"{path} is damaged, as when a download is cut: {first_line(error)}") from error


def _index(path: Path, given: Sequence[Path], names: Sequence[str]) -> Path:
    """The file with one of the usual names, among those given or beside `path`; or else the only one given."""
    usual = [index for index in given if index.name in names] + [path.with_name(name) for name in names]
    found = next((index for index in usual if index.is_file()), given[0] if len(given) == 1 else None)
    if found is None:
        raise UserError(f"{path} needs its index, {' or '.join(names[:2])}. Put that beside it, or give it too.")
    return found


def _array_layout(file: h5py.File, path: Path, indexes: Sequence[Path]) -> Iterator[Entry]:
    """Most UpDn code's. BAN's adaptive form is flat, with each image's span in `pos_boxes`."""

    def read(image_id: str, row: int) -> Regions:
        rows = slice(*file["pos_boxes"][row]) if "pos_boxes" in file else row
        boxes = file["spatial_features"][rows][..., :4] if "spatial_features" in file else None
        return regions(image_id, file["image_features"][rows], boxes)

    names = [f"{path.stem}_{kind}.{suffix}" for kind in ("imgid2idx", "imgid2img") for suffix in ("pkl", "json")]
    index_path = _index(path, indexes, names)
    index = read_plain(index_path, dict[Any, int])
    count = len(file["pos_boxes" if "pos_boxes" in file else "image_features"])
    if sorted(index.values()) != list(range(count)):
        raise UserError(f"{index_path} does not index {path}: it has {len(index):,} ids for rows 0 to {count - 1:,}.")
    for name, row in sorted(index.items(), key=lambda item: item[1]):
        yield Entry(f"{path}, row {row}", str(name), partial(read, str(name), row))


class _GQAImage(msgspec.Struct):
    file: int
    idx: int
    objectsNum: int
    width: int
    height: int


def _gqa_layout(file: h5py.File, path: Path, indexes: Sequence[Path]) -> Iterator[Entry]:
    def read(image_id: str, image: _GQAImage) -> Regions:
        if not 0 <= image.idx < len(file["features"]):
            raise BadImage(f"the file has only {len(file['features']):,} rows")
        features, boxes = (file[name][image.idx, : image.objectsNum] for name in ("features", "bboxes"))
        return regions(image_id, features, boxes, (image.width, image.height))

    number = re.search(r"\d+$", path.stem)
    if number is None:
        raise UserError(f"{path} has lost its number. GQA's index knows its files as gqa_objects_<number>.h5.")
    index = read_plain(_index(path, indexes, ["gqa_objects_info.json"]), dict[str, _GQAImage])
    for name, image in sorted(index.items(), key=lambda item: item[1].idx):
        if image.file == int(number[0]):
            yield Entry(f"{path}, row {image.idx}", name, partial(read, name, image))


class _XGGMImage(msgspec.Struct):
    img_id: int | str
    img_w: int
    img_h: int


def _xggm_layout(file: h5py.File, path: Path, indexes: Sequence[Path]) -> Iterator[Entry]:
    def read(image_id: str) -> Regions:
        if image_id not in sizes:
            raise BadImage(f"{index_path} does not give its size")
        group = file[image_id]
        classes = {"object_ids": group["objects_id"][:], "attribute_ids": group["attrs_id"][:]}
        return regions(image_id, group["features"][:], group["boxes"][:], sizes[image_id], **classes)

    index_path = _index(path, indexes, [f"{path.stem}_info.json"])
    sizes = {str(image.img_id): (image.img_w, image.img_h) for image in read_plain(index_path, list[_XGGMImage])}
    for name in file:
        yield Entry(str(path), name, partial(read, name))
