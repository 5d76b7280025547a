"""Reading users' files, with errors that name the file."""

import hashlib
import io
import json
import pickle
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from xopen import xopen

from vqaood.errors import UserError, examples, first_line

MAX_BYTES = 4 << 30
_ALWAYS_UNPACKED, _MOST_EXPANSION = 256 << 20, 100
_DECOMPRESSORS = re.compile("zlib|zip|lzma|zstd")


@contextmanager
def open_input(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain or compressed file, and name it if it turns out to be damaged."""
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    try:
        with _only_member(path) if path.suffix == ".zip" else xopen(path, "rb", threads=0) as stream:
            yield stream
    except Exception as error:
        # Each decompressor that xopen may choose has an error of its own.
        if not isinstance(error, OSError | EOFError) and not _DECOMPRESSORS.search(type(error).__module__):
            raise
        raise UserError(f"{path} cannot be read to its end: {first_line(error)}") from error


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise UserError(f"{path} holds {len(names)} files ({examples(names)}). Unpack it, and give those needed.")
        return archive.open(names[0])


def refuse_stand_ins(path: Path, start: bytes) -> None:
    """Name what a failed download leaves in a file's place."""
    start = start[:200].lstrip().lower()
    if start.startswith((b"<!doctype", b"<html", b"<?xml")):
        raise UserError(f"{path} is a web page, not data. Download it again.")
    if start.startswith(b"version https://git-lfs"):
        raise UserError(f"{path} is a Git LFS pointer. Run `git lfs pull` to get the file.")
    if start.startswith(b"pk\x03\x04"):
        raise UserError(f"{path} is a zip archive or a spreadsheet. Unpack or export it first.")


def check_expansion(path: Path, size: int) -> None:
    """Refuse a file whose contents have come to `size` bytes, before they fill the memory."""
    stored = path.stat().st_size if path.is_file() else MAX_BYTES  # A pipe has no size.
    if size > MAX_BYTES:
        raise UserError(f"{path} holds more than the limit of {MAX_BYTES >> 30} GB. Give it in several files.")
    if size > max(_ALWAYS_UNPACKED, _MOST_EXPANSION * stored):
        raise UserError(
            f"{path} unpacks to over {_ALWAYS_UNPACKED >> 20} MB, and the limit for that is {_MOST_EXPANSION} times "
            "the file's size. If it is sound, unpack it first."
        )


def too_deep(where: Path | str) -> UserError:
    return UserError(f"{where} nests lists or objects past the limit of about {sys.getrecursionlimit():,} levels.")


def read_bytes(path: Path) -> bytes:
    contents = io.BytesIO()
    with open_input(path) as stream:
        while block := stream.read(1 << 24):
            contents.write(block)
            check_expansion(path, contents.tell())
    return contents.getvalue()


def read_utf8(path: Path) -> bytes:
    """A text file's bytes, which for a gigabyte of JSON take far less memory than its text."""
    data = read_bytes(path)
    if json.detect_encoding(data) != "utf-8" or data.isspace() or not data:
        return as_text(data, path).encode()
    refuse_stand_ins(path, data)
    return data


def read_text(path: Path) -> str:
    return as_text(read_bytes(path), path)


def as_text(data: bytes, path: Path, encoding: str | None = None, advice: str = "Save it as UTF-8.") -> str:
    """Without an `encoding`, it is Unicode."""
    refuse_stand_ins(path, data)
    try:
        text = data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not {encoding or 'UTF-8'} text (byte {error.start}). {advice}") from error
    except LookupError as error:
        raise UserError(f"There is no text encoding {encoding!r}.") from error
    if not text or text.isspace():
        raise UserError(f"{path} is empty.")
    return text


def decode_json(text: str | bytes | msgspec.Raw, shape: Any, where: Path | str) -> Any:
    """Parse JSON, checking it against the type `shape` and skipping fields that it lacks."""
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{where} does not have the expected layout: {error}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{where} is not valid JSON in UTF-8: {error}") from error
    except RecursionError as error:
        raise too_deep(where) from error


class _Array(list[Any]):
    """Stands in for a pickled numpy array of numbers, as a flat list. numpy's own unpickling is never called."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self += _numbers(state[2], state[4])


class _NumberType:
    def __init__(self, code: str, *flags: object) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code  # The byte order.


def _numbers(kind: _NumberType, data: bytes) -> list[Any]:
    return np.frombuffer(data, kind.code).tolist()


_NUMPY = {
    "dtype": _NumberType,
    "ndarray": _Array,
    "_reconstruct": lambda *arguments: _Array(),
    "_frombuffer": lambda data, kind, *layout: _numbers(kind, data),
    "scalar": lambda kind, data: _numbers(kind, data)[0],
}


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in _NUMPY:
            return _NUMPY[name]
        if (module, name) == ("_codecs", "encode"):  # How protocol 2 writes bytes.
            return lambda text, encoding: text.encode("latin1")
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only plain values are ever loaded")


def read_plain(path: Path, shape: Any) -> Any:
    """Plain values of the type `shape`, from JSON or from a .pkl file. A pickle cannot run code here."""
    if path.suffix != ".pkl":
        return decode_json(read_utf8(path), shape, path)
    refuse_stand_ins(path, data := read_bytes(path))
    try:
        return msgspec.convert(_PlainUnpickler(io.BytesIO(data), encoding="utf-8").load(), shape)
    except Exception as error:  # Damaged input surfaces as almost any type.
        raise UserError(f"{path} cannot be loaded: {first_line(error)}.") from error


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
