"""Questions with no answers: a user's own table, or a test file in VQA's, GQA's or LXMERT's layout."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vqaood.datasets.prepare.own_questions import ID_COLUMNS, field_text, image_name
from vqaood.datasets.prepare.table_files import KEY_COLUMN, WholeNumber, column_name, read_table
from vqaood.errors import UserError, examples, suggestion

_COLUMNS = {"image": ("image", "image_id", "imageid", "img_id"), "question": ("question", "sent"), "id": ID_COLUMNS}


class Unlabelled(NamedTuple):
    ids: list[int | str]  # Row numbers, if the files have none.
    images: list[str]
    texts: list[str]
    keyed_by_id: bool  # As GQA's files are.


def read_unlabelled(
    paths: Sequence[Path], columns: Mapping[str, str] | None = None, need_ids: bool = False
) -> Unlabelled:
    choices: dict[str, Sequence[str]] = dict(_COLUMNS)
    for field, name in (columns or {}).items():
        if field not in choices:
            raise UserError(f"--columns has no field {field!r}. {suggestion(field, choices)}")
        choices[field] = [column_name(name)]

    def lacking(names: set[str]) -> list[str]:
        required = dict.fromkeys(["image", "question", *(columns or {})])
        return [choices[field][0] for field in required if names.isdisjoint(choices[field])]

    found = Unlabelled([], [], [], False)
    for path in paths:
        rows = read_table(path, lacking)
        own = {
            field: next((name for name in names if name in rows[0].values), names[0])
            for field, names in choices.items()
        }
        found = found._replace(keyed_by_id=found.keyed_by_id or own["id"] == KEY_COLUMN)
        for row in rows:
            texts = {field: field_text(row.values.get(name), row, field) for field, name in own.items()}
            for field in ("image", "question", *["id"] * need_ids):
                if not texts[field]:
                    raise UserError(f"{row.place} has no {field}.")
            is_number = isinstance(row.values.get(own["id"]), WholeNumber)
            found.ids.append(int(texts["id"]) if is_number else texts["id"] or len(found.ids) + 1)
            found.images.append(image_name(texts["image"]))
            found.texts.append(texts["question"])
    if repeated := [name for name, count in Counter(map(str, found.ids)).items() if count > 1]:
        raise UserError(f"{len(repeated):,} question ids occur more than once: {examples(repeated)}.")
    return found
