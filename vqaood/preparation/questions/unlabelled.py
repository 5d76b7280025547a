"""Questions with no answers: a user's own table, or a test file in VQA's, GQA's or LXMERT's layout."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from vqaood.errors import UserError, examples
from vqaood.io.cells import field_id, field_text
from vqaood.io.rows import KEY_COLUMN
from vqaood.preparation.questions.columns import ID_COLUMNS, Reading, read_fields
from vqaood.preparation.questions.image_cells import ImageCells

_COLUMNS = {"image": ("image", "image_id", "imageid", "img_id"), "question": ("question", "sent"), "id": ID_COLUMNS}


class Unlabelled(NamedTuple):
    ids: list[int | str]  # Row numbers, if the files have none.
    images: list[str]
    texts: list[str]
    keyed_by_id: bool  # As GQA's files are.


def read_unlabelled(
    paths: Sequence[Path], reading: Reading | None = None, need_ids: bool = False, images: ImageCells | None = None
) -> Unlabelled:
    found, images = Unlabelled([], [], [], False), images or ImageCells()
    for path in paths:
        rows, own = read_fields(path, _COLUMNS, reading or Reading(), [["image"], ["question"]])
        found = found._replace(keyed_by_id=found.keyed_by_id or own["id"] == KEY_COLUMN)
        for row in rows:
            if row.fault:
                raise UserError(row.fault)
            image, text, name = (row.values.get(own[field]) for field in ("image", "question", "id"))
            image, text, name = images.name_of(image, row), field_text(text, row, "question"), field_id(name, row)
            for field, value in (("image", image), ("question", text), *[("id", name)] * need_ids):
                if value == "":
                    raise UserError(f"{row.place} has no {field}.")
            found.ids.append(len(found.ids) + 1 if name == "" else name)
            found.images.append(image)
            found.texts.append(text)
    if repeated := [name for name, count in Counter(map(str, found.ids)).items() if count > 1]:
        raise UserError(f"{len(repeated):,} question ids occur more than once: {examples(repeated)}.")
    return found
