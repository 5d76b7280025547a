"""Reading anyone's prediction file."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from vqaood.errors import UserError, examples
from vqaood.io.cells import MAX_NAME, field_text
from vqaood.io.rows import KEY_COLUMN, NoColumns, Row, column_name
from vqaood.io.user_tables import named_row, read_table

# Of each list, the first that a file has is read. Only the answer is never guessed.
_IDS = ("question_id", "questionid", "qid", KEY_COLUMN, "id", "index")
_IMAGES = ("image", "image_id", "imageid", "img_id", "img_name")
_TEXTS = ("question", "sent", "prompt", "input")
_ROW_NUMBER = "doc_id"  # lmms-eval's, which is no question's id.
_ANSWERS = re.compile(
    r"answer|text|direct_answer|filtered_resps|"
    r"(\w+_)?(pred|predicted|prediction|response|output|generated|generation|completion|model(?=_ans))(_ans|_answer|_text)?"
)
_MAY_BE_UNUSED = ("answer", "text")  # Any other field that is always empty is a model that never answered.
# What a model that gave no answer is taken to have said. No reference is spelt so.
NO_ANSWER = "\0no answer"
_FAILED = "Failed to obtain answer"  # VLMEvalKit's words.
_SPREADSHEET_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # As predict.py's CSV has it.


class Prediction(NamedTuple):
    """All but the answer may be empty."""

    id: str
    image: str
    text: str  # The question, or a prompt that holds it.
    answer: str
    row: str = ""  # Its question's place in the data set, from 0.
    reference: str = ""  # What the log says the right answer was. It only checks a match.
    confidence: str = ""


def read_predictions(path: Path, answer_field: str | None = None, encoding: str | None = None) -> list[Prediction]:
    def is_answer(name: str) -> bool:
        return name == column_name(answer_field) if answer_field else bool(_ANSWERS.fullmatch(name))

    def lacking(names: set[str]) -> list[str]:
        absent = [answer_field or "answer"] * (not any(map(is_answer, names)))
        return absent + [_IDS[0]] * names.isdisjoint((*_IDS, *_IMAGES, _ROW_NUMBER))

    try:
        rows = read_table(path, lacking, encoding, _with_source)
    except NoColumns as error:
        raise UserError(
            f"{error} A prediction needs an id and an answer. Name the answer's with --answer-field."
        ) from None
    for row in rows:
        if row.fault:
            raise UserError(row.fault)
    present = set().union(*(row.values for row in rows))

    def column(name: str | None) -> list[str]:
        if name is None:
            return [""] * len(rows)
        texts = [_text(row, name) for row in rows]
        return [_SPREADSHEET_GUARD.sub("", text) for text in texts] if rows[0].is_csv else texts

    answers = {name: column(name) for name in sorted(filter(is_answer, present))}
    answers = {name: texts for name, texts in answers.items() if any(texts) or name not in _MAY_BE_UNUSED} or answers
    chosen, *others = answers.values()
    if any(other != chosen for other in others):
        raise UserError(
            f"{path} has several fields that could be the prediction: {examples(answers, 9)}. One may be the "
            f"reference. Choose, as in --answer-field {list(answers)[1]}."
        )
    if "prompt" in present and len(set(column("prompt"))) == 1:  # An instruction, which names no question.
        present.remove("prompt")
    if _ROW_NUMBER not in present:
        present.discard("input")
    keys = (column(next((name for name in names if name in present), None)) for names in (_IDS, _IMAGES, _TEXTS))
    said = (NO_ANSWER if not answer.strip() or answer.startswith(_FAILED) else answer for answer in chosen)
    is_log = _ROW_NUMBER in present
    further = ([_ROW_NUMBER], ["target"] * is_log, ["confidence"])
    rest = (column(next((name for name in names if name in present), None)) for names in further)
    return list(map(Prediction, *keys, said, *rest))


def _with_source(row: Row) -> list[Row]:
    """lmms-eval keeps the question's own record under `doc`."""
    if not isinstance(source := row.values.get("doc"), dict):
        return [row]
    known = {name: value for name, value in named_row(row.place, source).values.items() if name in (*_IDS, *_TEXTS)}
    return [row._replace(values=known | row.values)]


def _text(row: Row, name: str) -> str:
    value: Any = row.values.get(name)
    while isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    # A picture or a list of messages names nothing, and an object in an answer's place is an error report.
    if isinstance(value, dict) or (name in (*_IMAGES, *_TEXTS, "target") and not isinstance(value, str)):
        return ""
    if name in _IMAGES and len(value) > MAX_NAME:
        return ""
    # Space around an answer is for the scoring rule to judge.
    return value if isinstance(value, str) and value.isascii() else field_text(value, row, name)
