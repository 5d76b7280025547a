"""Which of a table's columns holds each field of a question."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from vqaood.errors import UserError, suggestion
from vqaood.io.user_tables import KEY_COLUMN, Row, column_name, read_table

ID_COLUMNS = ("question_id", KEY_COLUMN, "id")


def read_fields(
    path: Path, usual: Mapping[str, Sequence[str]], given: Mapping[str, str], required: Sequence[Sequence[str]]
) -> tuple[list[Row], dict[str, str]]:
    """The rows, and the column of each field: the one `given` by --columns, or the first of its `usual` names.

    Of each group of fields in `required`, the table must have one.
    """
    for field in given:
        if field not in usual:
            raise UserError(f"--columns has no field {field!r}. {suggestion(field, usual)}")
    choices = {**usual, **{field: [column_name(name)] for field, name in given.items()}}

    def lacking(names: set[str]) -> list[str]:
        groups = [*required, *([field] for field in given)]
        absent = (group[0] for group in groups if all(names.isdisjoint(choices[field]) for field in group))
        return [choices[field][0] for field in dict.fromkeys(absent)]

    rows = read_table(path, lacking)
    return rows, {
        field: next((name for name in names if name in rows[0].values), names[0]) for field, names in choices.items()
    }
