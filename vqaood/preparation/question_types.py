"""Question types for data that has none, from the words that say what is being asked."""

import os
from collections import Counter
from collections.abc import Sequence
from functools import cache

import regex

from vqaood.structures.answers import caseless
from vqaood.structures.questions import Question
from vqaood.structures.scripts import UNSPACED

# A word, with its vowel marks; or one letter of a script that puts no spaces between words.
_UNIT = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[[\w\p{{M}}]--[{UNSPACED}]]+", regex.VERSION1)
# These languages mostly put the asking word last.
_ASKS_LAST = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")
_COMMON_PAIR, _LEAST_SHARE, _LEAST_PROMPT = 100, 0.001, 5
_RARE = "(other)"


def derive_question_types(questions: Sequence[Question], training: Sequence[Question]) -> int:
    """Fill in missing types: the first two words if many training questions open so, else the first.

    A type needs a thousandth of the training questions, so there are never many.
    """
    untyped = [question for question in questions if not question.question_type]
    if not untyped:
        return 0
    before, after = _shared_prompt({question.text for question in training})

    @cache
    def cue(text: str) -> tuple[str, ...]:
        text = text.removeprefix(before).removesuffix(after)
        units = _UNIT.findall(caseless(text))
        return tuple(units[:-3:-1] if _ASKS_LAST.search(text) else units[:2])

    pairs = Counter(cue(question.text) for question in training)
    singles = Counter(cue(question.text)[:1] for question in training)
    least = _LEAST_SHARE * len(training)
    for question in untyped:
        words = cue(question.text)
        words = words if pairs[words] >= max(_COMMON_PAIR, least) else words[:1]
        in_order = words[::-1] if _ASKS_LAST.search(question.text) else words
        question.question_type = " ".join(in_order) if singles[words[:1]] >= least else _RARE
    return len(untyped)


def _shared_prompt(texts: set[str]) -> tuple[str, str]:
    """Whole sentences that stand before, and after, every question."""
    start, end = (os.path.commonprefix([text[::step] for text in texts])[::step] for step in (1, -1))
    before = regex.match(r"(?s).*[.:\n。：]\s*", start) if len(texts) > 1 else None
    after = regex.search(r"(?s)(?<=[?？\n]).*", end) if len(texts) > 1 else None
    return before[0] if before else "", after[0] if after and len(after[0]) >= _LEAST_PROMPT else ""
