"""VQA v2 and VQA-CP: questions and annotations in separate files, joined by id."""

from collections import Counter
from typing import Annotated

import msgspec

from vqaood.errors import UserError, examples
from vqaood.structures.answers import normalize
from vqaood.structures.benchmarks import REPHRASING_OF
from vqaood.structures.questions import Question


class Asked(msgspec.Struct, gc=False):
    question_id: int | str
    image_id: int | str
    question: str
    rephrasing_of: int | str | None = None  # In VQA-Rephrasings, the original's id.


class _Vote(msgspec.Struct, gc=False):
    answer: str


class Annotation(msgspec.Struct, gc=False):
    question_id: int | str
    answers: Annotated[list[_Vote], msgspec.Meta(min_length=1)]
    image_id: int | str = ""
    multiple_choice_answer: str | None = None
    question_type: str = ""
    answer_type: str = ""

    def to_questions(self) -> list[Question]:
        """The question without its text, which `add_texts` fills in."""
        votes: dict[str, float] = {}
        for vote in self.answers:
            votes[vote.answer] = votes.get(vote.answer, 0) + 1
        main = self.multiple_choice_answer
        if main is None:
            main = max(votes, key=votes.__getitem__)
        # One reference is scored by exact match, so its spelling must reach the answer list.
        main = normalize(main) if len(self.answers) > 1 else self.answers[0].answer
        kinds = self.question_type, self.answer_type
        return [Question(self.question_id, str(self.image_id), "", votes, len(self.answers), main, *kinds)]


def add_texts(annotated: list[Question], asked: list[Asked], files: str) -> None:
    by_id = {str(record.question_id): record for record in asked}
    if len(by_id) < len(asked):
        counts = Counter(str(record.question_id) for record in asked)
        repeated = [name for name, count in counts.items() if count > 1]
        raise UserError(f"{files}: {len(repeated):,} question ids are repeated: {examples(repeated)}.")
    labelled = {str(question.id) for question in annotated}
    for lacking, names in (("annotation", by_id.keys() - labelled), ("question", labelled - by_id.keys())):
        if names:
            raise UserError(
                f"{files}: {len(names):,} ids have no {lacking} ({examples(sorted(names))}). "
                "Give the questions file and the annotations file of the same split."
            )
    for question in annotated:
        record = by_id[str(question.id)]
        if question.image not in ("", str(record.image_id)):
            raise UserError(
                f"{files}: question {question.id} is about image {record.image_id}, and its annotation "
                f"about {question.image}."
            )
        question.image, question.text = str(record.image_id), record.question
        if record.rephrasing_of is not None:
            question.metadata = (question.metadata or {}) | {REPHRASING_OF: str(record.rephrasing_of)}
