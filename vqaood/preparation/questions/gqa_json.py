"""GQA and GQA-OOD: an object keyed by question id."""

import msgspec

from vqaood.structures.questions import Question


class _Groups(msgspec.Struct, gc=False):
    local: str | None = None


class GQARecord(msgspec.Struct, gc=False):
    question: str
    imageId: int | str
    answer: str
    groups: _Groups | None = None

    def to_question(self, question_id: str) -> Question:
        group = self.groups.local if self.groups else None
        return Question(question_id, str(self.imageId), self.question, {self.answer: 1}, 1, self.answer, group or "")
