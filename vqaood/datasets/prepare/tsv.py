"""Region features as TSV: LXMERT's layout and the bottom-up one."""

import codecs
import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pybase64
from tqdm import tqdm

from vqaood.datasets.store_writer import BadImage, Regions, store_writer
from vqaood.errors import UserError
from vqaood.files import open_input, refuse_stand_ins

LXMERT_FIELDS = (
    *("image_id", "height", "width", "object_ids", "object_confidence"),
    *("attribute_ids", "attribute_confidence", "count", "boxes", "features"),
)
BOTTOM_UP_FIELDS = ("image_id", "width", "height", "count", "boxes", "features")
_LAYOUTS = {len(names): names for names in (LXMERT_FIELDS, BOTTOM_UP_FIELDS)}
_CLASSES = {"object_ids": 1600, "attribute_ids": 400}
_PUBLISHED_WIDTH = 2048
MAX_LINE_BYTES = 64 << 20


def import_tsv(paths: Sequence[Path], out: Path, width: int | None = None, skip_damaged: bool = False) -> list[str]:
    """Stream TSV files into one store. Returns remarks on what was left out."""
    if missing := [str(path) for path in paths if not path.exists()]:
        raise UserError(f"These files do not exist: {', '.join(missing)}.")
    remarks = []
    with store_writer(out, {"kind": "imported"}) as writer:
        for path in paths:
            for number, line in tqdm(_lines(path), path.name, unit=" images", disable=None):
                fields = _split(line)
                try:
                    writer.add(_parse(fields, width))
                except BadImage as fault:
                    message = f"{path}, line {number}, image {_text(fields[0][:60])!r}: {fault}."
                    if not skip_damaged:
                        raise UserError(message) from fault
                    remarks.append(f"Skipped {message}")
        if not len(writer):
            raise UserError(f"No images were found in {', '.join(map(str, paths))}.")
    if remarks:
        remarks.append(f"Damaged lines skipped: {len(remarks):,}")
    if writer.repeats:
        remarks.append(f"Exact repeats stored once: {writer.repeats:,}")
    return remarks


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    with open_input(path) as stream:
        # Lines are about 400 kB, and the default buffer would assemble each from 50 reads.
        buffered = io.BufferedReader(stream, 4 << 20)  # type: ignore[type-var]
        for number, line in enumerate(iter(lambda: buffered.readline(MAX_LINE_BYTES), b""), 1):
            if number == 1:
                refuse_stand_ins(path, line)
                line = line.removeprefix(codecs.BOM_UTF8)
            if len(line) == MAX_LINE_BYTES:
                raise UserError(f"{path}, line {number} is longer than the limit of {MAX_LINE_BYTES >> 20} MB.")
            is_header = line[:9].lower().startswith((b"img_id\t", b"image_id\t"))
            if line and not line.isspace() and not is_header:
                yield number, line


def _split(line: bytes) -> list[bytes]:
    # bytes.split walks byte by byte, where find uses memchr: ten times faster on these lines.
    fields, start = [], 0
    while (end := line.find(b"\t", start)) >= 0:
        fields.append(line[start:end])
        start = end + 1
    fields.append(line[start:])
    fields = [field.strip() for field in fields]
    while len(fields) > 1 and not fields[-1]:
        fields.pop()
    # Python 3 scripts that forget to decode write b'...'.
    return [field[2:-1] if field.startswith(b"b'") and field.endswith(b"'") else field for field in fields]


def _text(field: bytes) -> str:
    return field.decode(errors="replace")


def _parse(fields: list[bytes], width: int | None) -> Regions:
    if len(fields) not in _LAYOUTS:
        raise BadImage(f"it has {len(fields)} tab-separated fields; LXMERT's layout has 10, and bottom-up's 6")
    row = dict(zip(_LAYOUTS[len(fields)], fields, strict=True))
    count, size = _positive(row, "count"), (_positive(row, "width"), _positive(row, "height"))
    arrays = {"features": _array(row, "features", "<f4", count, width)}
    if width is None and arrays["features"].shape[1] == _PUBLISHED_WIDTH // 2:
        raise BadImage(
            f"its features are half the usual {_PUBLISHED_WIDTH} wide, as when a field is cut or holds float16. "
            f"If that is their true width, pass --width {_PUBLISHED_WIDTH // 2}"
        )
    boxes = arrays["boxes"] = _array(row, "boxes", "<f4", count, 4) / np.array(size * 2, np.float32)
    if not -0.1 <= boxes.min() <= boxes.max() <= 1.1:
        raise BadImage(f"its boxes do not lie in an image {size[0]} wide and {size[1]} high")
    for name, classes in _CLASSES.items():
        if name in row:
            ids = arrays[name] = _array(row, name, "<i8", count, 1)[:, 0]
            if ids.min() < 0 or ids.max() >= classes:
                raise BadImage(f"its {name} span {ids.min()} to {ids.max()}, outside 0 to {classes - 1}")
    return Regions(_text(row["image_id"]), size, arrays)


def _positive(row: dict[str, bytes], name: str) -> int:
    field = row[name]
    if not field.isdigit() or len(field) > 9 or int(field) == 0:
        raise BadImage(f"its {name} is {_text(field[:20])!r}, not a positive whole number")
    return int(field)


def _array(row: dict[str, bytes], name: str, dtype: str, count: int, width: int | None) -> np.ndarray:
    try:
        values = np.frombuffer(pybase64.b64decode(row[name], validate=True), dtype)
    except ValueError as error:
        raise BadImage(f"its {name} field is cut short or is not base64") from error
    if not len(values) or len(values) != count * (width or len(values) // count):
        each = f" of {width} values" if width else ""
        raise BadImage(f"its {name} field has {len(values):,} values, which is not {count} regions{each}")
    return values.reshape(count, -1)
