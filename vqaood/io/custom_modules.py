"""Importing the modules in which a user registers parts. Only a config or the user names them, never a stored file."""

import importlib
import sys
from collections.abc import Sequence
from pathlib import Path

from vqaood.errors import UserError, first_line


def import_custom_modules(
    imports: str | Sequence[str] = (), folders: Sequence[str] = (), allow_failed_imports: bool = False
) -> None:
    """`imports` are module names or .py files. Beyond Python's own path, `folders` and the current one are searched."""
    for name in [imports] if isinstance(imports, str) else imports:
        places = [Path(folder) for folder in (*folders, ".")]
        if name.endswith(".py"):
            places, name = [(place / name).parent for place in places if (place / name).is_file()][:1], Path(name).stem
        sys.path.extend(path for place in places if (path := str(place.resolve())) not in sys.path)
        importlib.invalidate_caches()
        try:
            importlib.import_module(name)
        except ImportError as error:
            if not allow_failed_imports:
                searched = ", ".join(str(Path(folder).resolve()) for folder in (*folders, "."))
                raise UserError(f"Importing {name} failed: {first_line(error)}. Also searched: {searched}.") from error
