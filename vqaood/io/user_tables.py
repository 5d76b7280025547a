"""A user's own table, as JSON, JSON Lines or CSV. Every value stays text."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from vqaood.errors import UserError, examples
from vqaood.io.reading import read_text

KEY_COLUMN = "(key)"  # Holds the id of a record that came under its id, as GQA's do.
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 20  # Rows; titles and notes may come first.


class WholeNumber(str):
    """A JSON integer, as it was written."""


class Row(NamedTuple):
    place: str  # The file, and the line or record.
    values: dict[str, Any]  # By `column_name`.


def column_name(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())


def read_table(path: Path, lacking: Callable[[set[str]], list[str]]) -> list[Row]:
    """`lacking` gives the required columns that a set of names does not have. It also finds the header."""
    text = read_text(path)
    is_json = re.match(r'\s*(\[\s*[\[{\]]|\{\s*["}])', text) is not None
    rows = list(_json_rows(text, path) if is_json else _csv_rows(text, path, lacking))
    if not rows:
        raise UserError(f"{path} holds no questions.")
    if missing := lacking(names := {name for row in rows for name in row.values}):
        raise _no_columns(path, missing, names)
    return rows


def _no_columns(path: Path, missing: list[str], found: set[str]) -> UserError:
    return UserError(
        f"{path} has no column {' or '.join(map(repr, missing))}; it has {examples(sorted(found - {''}), 15)}. "
        "Name yours with --columns, as in --columns image=img_name."
    )


def _json_rows(text: str, path: Path) -> Iterator[Row]:
    decoder = json.JSONDecoder(parse_int=WholeNumber, parse_float=str, parse_constant=lambda name: None)
    values, space = [], re.compile(r"\s*")
    try:
        end = len(text) - len(text.lstrip())
        while end < len(text):  # One value, or one a line.
            value, end = decoder.raw_decode(text, end)
            values.append(value)
            end = space.match(text, end).end()  # type: ignore[union-attr]
    except json.JSONDecodeError as error:
        raise UserError(f"{path} is not valid JSON or JSON Lines: {error}") from error
    for number, record in enumerate(_records(values[0]) if len(values) == 1 else values, 1):
        place = f"{path}, record {number}"
        if not isinstance(record, dict):
            raise UserError(f"{place} is not an object with named fields.")
        named = {column_name(name): value for name, value in record.items()}
        if len(named) < len(record):
            raise UserError(f"{place} has two fields of the same name, apart from case: {examples(record, 15)}.")
        yield Row(place, named)


def _records(top: Any) -> list[Any]:
    """A list of records, which may be the one list in an object such as {"data": [...]}; or records by id."""
    if not isinstance(top, dict):
        return top if isinstance(top, list) else [top]
    if top and all(isinstance(value, dict) for value in top.values()):
        return [{KEY_COLUMN: name} | record for name, record in top.items()]
    lists = [value for name, value in top.items() if isinstance(value, list) and name != "answers"]
    return lists[0] if len(lists) == 1 else [top]


def _csv_rows(text: str, path: Path, lacking: Callable[[set[str]], list[str]]) -> Iterator[Row]:
    separator, header = _find_header(text, path, lacking)
    named = [name for name in header if name]
    if len(set(named)) < len(named):
        raise UserError(f"{path} has two columns of the same name: {examples(named, 15)}.")
    reader, started, line = _reader(text, separator, strict=True), False, 1
    try:
        for cells in reader:
            place, line = f"{path}, line {line}", reader.line_num + 1
            if [column_name(cell) for cell in cells] == header:  # Joined files repeat it.
                started = True
            elif started and any(cell.strip() for cell in cells):
                # Too many or too few fields may both mean that some have moved to another column.
                if len(cells) > len(header) or any(header[len(cells) :]):
                    raise UserError(
                        f"{place} has {len(cells)} fields, and the header {len(header)}. "
                        f"Give every row all its fields, and put quotes around text that holds {separator!r}."
                    )
                yield Row(place, dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        raise UserError(f"{path}, line {line}: its quotes do not pair up ({error}).") from error


def _reader(text: str, separator: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(text: str, path: Path, lacking: Callable[[set[str]], list[str]]) -> tuple[str, list[str]]:
    """The separator and the row that name the required columns."""
    candidates = [
        (separator, [column_name(cell) for cell in cells])
        for separator in _SEPARATORS
        for cells in islice(_reader(text[: csv.field_size_limit()], separator), _HEADER_WITHIN)
    ]
    separator, header = min(candidates, key=lambda found: (len(lacking(set(found[1]))), -len(found[1])))
    if missing := lacking(set(header)):
        raise _no_columns(path, missing, set(header))
    return separator, header
