"""A mutant for each training question: MUTANT's published ones, or our stand-in edits."""

import re
from pathlib import Path

import msgspec
import numpy as np

from vqaood.errors import UserError
from vqaood.io.public_files import require_files
from vqaood.io.reading import read_plain
from vqaood.structures.questions import Question, Questions, image_key
from vqaood.structures.wording import words_of

_AUXILIARY = re.compile(
    r"(is|are|was|were|do|does|did|has|have|can|could|will|would|should)\b(?!\s*n[o']t\b|')", re.IGNORECASE
)
_OPPOSITE = {"yes": "no", "no": "yes"}


class _Mutant(msgspec.Struct, gc=False):
    img_id: int | str
    sent: str
    label: dict[str, float]
    orig_img_id: int | str
    orig_sent: str


def published_mutants(path: Path, questions: Questions) -> Questions:
    """Each question takes the first record that edits it. One with none is its own twin."""
    require_files([path])
    records = read_plain(path, list[_Mutant])
    edits = {
        (image_key(str(each.orig_img_id)), words_of(each.orig_sent)): each
        for each in reversed(records)
        if (each.img_id, each.sent) != (each.orig_img_id, each.orig_sent)
    }
    rows = questions.records()
    found = [edits.get((image_key(row.image), words_of(row.text))) for row in rows]
    if not any(found):
        raise UserError(
            f"None of the {len(records):,} records in {path} edits one of the {len(rows):,} training questions."
        )
    twins = [
        Question(row.id, str(each.img_id), each.sent, each.label, 0, None) if each else row
        for row, each in zip(rows, found, strict=True)
    ]
    return Questions.of({"twins": twins})


def negated(questions: Questions, hinted: np.ndarray, can_negate: bool) -> tuple[Questions, np.ndarray]:
    """The twins, and which of them lose their hinted regions.

    A hinted "yes" becomes "no" without its regions. Any other yes or no is negated. Any other hinted question has no
    answer without its regions.
    """
    rows, blanked = questions.records(), hinted.copy()
    for number, row in enumerate(rows):
        opening = _AUXILIARY.match(row.text) if can_negate else None
        if row.main_answer in _OPPOSITE and not (hinted[number] and row.main_answer == "yes"):
            blanked[number] = False
            if opening:
                row.text = f"{opening[0]} not{row.text[opening.end() :]}"
                row.labels = {_OPPOSITE[name]: votes for name, votes in row.labels.items() if name in _OPPOSITE}
        elif hinted[number]:
            row.labels = {"no": row.labels["yes"]} if row.main_answer == "yes" else {}
    return Questions.of({"twins": rows}), blanked
