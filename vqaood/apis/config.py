"""Load a config file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from vqaood.runs.config import Config, default_work_dir, read_config


def load_config(path: str | Path, overrides: Mapping[str, Any] | None = None) -> Config:
    """A config file over the defaults, with `overrides` by dotted key."""
    config = read_config(path, overrides)
    return config | {"work_dir": str(config["work_dir"] or default_work_dir(path))}
