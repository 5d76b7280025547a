"""Reading a config file, whose `_base_` may name the shipped configs."""

import ast
import tempfile
from pathlib import Path
from typing import Any

from mmengine.config import Config

from vqaood.errors import UserError, first_line
from vqaood.shipped import find_config


def read_config_file(path: Path) -> dict[str, Any]:
    """Its settings, without the names that start with an underscore, which are the file's own variables."""
    if not (path := find_config(path)).is_file():
        raise UserError(f"There is no config file at {path}.")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            written = Config.fromfile(_with_bases_found(path, Path(scratch)), import_custom_modules=False).to_dict()
    except Exception as error:  # A config is the user's own code.
        raise UserError(f"{path} cannot be loaded: {type(error).__name__}: {first_line(error)}") from error
    return {key: value for key, value in written.items() if not key.startswith("_")}


def _with_bases_found(path: Path, scratch: Path) -> Path:
    """The file itself or, since MMEngine resolves `package::` for its own packages only, a copy with full paths."""
    if path.suffix != ".py":
        return path
    source = path.read_bytes()
    tree = ast.parse(source, path)
    assigned = (
        node.value for node in tree.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "_base_"
    )
    bases = [node for value in assigned for node in ast.walk(value) if isinstance(node, ast.Constant)]
    found = [_with_bases_found(find_config(str(base.value), path.parent), scratch) for base in bases]
    if found == [path.parent / str(base.value) for base in bases]:
        return path
    copy = Path(tempfile.mkdtemp(dir=scratch)) / path.name
    Config._substitute_predefined_vars(str(path), str(copy))
    text = copy.read_text(encoding="utf-8")
    for base, place in zip(bases, found, strict=True):
        for quote in "'\"":
            text = text.replace(f"{quote}{base.value!s}{quote}", repr(str(place.resolve())))
    copy.write_text(text, encoding="utf-8")
    return copy
