"""Readers that are too heavy to install for everyone."""

import importlib
from pathlib import Path
from typing import Any

from vqaood.errors import UserError


def reader_for(path: Path, module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise UserError(f"Reading {path} needs {package}. Run `pip install {package}`.") from error
