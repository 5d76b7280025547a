"""Tables with a header row somewhere near the top: CSV and its relatives, and Excel."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from vqaood.errors import UserError, examples, first_line
from vqaood.io.extras import reader_for
from vqaood.io.reading import check_expansion
from vqaood.io.rows import Lacking, NoColumns, Row, as_cell, column_name

MAX_FIELD = 64 << 20
_SEPARATORS = ",;\t|"
_HEADER_WITHIN, _HEADER_CHARACTERS = 20, 1 << 20  # Titles and notes may come first.
Line = tuple[str, list[Any]]  # Its place, and its cells.


class _BadQuotes(UserError):
    pass


def csv_rows(text: str, path: Path, lacking: Lacking) -> list[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FIELD))
    starts = {each: islice(_reader(text[:_HEADER_CHARACTERS], each), _HEADER_WITHIN) for each in _SEPARATORS}
    separator, header = _best_header(starts, path, lacking)[0]
    advice = f" Give every row all its fields, and put quotes around text that holds {separator!r}."
    try:
        return list(_under(header, _lines(text, separator, len(header), path, csv.QUOTE_MINIMAL), advice))
    except _BadQuotes:
        if separator != "\t":
            raise
    # Many programs write TSV with no quoting at all, so that a quote is just a letter.
    return list(_under(header, _lines(text, separator, len(header), path, csv.QUOTE_NONE), advice))


def excel_rows(data: bytes, path: Path, lacking: Lacking) -> list[Row]:
    openpyxl = reader_for(path, "openpyxl")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_expansion(path, sum(member.file_size for member in archive.infolist()))
        sheets = {
            sheet.title: sheet for sheet in openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        }
        for sheet in sheets.values():
            sheet.reset_dimensions()  # Some programs record them wrongly.
        (title, header), *others = _best_header(
            {title: islice(sheet.values, _HEADER_WITHIN) for title, sheet in sheets.items()}, path, lacking
        )
        if others:
            raise UserError(f"{path} has the columns on the sheets {title!r} and {others[0][0]!r}. Keep one in a file.")
        lines = (
            (f"{path}, row {number}", [*map(_as_shown, cells), *[None] * (len(header) - len(cells))])
            for number, cells in enumerate(sheets[title].rows, 1)
        )
        # In a sheet, a note beside the table has moved no other cell.
        return list(_under(header, ((place, cells[: len(header)]) for place, cells in lines)))
    except UserError:
        raise
    except Exception as error:  # Damaged input surfaces as almost any type.
        raise UserError(f"{path} cannot be read as an Excel workbook: {first_line(error)}") from error


def _as_shown(cell: Any) -> Any:
    if isinstance(cell.value, int | float) and (percent := re.fullmatch(r"0\.?(0*)%", cell.number_format or "")):
        return f"{cell.value:.{len(percent[1])}%}"
    return as_cell(cell.value)


def _reader(text: str, separator: str, **options: Any) -> Any:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, **options)


def _lines(text: str, separator: str, columns: int, path: Path, quoting: Any) -> Iterator[Line]:
    reader, line = _reader(text, separator, strict=True, quoting=quoting), 1
    try:
        for cells in reader:
            if reader.line_num > line:
                pieces = separator.join(cells).splitlines()
                if columns > 1 and all(piece.count(separator) == columns - 1 for piece in pieces if piece):
                    raise _BadQuotes(
                        f"{path}, line {line}: a quote there joins lines {line} to {reader.line_num} into one row, "
                        "though each looks like a row. If the quote is part of the text, write it twice, inside quotes."
                    )
            yield f"{path}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise UserError(
                f"{path}, line {line}: a field is longer than the limit of {MAX_FIELD >> 20} MB."
            ) from error
        raise _BadQuotes(f"{path}, line {line}: its quotes do not pair up ({error}).") from error


def _names(cells: Iterable[Any]) -> list[str]:
    return [column_name(str(cell)[:200]) if cell else "" for cell in cells]


def _best_header(starts: Mapping[str, Iterable[Any]], path: Path, lacking: Lacking) -> list[tuple[str, list[str]]]:
    """Of each way to read the file, the first row that names the required columns. The widest comes first."""
    candidates = [(way, _names(cells)) for way, rows in starts.items() for cells in rows]
    candidates.sort(key=lambda found: (len(lacking(set(found[1]))), -len(found[1])))
    header = candidates[0][1] if candidates else []
    if missing := lacking(set(header)):
        raise NoColumns(path, missing, set(header))
    if len(set(named := [name for name in header if name])) < len(named):
        raise UserError(f"{path} has two columns of the same name: {examples(named, 15)}.")
    ways: dict[str, list[str]] = {}
    for way, names in candidates:
        if not lacking(set(names)):
            ways.setdefault(way, names)
    return list(ways.items())


def _under(header: list[str], lines: Iterable[Line], advice: str = "") -> Iterator[Row]:
    started, first = False, next(number for number, name in enumerate(header) if name)
    for place, cells in lines:
        # Joined files repeat the header.
        if (
            len(cells) == len(header)
            and _names(cells[first : first + 1]) == [header[first]]
            and _names(cells) == header
        ):
            started = True
        elif started and any(cell and str(cell).strip() for cell in cells):
            # Too many or too few fields may both mean that some have moved to another column.
            is_ragged = len(cells) > len(header) or any(header[len(cells) :])
            fault = f"{place} has {len(cells)} fields, and the header {len(header)}.{advice}" if is_ragged else ""
            yield Row(place, dict(zip(header, cells, strict=False)), fault, is_csv=bool(advice))
