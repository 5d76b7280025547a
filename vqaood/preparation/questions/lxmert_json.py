"""LXMERT's lists of questions, whose labels are soft scores."""

from typing import Annotated

import msgspec

from vqaood.structures.questions import Question

Score = Annotated[float, msgspec.Meta(ge=0, le=1)]


class LXMERTRecord(msgspec.Struct, gc=False):
    question_id: int | str
    img_id: int | str
    sent: str
    label: dict[str, Score] = {}
    question_type: str = ""
    answer_type: str = ""

    def to_question(self) -> Question:
        main = max(sorted(self.label), key=self.label.__getitem__, default=None)
        return Question(
            self.question_id,
            str(self.img_id),
            self.sent,
            self.label,
            0,
            main,
            self.question_type,
            self.answer_type,
        )
