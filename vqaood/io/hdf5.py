"""What our HDF5 files have in common."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from vqaood.errors import UserError, first_line
from vqaood.io.formats import FileFormat
from vqaood.io.keeping import keep
from vqaood.io.reading import checksum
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


class _ForgivingFile(io.FileIO):
    """HDF5 crashes the process if it closes a file after a failed write. So it is told of none."""

    fault: OSError | None = None

    def write(self, data: Any) -> int:
        unwritten = memoryview(data).cast("B")
        try:
            while unwritten and self.fault is None:
                unwritten = unwritten[super().write(unwritten) :]
        except OSError as error:
            self.fault = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.fault = error
            return 0


@contextmanager
def writing(path: Path, file_format: FileFormat) -> Iterator[h5py.File]:
    """Runs may point to a file that this one replaces. It is kept, unless both have the same `checksum`."""
    check_replaceable(path, file_format)
    with replacing(path) as scratch:
        with _ForgivingFile(scratch, "w+") as stream:
            try:
                with h5py.File(stream, "w") as file:
                    yield file
                    file.attrs.update(file_format.stamp())
                    new = file.attrs["checksum"]
            finally:
                if stream.fault is not None:
                    raise stream.fault
        if path.exists():
            with h5py.File(path, locking=False) as earlier:
                old = earlier.attrs.get("checksum") or checksum(path)
            if old != new:
                keep(path, old)
