"""A table's image cell: a file's name, or the picture itself, as base64 or as Parquet's bytes."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pybase64

from vqaood.errors import UserError, examples
from vqaood.io.cells import MAX_NAME, BadRow, field_text
from vqaood.io.rows import Row
from vqaood.io.writing import write_bytes
from vqaood.structures.questions import image_name

# How PNG, JPEG, GIF, WebP, TIFF and BMP start, in base64.
_ENCODED = re.compile(r"(?:data:[\w/+.-]+;base64,)?((?:iVBORw0K|/9j/|R0lGOD|UklGR|SUkq|TU0A|Qk)[A-Za-z0-9+/=\s]{60,})")


class ImageCells:
    """Pictures are written into `folder`, each under a digest of its bytes, and go by that name."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder, self.written = folder, set[str]()

    def name_of(self, value: Any, row: Row) -> str:
        if isinstance(value, dict) and value.keys() == {"bytes", "path"}:  # As Hugging Face's data sets have them.
            value = value["bytes"] or value["path"]
        if isinstance(value, str) and (encoded := _ENCODED.fullmatch(value.strip())):
            try:
                value = pybase64.b64decode(encoded[1])
            except ValueError as error:
                raise BadRow(f"{row.place}: its image is base64 that is cut short.") from error
        if not isinstance(value, bytes):
            return image_name(text) if (text := field_text(value, row, "image", MAX_NAME)) else ""
        if self.folder is None:
            raise BadRow(f"{row.place} holds its image itself, and a feature store needs image ids.")
        name = f"{hashlib.sha256(value).hexdigest()[:24]}.image"
        if not (self.folder / name).is_file():
            write_bytes(self.folder / name, value)
        self.written.add(name)
        return name

    def folder_of(self, names: Sequence[str], given: Path | None) -> Path:
        """Where the images of these names are."""
        if not self.written:
            if given is None:
                raise UserError("The table names its images, so give --images or --features.")
            return given
        if files := [name for name in names if name not in self.written]:
            raise UserError(f"Some rows hold their image, and others name a file ({examples(files, 2)}). Use one way.")
        if given is not None:
            raise UserError("The table holds its images itself, so leave out --images.")
        assert self.folder is not None
        return self.folder
