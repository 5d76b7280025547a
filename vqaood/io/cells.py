"""What a table's cell holds: text, or a list however a program wrote it."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from vqaood.errors import UserError
from vqaood.io.rows import Row, WholeNumber

MAX_TEXT, MAX_NAME = 100_000, 1000
_MOST_DIGITS = 18
_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,:\[\]{}'"]+|\S""")
_NUMPY_WRAPPING = re.compile(r"^array\((\[.*\])(?:,\s*dtype=[^)]*)?\)$", re.DOTALL)
_NUMPY_SCALAR = re.compile(r"""np\.\w+\(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^()]*)\)""")


class BadRow(UserError):
    """One row is unusable, and the others may be fine."""


def field_text(value: Any, row: Row, field: str, limit: int = MAX_TEXT) -> str:
    if isinstance(value, list | dict | bytes):
        raise BadRow(f"{row.place}: its {field} is a list, an object or bytes, not text.")
    text = "" if value is None else str(value).strip()
    if len(text) > limit:
        raise BadRow(f"{row.place}: its {field} has {len(text):,} characters, and the limit is {limit:,}.")
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise BadRow(f"{row.place}: its {field} has half of a Unicode character, as when an emoji is cut in two.")
    return text


def field_id(value: Any, row: Row) -> int | str:
    """A number stays one, so that it is written back as it came."""
    text = field_text(value, row, "id", MAX_NAME)
    return int(text) if isinstance(value, WholeNumber) and len(text) <= _MOST_DIGITS else text


def parsed_list(text: str) -> list[Any] | None:
    """A list as JSON, Python, pandas or numpy writes it; else None. A bare number keeps its spelling."""
    text = _NUMPY_SCALAR.sub(r"\1", _NUMPY_WRAPPING.sub(r"\1", text.strip()))
    if len(text) > MAX_TEXT or not (text.startswith("[") and text.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_int=str, parse_float=str, parse_constant=lambda name: None)
    # numpy leaves out the commas, and Python would join such strings into one.
    parts: list[str] = []
    for item in _ITEM.findall(text):
        if parts and parts[-1] not in "[{,:" and item not in "]},:":
            parts.append(",")
        is_number = re.fullmatch(r"-?\d+(\.\d*)?", item)
        parts.append(repr(item) if is_number else "None" if item in ("null", "nan") else item)
    try:
        items = ast.literal_eval("".join(parts))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    return items if isinstance(items, list) and ... not in items else None
