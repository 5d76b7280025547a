"""A user's table, as CSV, JSON, JSON Lines, Excel or Parquet. Its contents say which. Every value stays text."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from vqaood.errors import UserError, examples, first_line
from vqaood.io.extras import reader_for
from vqaood.io.grid_tables import csv_rows, excel_rows
from vqaood.io.reading import as_text, check_expansion, read_bytes, too_deep
from vqaood.io.rows import (
    KEY_COLUMN,
    MAX_ROWS,
    Lacking,
    NoColumns,
    Row,
    WholeNumber,
    as_cell,
    column_name,
    too_many_rows,
)

_FIELDS = ("image", "image_id", "question", "question_id", "questionid", "answer", "id")
_JSON_START = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')


def read_table(
    path: Path,
    lacking: Lacking,
    encoding: str | None = None,
    unfold: Callable[[Row], Iterable[Row]] = lambda row: [row],
) -> list[Row]:
    """`lacking` also finds the header. `unfold` makes rows of a record that holds several."""
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{path} is in Excel's old format, or has a password. Save it as .xlsx or CSV.")
    if data.startswith((b"PK\x03\x04", b"PAR1")):
        rows = excel_rows(data, path, lacking) if data.startswith(b"PK") else _named(_parquet_records(data, path), path)
    else:
        text = as_text(data, path, encoding, advice="Save it as UTF-8, or name its encoding, as in --encoding cp1252.")
        del data
        rows = _named(_json_records(text, path), path) if _JSON_START.match(text) else csv_rows(text, path, lacking)
    found = [each for row in rows for each in unfold(row)]
    if not found:
        raise UserError(f"{path} holds no questions.")
    if len(found) > MAX_ROWS:
        raise too_many_rows(path)
    if missing := lacking(names := set().union(*(row.values for row in found))):
        raise NoColumns(path, missing, names)
    return found


def named_row(place: str, record: Any) -> Row:
    if not isinstance(record, dict):
        return Row(place, {}, f"{place} is not an object with named fields.")
    named = {column_name(name): value for name, value in record.items()}
    if len(named) < len(record):
        raise UserError(f"{place} has two fields of the same name, apart from case: {examples(record, 15)}.")
    return Row(place, named)


def _named(records: Iterable[Any], path: Path) -> Iterable[Row]:
    return (named_row(f"{path}, record {number}", record) for number, record in enumerate(records, 1))


def _parquet_records(data: bytes, path: Path) -> Iterator[Any]:
    arrow, parquet = reader_for(path, "pyarrow"), reader_for(path, "pyarrow.parquet")
    try:
        file, size = parquet.ParquetFile(arrow.BufferReader(data)), 0
        if file.metadata.num_rows > MAX_ROWS:
            raise too_many_rows(path)
        for batch in file.iter_batches(256):
            check_expansion(path, size := size + batch.nbytes)
            # As a Python number, float32's 2.3 would be 2.299999952316284.
            fields = [each.with_type(arrow.string()) if each.type == arrow.float32() else each for each in batch.schema]
            yield from map(as_cell, batch.cast(arrow.schema(fields)).to_pylist())
    except (arrow.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{path} cannot be read as Parquet: {first_line(error)}") from error


def _json_records(text: str, path: Path) -> list[Any]:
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
    except RecursionError as error:
        raise too_deep(path) from error
    return _records(values[0]) if len(values) == 1 else values


def _records(top: Any) -> list[Any]:
    """From a list of records, or from an object that holds them in one of the usual ways."""
    if not isinstance(top, dict):
        return top if isinstance(top, list) else [top]
    has_fields = any(column_name(name) in _FIELDS for name in top)
    if top and all(isinstance(value, dict) for value in top.values()):
        if has_fields:  # By column, as pandas writes a table.
            return [{name: column.get(row) for name, column in top.items()} for row in next(iter(top.values()))]
        return [{KEY_COLUMN: name} | record for name, record in top.items()]
    lists = {
        name: value for name, value in top.items() if isinstance(value, list) and value and isinstance(value[0], dict)
    }
    if has_fields:
        return [top]
    if len(lists) > 1 and not any("image" in name.casefold() for records in lists.values() for name in records[0]):
        return [{"image": name, "questions": records} for name, records in lists.items()]
    if not lists and all(isinstance(value, str | None) for value in top.values()):
        return [{KEY_COLUMN: name, "answer": answer} for name, answer in top.items()]
    return next(iter(lists.values())) if len(lists) == 1 else [top]
