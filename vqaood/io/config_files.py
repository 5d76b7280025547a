"""Reading a config file, whose `_base_` may name the shipped configs."""

import ast
import re
import tempfile
from pathlib import Path
from typing import Any

from mmengine.config import Config

from vqaood.errors import UserError, first_line
from vqaood.io.shipped import CONFIGS, find_config


def read_config_file(path: Path) -> dict[str, Any]:
    """Its settings. If it has `custom_imports`, they are looked for beside it and beside its bases."""
    if not (path := find_config(path)).is_file():
        raise UserError(f"There is no config file at {path}.")
    files: list[Path] = []
    try:
        with tempfile.TemporaryDirectory() as scratch:
            written = Config.fromfile(_with_bases_found(path, Path(scratch), files), import_custom_modules=False)
    except Exception as error:  # A config is the user's own code.
        raise UserError(f"{path} cannot be loaded: {type(error).__name__}: {first_line(error)}") from error
    settings = without_variables(written.to_dict())
    if isinstance(imports := settings.get("custom_imports"), dict) and imports:
        own = (file.resolve().parent for file in files if not file.resolve().is_relative_to(CONFIGS))
        imports.setdefault("folders", list(dict.fromkeys(map(str, own))) or [str(path.resolve().parent)])
    return settings


def without_variables(settings: dict[str, Any]) -> dict[str, Any]:
    """Names that start with an underscore are a config file's own variables."""
    return {key: value for key, value in settings.items() if not key.startswith("_")}


def _with_bases_found(path: Path, scratch: Path, files: list[Path]) -> Path:
    """The file itself or, since MMEngine resolves `package::` for its own packages only, a copy with full paths."""
    files.append(path)
    if path.suffix != ".py":
        return path
    tree = ast.parse(path.read_bytes(), path)
    assigned = (
        node.value for node in tree.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_base_"
    )
    bases = [node for value in assigned for node in ast.walk(value) if isinstance(node, ast.Constant)]
    found = [_with_bases_found(find_config(str(base.value), path.parent), scratch, files) for base in bases]
    if found == [path.parent / str(base.value) for base in bases]:
        return path
    # The copy keeps the file's name, so its folder is the one predefined variable that MMEngine would get wrong.
    text = re.sub(r"\{\{\s*fileDirname\s*\}\}", lambda _: path.parent.as_posix(), path.read_text(encoding="utf-8"))
    for base, place in zip(bases, found, strict=True):
        for quote in "'\"":
            text = text.replace(f"{quote}{base.value!s}{quote}", repr(str(place.resolve())))
    copy = Path(tempfile.mkdtemp(dir=scratch)) / path.name
    copy.write_text(text, encoding="utf-8")
    return copy
