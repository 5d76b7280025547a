"""A prepared folder: questions in named, disjoint splits, and the protocols that use them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import h5py
import msgspec
import numpy as np

from vqaood.errors import UserError
from vqaood.io import hdf5
from vqaood.io.formats import FileFormat
from vqaood.structures.questions import FIXED_COLUMNS, Column, Questions

PREPARED_FORMAT = FileFormat("prepared data set", 2)
FILE_NAME = "dataset.h5"


class Protocol(msgspec.Struct):
    """Which splits train, which select the checkpoint, and which are reported under each name."""

    train: list[str]
    reports: dict[str, list[str]]
    select: list[str] = []  # If empty, the last epoch is kept.
    select_by: str | None = "all"  # With None too. Those splits then only fit mixes, temperatures and thresholds.
    answers: list[str] = []  # From the `train` splits alone.

    def __post_init__(self) -> None:
        if len(set(self.splits)) < len(self.splits):
            raise UserError(f"A protocol may use each split for one purpose, and this one has {self.splits}.")

    @property
    def picks_epoch(self) -> bool:
        return bool(self.select and self.select_by)

    @property
    def selection(self) -> str:
        return f"best {self.select_by!r} on {' + '.join(self.select)}" if self.picks_epoch else "last epoch"

    @property
    def reported(self) -> list[str]:
        return [name for names in self.reports.values() for name in names]

    @property
    def splits(self) -> list[str]:
        return [*self.train, *self.select, *self.reported]


class Description(msgspec.Struct):
    benchmark: str
    metric: str
    protocols: dict[str, Protocol]  # The first is the default.
    checksums: dict[str, str]
    store_paths: list[str]  # Relative to the folder, then absolute: either may be moved.
    minival_images: list[str] = []  # The COCO images that LXMERT's pre-training left out, if known.
    image_folder: str | None = None  # Where own data's images were, for figures.
    store_checksum: str | None = None  # Of own data's store, where an image's name may come to mean another image.


@dataclass(frozen=True)
class PreparedData:
    description: Description
    questions: Questions

    def save(self, folder: Path) -> None:
        with hdf5.writing(folder / FILE_NAME, PREPARED_FORMAT) as file:
            _write_json(file, "description", self.description)
            file.attrs["checksum"] = hashlib.sha256(file["description"][:]).hexdigest()[:16]
            _write_json(file, "metadata_names", list(self.questions.metadata))
            columns = {f"metadata/{number}": each for number, each in enumerate(self.questions.metadata.values())}
            for name, column in ({name: getattr(self.questions, name) for name in FIXED_COLUMNS} | columns).items():
                if isinstance(column, Column):
                    _write_json(file, f"{name}/names", column.names)
                    file[f"{name}/codes"] = column.codes
                else:
                    file[name] = column

    @classmethod
    def load(cls, folder: Path) -> Self:
        """`folder` may also be the file itself, such as an earlier one that was kept."""
        path = folder if folder.is_file() else folder / FILE_NAME
        if not path.is_file():
            raise UserError(
                f"{folder} is not a prepared data set: it has no {FILE_NAME}. "
                "Run `prepare_data.py`, and give its --out folder as --data-root."
            )
        try:
            with hdf5.reading(path, PREPARED_FORMAT) as file:
                description = _read_json(file["description"], Description)
                further = _read_json(file["metadata_names"], list[str]) if "metadata_names" in file else []
                questions = Questions(
                    **{name: _read_column(file[name]) for name in FIXED_COLUMNS},
                    metadata={name: _read_column(file[f"metadata/{number}"]) for number, name in enumerate(further)},
                )
                is_first = file.attrs["format_version"] == 1
            found = questions.checksums(with_types=False) if is_first else checksums(questions, description.protocols)
            whole = found == description.checksums
        except (msgspec.DecodeError, ValueError, IndexError):
            whole = False
        if not whole:
            raise UserError(f"{path} no longer matches its checksums. Prepare it again.")
        return cls(description, questions)


def checksums(questions: Questions, protocols: dict[str, Protocol]) -> dict[str, str]:
    """That of a split which only ever trains also covers the answer lists."""
    trains = set.intersection(*(set(protocol.train) for protocol in protocols.values()))
    answers = msgspec.json.encode([protocol.answers for protocol in protocols.values()])
    return {
        name: hashlib.sha256(own.encode() + answers).hexdigest()[:16] if name in trains else own
        for name, own in questions.checksums().items()
    }


def store_paths(store: Path, folder: Path) -> list[str]:
    return [os.path.relpath(store.resolve(), folder.resolve()), str(store.resolve())]


def _write_json(file: h5py.File, name: str, value: object) -> None:
    file[name] = np.frombuffer(msgspec.json.encode(value), np.uint8)


def _read_json(dataset: h5py.Dataset, shape: Any) -> Any:
    return msgspec.json.decode(dataset[:].data, type=shape)


def _read_column(node: Any) -> Any:
    return Column(_read_json(node["names"], list[str]), node["codes"][:]) if isinstance(node, h5py.Group) else node[:]
