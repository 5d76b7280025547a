"""A-OKVQA's direct answers. Its scorer gives min(matches / 3, 1), and leaves out the questions marked difficult."""

from collections import Counter

import msgspec

from vqaood.structures.questions import Question

DIFFICULT = "difficult_direct_answer"


def aokvqa_labels(votes: Counter[str]) -> dict[str, float]:
    return {answer: min(count / 3, 1) for answer, count in votes.items()}


class AOKVQARecord(msgspec.Struct, gc=False):
    question_id: int | str
    image_id: int | str
    question: str
    direct_answers: list[str]
    difficult_direct_answer: bool = False

    def to_questions(self) -> list[Question]:
        if self.difficult_direct_answer:
            return []
        votes = Counter(self.direct_answers)
        main = max(votes, key=votes.__getitem__, default=None)
        return [Question(self.question_id, str(self.image_id), self.question, aokvqa_labels(votes), 0, main)]
