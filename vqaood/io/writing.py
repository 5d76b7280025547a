"""Writing files so that a crash leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from vqaood.errors import UserError, first_line


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Name the file that could not be written. torch and h5py report a full disk as a RuntimeError."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        cause = os.strerror(number) if (number := getattr(error, "errno", None)) else first_line(error)
        raise UserError(f"Could not write {path}; is the disk full? ({cause})") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` once it is complete and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.writing")
    try:
        with writing_to(path):
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(path: Path, contents: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(contents)


def write_json(path: Path, value: object, indent: int = -1) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(value), indent=indent) + b"\n")
