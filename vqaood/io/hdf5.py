"""What our HDF5 files have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from vqaood.errors import UserError, first_line
from vqaood.io.formats import FileFormat
from vqaood.io.writing import replacing


@contextmanager
def reading(path: Path, file_format: FileFormat) -> Iterator[h5py.File]:
    try:
        # Our files are replaced whole, never changed, and network file systems often have no locks.
        with h5py.File(path, locking=False) as file:
            file_format.check(file.attrs, path)
            yield file
    except (OSError, KeyError) as error:
        raise UserError(f"{path} is damaged, or is not a vqaood {file_format.name}: {first_line(error)}") from error


def check_replaceable(path: Path, file_format: FileFormat) -> None:
    """Only an older file of the same kind may be written over."""
    if not path.exists():
        return
    if path.is_file() and h5py.is_hdf5(path):
        with h5py.File(path, locking=False) as file:
            if file_format.matches(file.attrs):
                return
    raise UserError(f"{path} exists and is not a vqaood {file_format.name}. Choose another --out.")


@contextmanager
def writing(path: Path, file_format: FileFormat) -> Iterator[h5py.File]:
    check_replaceable(path, file_format)
    with replacing(path) as scratch, h5py.File(scratch, "w", locking=False) as file:
        yield file
        file.attrs.update(file_format.stamp())
