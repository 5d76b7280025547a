"""Where the images of some names are."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from vqaood.errors import UserError, examples
from vqaood.structures.questions import image_key

_SUFFIXES = (".jpg", ".jpeg", ".png")


class ImageFiles:
    """A name is a path under `folder`. With `by_id`, it may also be a benchmark's id, without folder or suffix."""

    def __init__(self, folder: Path, by_id: bool = False) -> None:
        self.folder, self._may_be_id = folder, by_id

    def find(self, name: str) -> Path | None:
        if (self.folder / name).is_file():
            return self.folder / name
        return self._by_id.get(_id_of(name)) if self._may_be_id else None

    def all_of(self, names: Iterable[str]) -> dict[str, Path]:
        if not self.folder.is_dir():
            raise UserError(f"{self.folder} is not a folder.")
        found = {name: self.find(name) for name in names}
        if missing := [name for name, path in found.items() if path is None]:
            raise UserError(f"{self.folder} lacks {len(missing):,} of the {len(found):,} images: {examples(missing)}.")
        return {name: path for name, path in found.items() if path}

    @cached_property
    def _by_id(self) -> dict[str, Path]:
        files = (path for part in self.folder.glob("*") for path in [part, *part.rglob("*")])  # A part may be a link.
        return {_id_of(path.stem): path for path in sorted(files) if path.suffix.lower() in _SUFFIXES}


def _id_of(name: str) -> str:
    return image_key(name).lstrip("0")  # COCO's files of 2017 are its numbers, padded.
