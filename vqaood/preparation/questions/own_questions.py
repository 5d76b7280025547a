"""A user's own table as questions."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from vqaood.errors import UserError
from vqaood.io.cells import BadRow, field_id, field_text, parsed_list
from vqaood.io.rows import Row
from vqaood.preparation.questions.aokvqa_json import DIFFICULT, aokvqa_labels
from vqaood.preparation.questions.columns import ID_COLUMNS, Reading, read_fields
from vqaood.preparation.questions.image_cells import ImageCells
from vqaood.structures.answers import caseless
from vqaood.structures.questions import Question

FIELDS = ("image", "question", "answer", "answers", "id", "question_type", "answer_type")
# With fewer references, leaving one out can never earn full marks, so each is simply accepted.
LEAST_PANEL = 4
MAX_REFERENCES = 100
# More bad rows than this point to a misread file.
_MOST_BAD_ROWS, _MOST_BAD_SHARE, _BAD_ROWS_NAMED = 3, 0.05, 10
_ALTERNATIVES = re.compile(r"[^\W\d]{2}\)?#\(?[^\W\d]{2}")
_OPTIONAL = re.compile(r"(?<![^\s#])\((.*?)\)")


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
        _refuse_choices(rows, own, path)

    questions, faults, difficult = [], list[BadRow](), 0
    for number, row in enumerate(rows, 1):
        try:
            if (
                is_test
                and str(row.values.get(DIFFICULT)).casefold() == "true"
                and own.get("answers") == "direct_answers"
            ):
                difficult += 1
            else:
                questions.append(_question(row, own, f"{name}-{number}", images))
        except BadRow as fault:
            faults.append(fault)
            if (
                is_test
                or len(faults) > max(_MOST_BAD_ROWS, _MOST_BAD_SHARE * len(rows))
                or 2 * len(faults) >= len(rows)
            ):
                raise BadRow(
                    f"{faults[0]}{' Too many rows are unusable to leave them out.' * (len(faults) > 1)}"
                ) from None
    if faults:
        remarks += [
            f"Unusable rows left out of {path}: {len(faults):,}",
            *(f"  {each}" for each in faults[:_BAD_ROWS_NAMED]),
        ]
    if own["id"] == "id" and len({question.id for question in questions}) < len(questions):
        remarks.append(f"The column id of {path} repeats, so it does not name questions. They are numbered instead")
        for number, question in enumerate(questions, 1):
            question.id = f"{name}-{number}"
    panels = [question for question in questions if question.annotators >= LEAST_PANEL]
    if panels and all(len(question.labels) == question.annotators for question in panels):
        remarks.append(
            f"No list of {LEAST_PANEL} or more answers in {path} repeats one. They count as annotators' votes, so none "
            f"earns full marks. If they are alternatives, list at most {LEAST_PANEL - 1}"
        )
    if difficult:
        remarks.append(
            f"As in A-OKVQA's own scorer, questions marked {DIFFICULT} are left out of the test: {difficult:,}"
        )
    if split := _accept_alternatives(questions):
        remarks.append(
            f"As in VQA-Med, '#' separates accepted answers and brackets are optional, in {split:,} rows of {path}"
        )
    return questions


def _refuse_choices(rows: Sequence[Row], own: Mapping[str, str], path: Path) -> None:
    """Annotators agree now and then. A list that never does, beside one answer, may be the choices."""
    both = (row for row in rows if row.values.get(own["answer"]) and row.values.get(own["answers"]))
    with suppress(BadRow):
        lists = [_listed(row.values[own["answers"]], row) for row in islice(both, 1000)]
        if any(len(each) > 1 for each in lists) and all(len(set(each)) == len(each) for each in lists):
            raise UserError(
                f"{path} has both answer and answers, which may be the choices. Say which is right: --columns "
                "answer=answer, or --columns answers=answers."
            )


def _question(row: Row, own: Mapping[str, str], default_id: str, images: ImageCells) -> Question:
    if row.fault:
        raise BadRow(row.fault)
    values = {field: row.values.get(column) for field, column in own.items()}
    image, text = images.name_of(values["image"], row), field_text(values["question"], row, "question")
    votes = Counter(
        filter(None, map(caseless, _listed(values.get("answers"), row) or [_single(values.get("answer"), row)]))
    )
    for field, present in (("image", image), ("question", text), ("answer", votes)):
        if not present:
            raise BadRow(f"{row.place} has no {field}.")
    if len(votes) > MAX_REFERENCES:
        raise BadRow(f"{row.place} has {len(votes):,} different answers, and the limit is {MAX_REFERENCES}.")
    labels: dict[str, float] = dict(votes)
    if DIFFICULT in row.values and own.get("answers") == "direct_answers":
        labels, annotators = aokvqa_labels(votes), 0
    elif (annotators := votes.total()) < LEAST_PANEL:
        labels, annotators = dict.fromkeys(votes, 1), 1
    own_id = field_id(values["id"], row)
    kinds = (caseless(field_text(values[field], row, field)) for field in ("question_type", "answer_type"))
    return Question(
        default_id if own_id == "" else own_id,
        image,
        text,
        labels,
        annotators,
        max(votes, key=votes.__getitem__),
        *kinds,
    )


def _single(value: Any, row: Row) -> str:
    if isinstance(value, list) or (
        isinstance(value, str) and re.match(r"""\s*\[\s*['"]""", value) and parsed_list(value)
    ):
        raise BadRow(
            f"{row.place}: its answer is a list. Put several in a column named answers, or give --columns answers=NAME."
        )
    return field_text(value, row, "answer")


def _listed(value: Any, row: Row) -> list[str]:
    """A list of text, or of VQA's {"answer": ...}."""
    if isinstance(value, str) and value.strip():
        if (items := parsed_list(value)) is None:
            raise BadRow(
                f'{row.place}: answers must be a list, such as ["red", "pink"], and is {value.strip()[:40]!r}. '
                "If each question has one answer, use --columns answer=answers."
            )
        value = items
    items = value if isinstance(value, list) else []
    return [field_text(item.get("answer") if isinstance(item, dict) else item, row, "answers") for item in items]


def _accept_alternatives(questions: Sequence[Question]) -> int:
    """Only in a file that has a '#' between two words. The answer as it was written stays accepted too."""
    singles = [question for question in questions if question.annotators == 1 and len(question.labels) == 1]
    if not any(_ALTERNATIVES.search(str(question.main_answer)) for question in singles):
        return 0
    for question in singles:
        text = str(question.main_answer)
        parts = text.split("#")[: MAX_REFERENCES // 4] if _ALTERNATIVES.search(text) else [text]
        forms = (" ".join(_OPTIONAL.sub(kept, part).split()) for part in parts for kept in (r"\g<0>", "", r"\1"))
        question.labels = dict.fromkeys([*filter(None, forms), *question.labels], 1)
        question.main_answer = next(iter(question.labels))
    return sum(len(question.labels) > 1 for question in singles)
