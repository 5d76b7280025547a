"""TSV, in LXMERT's layout or the bottom-up one: plain, compressed, or inside a zip archive."""

import codecs
import io
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
import pybase64

from vqaood.errors import UserError, first_line
from vqaood.io.reading import open_input, refuse_stand_ins
from vqaood.preparation.features.common import Entry, regions
from vqaood.preparation.features.store_writer import BadImage, Regions

LXMERT_FIELDS = (
    *("image_id", "height", "width", "object_ids", "object_confidence"),
    *("attribute_ids", "attribute_confidence", "count", "boxes", "features"),
)
BOTTOM_UP_FIELDS = ("image_id", "width", "height", "count", "boxes", "features")
_LAYOUTS = {len(names): names for names in (LXMERT_FIELDS, BOTTOM_UP_FIELDS)}
MAX_LINE_BYTES = 64 << 20


def read_tsv(path: Path) -> Iterator[Entry]:
    with open_input(path) as stream:
        yield from _entries(stream, path)


def read_zip(path: Path) -> Iterator[Entry]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [PurePosixPath(name) for name in sorted(archive.namelist()) if not name.endswith("/")]
            # macOS adds a hidden twin of every file.
            shards = [member for member in members if ".tsv" in member.suffixes and not member.name.startswith(".")]
            if not shards:
                raise UserError(f"{path} holds no .tsv file. Unpack it, and give the files inside.")
            for shard in shards:
                with archive.open(str(shard)) as stream:
                    yield from _entries(stream, path / shard)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise UserError(
            f"{path} cannot be read as a zip archive, as when a download is cut: {first_line(error)}"
        ) from error


def _entries(stream: IO[bytes], path: Path) -> Iterator[Entry]:
    # Lines are about 400 kB, and the default buffer would assemble each from 50 reads.
    buffered = io.BufferedReader(stream, 4 << 20)  # type: ignore[type-var]
    for number, line in enumerate(iter(lambda: buffered.readline(MAX_LINE_BYTES), b""), 1):
        if number == 1:
            refuse_stand_ins(path, line)
        if len(line) == MAX_LINE_BYTES:
            raise UserError(f"{path}, line {number} is longer than the limit of {MAX_LINE_BYTES >> 20} MB.")
        fields = _split(line.removeprefix(codecs.BOM_UTF8))
        if any(fields) and fields[0].lower() not in (b"img_id", b"image_id"):
            yield Entry(f"{path}, line {number}", _text(fields[0][:60]), partial(_parse, fields))


def _split(line: bytes) -> list[bytes]:
    # bytes.split walks byte by byte, where find uses memchr.
    fields, start = [], 0
    while (end := line.find(b"\t", start)) >= 0:
        fields.append(line[start:end])
        start = end + 1
    fields = [field.strip() for field in (*fields, line[start:])]
    while len(fields) > 1 and not fields[-1]:
        fields.pop()
    # Python 3 scripts that forget to decode write b'...'.
    return [field[2:-1] if field.startswith(b"b'") and field.endswith(b"'") else field for field in fields]


def _text(field: bytes) -> str:
    return field.decode(errors="replace")


def _parse(fields: list[bytes]) -> Regions:
    if len(fields) not in _LAYOUTS:
        raise BadImage(f"it has {len(fields)} tab-separated fields; LXMERT's layout has 10, and bottom-up's 6")
    row = dict(zip(_LAYOUTS[len(fields)], fields, strict=True))
    count, size = _positive(row, "count"), (_positive(row, "width"), _positive(row, "height"))
    features, boxes = (_array(row, name, "<f4", count) for name in ("features", "boxes"))
    classes = {name: _array(row, name, "<i8", count) for name in ("object_ids", "attribute_ids") if name in row}
    return regions(_text(row["image_id"]), features, boxes, size, **classes)


def _positive(row: dict[str, bytes], name: str) -> int:
    field = row[name]
    if not field.isdigit() or len(field) > 9 or int(field) == 0:
        raise BadImage(f"its {name} is {_text(field[:20])!r}, not a positive whole number")
    return int(field)


def _array(row: dict[str, bytes], name: str, dtype: str, count: int) -> np.ndarray:
    try:
        values = np.frombuffer(pybase64.b64decode(row[name], validate=True), dtype)
    except ValueError as error:
        raise BadImage(f"its {name} field is cut short or is not base64") from error
    if not len(values) or len(values) % count:
        raise BadImage(f"its {name} field has {len(values):,} values, which {count} regions cannot share")
    return values.reshape(count, -1)
