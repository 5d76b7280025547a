"""A row of a user's table, whatever the file's format."""

import re
from collections.abc import Callable
from datetime import datetime, time
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from vqaood.errors import UserError, examples

KEY_COLUMN = "(key)"  # Holds the id of a record that came under its id, as GQA's do.
MAX_ROWS = 20_000_000
# Gives the required columns that a set of names does not have.
Lacking = Callable[[set[str]], list[str]]


class WholeNumber(str):
    """A number that the file stores as an integer, as it was written."""


class Row(NamedTuple):
    place: str  # The file, and the line or record.
    values: dict[str, Any]  # By `column_name`.
    fault: str = ""  # Why its values cannot be trusted.
    is_csv: bool = False


@lru_cache(4096)
def column_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().lstrip("\ufeff").casefold())


def as_cell(value: Any) -> Any:
    """A typed value as a person would have typed it."""
    if isinstance(value, dict):
        return {name: as_cell(item) for name, item in value.items()}
    if isinstance(value, list):
        return [as_cell(item) for item in value]
    if isinstance(value, float) and value != value:
        return None
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return WholeNumber(int(value))
    if isinstance(value, datetime | time) and not value.second:
        return re.sub(r" 00:00$", "", str(value).removesuffix(":00"))
    return value if value is None or isinstance(value, str | bytes) else str(value)


class NoColumns(UserError):
    """The caller adds how to name one's own."""

    def __init__(self, path: Path, missing: list[str], found: set[str]) -> None:
        super().__init__(
            f"{path} has no column {' or '.join(map(repr, missing))}; it has {examples(sorted(found - {''}), 15)}. "
            "If those are values, add a header row."
        )


def too_many_rows(path: Path) -> UserError:
    return UserError(f"{path} has more than the limit of {MAX_ROWS:,} rows.")
