"""LXMERT's lists of questions, whose labels are soft scores."""

from typing import Annotated

import msgspec

from vqaood.errors import UserError
from vqaood.structures.questions import Question

Score = Annotated[float, msgspec.Meta(ge=0, le=1)]


class LXMERTRecord(msgspec.Struct, gc=False):
    question_id: int | str
    img_id: int | str
    sent: str
    label: dict[str, Score] = {}
    question_type: str = ""
    answer_type: str = ""

    def to_questions(self) -> list[Question]:
        main = max(sorted(self.label), key=self.label.__getitem__, default=None)
        kinds = self.question_type, self.answer_type
        return [Question(self.question_id, str(self.img_id), self.sent, self.label, 0, main, *kinds)]


class LXMERTGroup(msgspec.Struct, gc=False):
    """An image's questions by source, as in LXMERT's pre-training files and PathVQA's. Captions have no labels."""

    img_id: int | str
    sentf: dict[str, list[str]]
    labelf: dict[str, list[dict[str, Score]]]

    def to_questions(self) -> list[Question]:
        questions = []
        for source, labels in self.labelf.items():
            if len(texts := self.sentf.get(source, [])) != len(labels):
                raise UserError(f"Image {self.img_id!r} has {len(texts)} {source} questions and {len(labels)} labels.")
            for number, (text, label) in enumerate(zip(texts, labels, strict=True), 1):
                questions += LXMERTRecord(f"{self.img_id}-{source}-{number}", self.img_id, text, label).to_questions()
        return questions
