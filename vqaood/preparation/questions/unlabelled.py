"""Questions with no answers: a user's own table, or a test file in VQA's, GQA's or LXMERT's layout."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vqaood.errors import UserError, examples
from vqaood.io.user_tables import KEY_COLUMN, WholeNumber
from vqaood.preparation.questions.columns import ID_COLUMNS, read_fields
from vqaood.preparation.questions.own_questions import field_text, image_name

_COLUMNS = {"image": ("image", "image_id", "imageid", "img_id"), "question": ("question", "sent"), "id": ID_COLUMNS}


class Unlabelled(NamedTuple):
    ids: list[int | str]  # Row numbers, if the files have none.
    images: list[str]
    texts: list[str]
    keyed_by_id: bool  # As GQA's files are.


def read_unlabelled(
    paths: Sequence[Path], columns: Mapping[str, str] | None = None, need_ids: bool = False
) -> Unlabelled:
    found = Unlabelled([], [], [], False)
    for path in paths:
        rows, own = read_fields(path, _COLUMNS, columns or {}, [["image"], ["question"]])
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
