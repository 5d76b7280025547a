"""Which of a table's columns holds each field of a question."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vqaood.errors import UserError, suggestion
from vqaood.io.rows import KEY_COLUMN, NoColumns, Row, column_name
from vqaood.io.user_tables import read_table
from vqaood.preparation.questions.nested_records import unfolded

ID_COLUMNS = ("question_id", KEY_COLUMN, "id")


class Reading(NamedTuple):
    """What the user says about how to read their tables."""

    columns: Mapping[str, str] = {}  # Their own name for each field.
    encoding: str | None = None


def read_fields(
    path: Path, usual: Mapping[str, Sequence[str]], reading: Reading, required: Sequence[Sequence[str]]
) -> tuple[list[Row], dict[str, str]]:
    """The rows, and the column of each field: the one that --columns gives, or the first of its `usual` names.

    Of each group of fields in `required`, the table must have one.
    """
    for field in reading.columns:
        if field not in usual:
            raise UserError(f"--columns has no field {field!r}. {suggestion(field, usual)}")
    choices = {**usual, **{field: [column_name(name)] for field, name in reading.columns.items()}}

    def lacking(names: set[str]) -> list[str]:
        groups = [*required, *([field] for field in reading.columns)]
        absent = (group[0] for group in groups if all(names.isdisjoint(choices[field]) for field in group))
        return [choices[field][0] for field in dict.fromkeys(absent)]

    try:
        rows = read_table(
            path, lacking, reading.encoding, lambda row: unfolded(row, choices["question"], choices["id"])
        )
    except NoColumns as error:
        raise UserError(f"{error} Otherwise name yours with --columns, as in --columns image=img_name.") from None
    present = set().union(*(row.values for row in rows))
    return rows, {
        field: next((name for name in names if name in present), names[0]) for field, names in choices.items()
    }
