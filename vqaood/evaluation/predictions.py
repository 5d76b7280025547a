"""Anyone's prediction file, lined up with the questions that it answers."""

from pathlib import Path

import msgspec

from vqaood.errors import UserError, examples
from vqaood.io.reading import decode_records, read_text
from vqaood.structures.questions import Column, Questions


class _Prediction(msgspec.Struct, gc=False):
    """A record of VQA's layout, of GQA's, or of language-model tool chains."""

    question_id: int | str | None = None
    questionId: int | str | None = None
    answer: int | str | None = None
    prediction: int | str | None = None
    text: str | None = None


def read_predictions(path: Path) -> dict[str, str]:
    """Answers by question id. An id may be a number or a string."""
    answers: dict[str, str] = {}
    conflicts: dict[str, None] = {}
    for number, record in enumerate(decode_records(read_text(path), _Prediction, path), 1):
        names = {str(name) for name in (record.question_id, record.questionId) if name is not None}
        # A file with two different answer fields may hold the reference beside the prediction.
        given = {str(answer) for answer in (record.answer, record.prediction, record.text) if answer is not None}
        if len(names) != 1 or len(given) != 1:
            raise UserError(
                f"{path}, record {number}: a prediction needs one id (question_id or questionId) and one "
                "answer (answer, prediction or text)."
            )
        name, answer = names.pop(), given.pop()
        if answers.setdefault(name, answer) != answer:
            conflicts[name] = None
    if conflicts:
        raise UserError(f"{path} gives different answers for {len(conflicts):,} ids: {examples(conflicts)}.")
    return answers


def align(answers: dict[str, str], questions: Questions, path: Path) -> Column:
    """The answers in the order of `questions`. Every question must have one."""
    names = questions.ids.values()
    missing = [name for name in names if name not in answers]
    if missing:
        raise UserError(f"{path} lacks {len(missing):,} of the {len(names):,} questions: {examples(missing)}.")
    return Column.of(answers[name] for name in names)
