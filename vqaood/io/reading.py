"""Reading users' files, with errors that name the file."""

import hashlib
import io
import json
import lzma
import pickle
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from xopen import xopen

from vqaood.errors import UserError, examples, first_line


@contextmanager
def open_input(path: Path) -> Iterator[IO[bytes]]:
    """Open a plain or compressed file, and name it if it turns out to be damaged."""
    if not path.exists():
        raise UserError(f"{path} does not exist.")
    try:
        with _only_member(path) if path.suffix == ".zip" else xopen(path, "rb", threads=0) as stream:
            yield stream
    except (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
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


def read_utf8(path: Path) -> bytes:
    """A text file's bytes, which for a gigabyte of JSON take far less memory than its text."""
    with open_input(path) as stream:
        data = stream.read()
    refuse_stand_ins(path, data)
    if (encoding := json.detect_encoding(data)) != "utf-8":
        data = _decoded(data, encoding, path).encode()
    if not data or data.isspace():
        raise UserError(f"{path} is empty.")
    return data


def read_text(path: Path) -> str:
    return _decoded(read_utf8(path), "utf-8", path)


def _decoded(data: bytes, encoding: str, path: Path) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def decode_json(text: str | bytes | msgspec.Raw, shape: Any, where: Path | str) -> Any:
    """Parse JSON, checking it against the type `shape` and skipping fields that it lacks."""
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.ValidationError as error:
        raise UserError(f"{where} does not have the expected layout: {error}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{where} is not valid JSON in UTF-8: {error}") from error


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, and only plain values are ever loaded")


def read_plain(path: Path, shape: Any) -> Any:
    """Plain values of the type `shape`, from JSON or from a .pkl file. A pickle cannot run code here."""
    if path.suffix != ".pkl":
        return decode_json(read_utf8(path), shape, path)
    with open_input(path) as stream:
        data = stream.read()
    refuse_stand_ins(path, data)
    try:
        return msgspec.convert(_PlainUnpickler(io.BytesIO(data), encoding="utf-8").load(), shape)
    except Exception as error:  # Damaged input surfaces as almost any type.
        raise UserError(f"{path} cannot be loaded: {first_line(error)}.") from error


def decode_records(text: str, record: Any, path: Path) -> list[Any]:
    """Parse a JSON list of records, or JSON Lines."""
    if text.lstrip().startswith("["):
        return decode_json(text, list[record], path)
    lines = enumerate(text.split("\n"), 1)
    return [decode_json(line, record, f"{path}, line {number}") for number, line in lines if line.strip()]


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
