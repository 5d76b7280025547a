"""A user's own table as questions."""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vqaood.errors import UserError
from vqaood.io.user_tables import Row, WholeNumber
from vqaood.preparation.questions.columns import ID_COLUMNS, read_fields
from vqaood.structures.answers import caseless
from vqaood.structures.questions import Question

FIELDS = ("image", "question", "answer", "answers", "id", "question_type", "answer_type")
# With fewer references, leaving one out can never earn full marks, so each is simply accepted.
LEAST_PANEL = 4
_OPENING_WORDS, _COMMON_OPENING = 2, 100


def read_own(path: Path, name: str, columns: Mapping[str, str]) -> list[Question]:
    """`columns` gives the file's own names for some of FIELDS. Without ids, they are "`name`-1" and so on."""
    usual: dict[str, Sequence[str]] = {field: [field] for field in FIELDS} | {"id": ID_COLUMNS}
    if len(named := columns.keys() & {"answer", "answers"}) == 1:  # The other must not be read in its place.
        del usual[({"answer", "answers"} - named).pop()]
    answers = [field for field in ("answer", "answers") if field in usual]
    rows, own = read_fields(path, usual, columns, [["image"], ["question"], answers])
    return [_question(row, own, f"{name}-{number}") for number, row in enumerate(rows, 1)]


def _question(row: Row, own: Mapping[str, str], default_id: str) -> Question:
    values = {field: row.values.get(column) for field, column in own.items()}
    texts = {field: field_text(value, row, field) for field, value in values.items() if field != "answers"}
    references = [caseless(answer) for answer in _listed(values.get("answers"), row) or [texts.get("answer", "")]]
    votes = Counter(filter(None, references))
    for field, present in (("image", texts["image"]), ("question", texts["question"]), ("answer", votes)):
        if not present:
            raise UserError(f"{row.place} has no {field}.")
    is_panel = votes.total() >= LEAST_PANEL
    return Question(
        id=int(values["id"]) if isinstance(values["id"], WholeNumber) else texts["id"] or default_id,
        image=image_name(texts["image"]),
        text=texts["question"],
        labels={answer: count if is_panel else 1 for answer, count in votes.items()},
        annotators=votes.total() if is_panel else 1,
        main_answer=votes.most_common(1)[0][0],
        question_type=caseless(texts["question_type"]),
        answer_type=caseless(texts["answer_type"]),
    )


def image_name(text: str) -> str:
    return posixpath.normpath(text.replace("\\", "/"))


def field_text(value: Any, row: Row, field: str) -> str:
    if isinstance(value, list | dict):
        advice = " Put several answers in a column named answers." if field == "answer" else ""
        raise UserError(f"{row.place}: its {field} is a list or an object, not text.{advice}")
    return "" if value is None else str(value).strip()


def _listed(value: Any, row: Row) -> list[str]:
    """A JSON list, of text or of VQA's {"answer": ...}. In CSV, that list as JSON or as pandas writes it."""
    if isinstance(value, str) and value.strip():
        source = value.strip()
        try:
            parsed = ast.parse(source, mode="eval").body
            if isinstance(parsed, ast.List):
                # A bare number keeps its spelling.
                value = [
                    ast.get_source_segment(source, item)
                    if isinstance(ast.literal_eval(item), float)
                    else ast.literal_eval(item)
                    for item in parsed.elts
                ]
        except (SyntaxError, ValueError):
            pass
        if not isinstance(value, list):
            raise UserError(
                f'{row.place}: answers must be a list, such as ["red", "pink"], and is {source[:40]!r}. '
                "If each question has one answer, use --columns answer=answers."
            )
    items = value if isinstance(value, list) else []
    return [field_text(item.get("answer") if isinstance(item, dict) else item, row, "answers") for item in items]


def derive_question_types(questions: Sequence[Question], training: Sequence[Question]) -> int:
    """Fill in missing types: the first two words if many training questions open so, else the first."""

    def opening(question: Question) -> list[str]:
        return re.findall(r"\w+", caseless(question.text))[:_OPENING_WORDS]

    untyped = [question for question in questions if not question.question_type]
    counts = Counter(tuple(opening(question)) for question in training) if untyped else Counter()
    for question in untyped:
        words = opening(question)
        question.question_type = " ".join(words if counts[tuple(words)] >= _COMMON_OPENING else words[:1])
    return len(untyped)
