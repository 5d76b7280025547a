"""A user's own table as questions."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from vqaood.io.cells import MAX_NAME, BadRow, field_id, field_text
from vqaood.io.rows import Row
from vqaood.preparation.questions.columns import ID_COLUMNS, Reading, read_fields
from vqaood.preparation.questions.image_cells import ImageCells
from vqaood.preparation.questions.own_answers import is_never_scored, labels_of, refuse_choices, settle_lists
from vqaood.structures.answers import caseless
from vqaood.structures.questions import Question

FIELDS = ("image", "question", "answer", "answers", "id", "question_type", "answer_type")
# More bad rows than this point to a misread file.
_MOST_BAD_ROWS, _MOST_BAD_SHARE, _BAD_ROWS_NAMED = 3, 0.05, 10


def read_own(
    path: Path,
    name: str,
    reading: Reading,
    remarks: list[str] | None = None,
    images: ImageCells | None = None,
    is_test: bool = False,
) -> list[Question]:
    """Without ids, they are "`name`-1" and so on. A few unusable rows are left out and named, but never of a test."""
    remarks, images = [] if remarks is None else remarks, images or ImageCells()
    usual: dict[str, Sequence[str]] = {field: [field] for field in FIELDS} | {"id": ID_COLUMNS}
    if len(named := reading.columns.keys() & {"answer", "answers"}) == 1:  # The other must not be read in its place.
        del usual[({"answer", "answers"} - named).pop()]
    answers = [field for field in ("answer", "answers") if field in usual]
    rows, own = read_fields(path, usual, reading, [["image"], ["question"], answers])
    if len(answers) == 2:
        refuse_choices(rows, own, path)

    questions, faults = [], list[BadRow]()
    allowed = 0 if is_test else min(max(_MOST_BAD_ROWS, _MOST_BAD_SHARE * len(rows)), (len(rows) - 1) // 2)
    for number, row in enumerate(rows, 1):
        try:
            if not (is_test and is_never_scored(row, own)):
                questions.append(_question(row, own, f"{name}-{number}", images))
        except BadRow as fault:
            faults.append(fault)
            if len(faults) > allowed:
                more = " Too many rows are unusable to leave them out." if len(faults) > 1 else ""
                raise BadRow(f"{faults[0]}{more}") from None
    if faults:
        remarks.append(f"Unusable rows left out of {path}: {len(faults):,}")
        remarks += (f"  {fault}" for fault in faults[:_BAD_ROWS_NAMED])
    if unscored := len(rows) - len(questions) - len(faults):
        remarks.append(f"As in A-OKVQA's own scorer, difficult questions are left out of the test: {unscored:,}")
    if own["id"] == "id" and len({question.id for question in questions}) < len(questions):
        remarks.append(f"The column id of {path} repeats, so it does not name questions. They are numbered instead")
        for number, question in enumerate(questions, 1):
            question.id = f"{name}-{number}"
    remarks += settle_lists(questions, path)
    return questions


def _question(row: Row, own: Mapping[str, str], default_id: str, images: ImageCells) -> Question:
    if row.fault:
        raise BadRow(row.fault)
    values = {field: row.values.get(column) for field, column in own.items()}
    image, text = images.name_of(values["image"], row), field_text(values["question"], row, "question")
    if not (image and text):
        raise BadRow(f"{row.place} has no {'question' if image else 'image'}.")
    own_id = field_id(values["id"], row)
    question_type, answer_type = (
        caseless(field_text(values[field], row, field)) for field in ("question_type", "answer_type")
    )
    name, others = default_id if own_id == "" else own_id, _other_columns(row, own.values())
    return Question(name, image, text, *labels_of(row, own), question_type, answer_type, others or None)


def _other_columns(row: Row, used: Collection[str]) -> dict[str, str]:
    """Those that hold a short text or a number."""
    values = {}
    for name, value in row.values.items():
        if name and name not in used:
            with suppress(BadRow):
                values[name] = field_text(value, row, name, MAX_NAME)
    return values
