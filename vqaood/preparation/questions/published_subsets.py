"""The id lists by which VQA-CE and VQA-VS mark their parts of a test."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec

from vqaood.errors import UserError, examples
from vqaood.evaluation.shortcuts import COUNTEREXAMPLES, EASY, HARD
from vqaood.io.reading import decode_json, read_plain
from vqaood.structures.benchmarks import SUBSET, VQA_VS_SETS
from vqaood.structures.questions import Question

Ids = list[int | str]


class VQAVSRecord(msgspec.Struct, gc=False):
    """Of test_annotations.json. An answer outside `answers_word` earns nothing."""

    question_id: int | str
    answer_count: dict[str, int]
    answers_word: list[str]
    answer_type: str = ""
    image_id: int | str = ""
    question_type: str = ""

    def to_questions(self) -> list[Question]:
        votes: dict[str, float] = {
            name: count for name, count in self.answer_count.items() if name in self.answers_word
        }
        main, kinds = max(votes, key=votes.__getitem__, default=None), (self.question_type, self.answer_type)
        return [
            Question(self.question_id, str(self.image_id), "", votes, sum(self.answer_count.values()), main, *kinds)
        ]


def mark_vqa_vs(questions: Sequence[Question], top: Mapping[str, msgspec.Raw], path: Path) -> None:
    keys = {name: f"{name.replace('+', '')}_qid" for name in VQA_VS_SETS}
    if missing := [key for key in keys.values() if key not in top]:
        raise UserError(f"{path} has VQA-VS's records, but lacks its lists {examples(missing)}.")
    _mark(questions, {name: decode_json(top[key], Ids, f"{path}, {key},") for name, key in keys.items()}, path)


def mark_vqa_ce(questions: Sequence[Question], files: Sequence[Path]) -> None:
    """`files` are counterexamples.json and hard.json. The rest is easy."""
    counterexamples, hard = files
    if HARD in counterexamples.name.lower() or COUNTEREXAMPLES in hard.name.lower():
        counterexamples, hard = hard, counterexamples
    listed = {
        name: set(map(str, read_plain(path, Ids))) for name, path in ((COUNTEREXAMPLES, counterexamples), (HARD, hard))
    }
    if both := listed[COUNTEREXAMPLES] & listed[HARD]:
        raise UserError(f"{len(both):,} ids are in both {counterexamples} and {hard}: {examples(sorted(both))}.")
    easy = {str(question.id) for question in questions}.difference(*listed.values())
    _mark(questions, listed | {EASY: easy}, f"{counterexamples} and {hard}")


def _mark(questions: Sequence[Question], subsets: Mapping[str, Collection[int | str]], source: object) -> None:
    by_id = {str(question.id): question for question in questions}
    for name, ids in subsets.items():
        if unknown := [each for each in map(str, ids) if each not in by_id]:
            raise UserError(
                f"{len(unknown):,} ids of {source} are not among these questions: {examples(sorted(unknown))}. "
                "Give the annotations of the whole test."
            )
        for question in map(by_id.__getitem__, map(str, ids)):
            question.metadata = (question.metadata or {}) | {SUBSET + name: "yes"}
