"""The name and version of each kind of file that we store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from vqaood import __version__
from vqaood.errors import UserError


class FileFormat(msgspec.Struct, frozen=True):
    """The name and version that every file we store carries."""

    name: str
    version: int

    def stamp(self) -> dict[str, Any]:
        return {"format": f"vqaood {self.name}", "format_version": self.version}

    def matches(self, fields: object) -> bool:
        return isinstance(fields, Mapping) and fields.get("format") == self.stamp()["format"]

    def check(self, fields: Any, path: Path) -> None:
        if not self.matches(fields):
            raise UserError(f"{path} is not a vqaood {self.name}.")
        if fields["format_version"] > self.version:
            raise UserError(
                f"{path} has format {fields['format_version']}, and vqaood {__version__} reads up to "
                f"{self.version}. Upgrade vqaood."
            )
