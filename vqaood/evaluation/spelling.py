"""When spelling alone costs many questions, saying so."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from vqaood.evaluation.predictions import NO_ANSWER
from vqaood.structures.answers import caseless, normalize
from vqaood.structures.questions import Column, Questions

_LEAST_SHARE, _SAMPLE = 0.03, 3000
Rewrite = Callable[[str], str]


def _without_marks(text: str) -> str:
    return caseless(text).strip(".!。\"'* ")


def _as_number(text: str) -> str:
    return repr(float(text)) if re.fullmatch(r"-?\d{1,15}(\.\d*)?", text := _without_marks(text)) else text


_CAUSES: dict[str, Rewrite] = {
    "case or spacing": caseless,
    "a full stop or quotes": _without_marks,
    "how a number is written": _as_number,
    "punctuation, articles or number words": normalize,
}


def spelling_remarks(questions: Questions, answers: Column, points: np.ndarray) -> list[str]:
    """A line for each cause that leaves many questions with no points, though the prediction is a reference."""
    is_silent = answers.map(NO_ANSWER.__eq__, bool)
    lost, remarks = (points == 0) & ~is_silent, []
    if silent := int(is_silent.sum()):
        remarks.append(f"{silent:,} of {len(lost):,} questions got no answer, and count as wrong.")
    rows = questions.label_rows[labels := np.flatnonzero(lost[questions.label_rows])]
    said, right = answers[rows], questions.label_answers[labels]
    for cause, rewrite in (_CAUSES | _constant_affixes(said, right)).items():
        codes: dict[str, int] = {}
        spelt = [each.map(lambda text: codes.setdefault(rewrite(text), len(codes))) for each in (said, right)]  # noqa: B023
        mended = np.unique(rows[(spelt[0] == spelt[1]) & lost[rows]])
        lost[mended] = False
        if len(mended) >= _LEAST_SHARE * len(lost):
            remarks.append(f"{len(mended):,} of {len(lost):,} questions score 0 only because of {cause}.")
    return remarks


def _constant_affixes(said: Column, right: Column) -> dict[str, Rewrite]:
    """The text that most often stands around a reference in a prediction, or around a prediction in a reference."""
    found: Counter[tuple[str, str]] = Counter()
    step = len(said.codes) // _SAMPLE + 1
    for codes in zip(said.codes[::step].tolist(), right.codes[::step].tolist(), strict=True):
        inner, outer = sorted((_without_marks(said.names[codes[0]]), _without_marks(right.names[codes[1]])), key=len)
        # Within a word or a number it is another answer: "male" and "female", or 1 and 10.
        if inner and inner != outer and (match := re.search(rf"(?<![a-z\d]){re.escape(inner)}(?![a-z\d])", outer)):
            found[outer[: match.start()], outer[match.end() :]] += 1
    if not found:
        return {}
    before, after = found.most_common(1)[0][0]
    cause = f"the constant text in {f'{before[-40:]}…{after[:40]}'!r}"
    return {cause: lambda text: _without_marks(text).removeprefix(before).removesuffix(after)}
