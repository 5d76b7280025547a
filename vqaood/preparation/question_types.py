"""Question types for data that has none, from the words that say what is being asked."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import regex

from vqaood.structures.answers import caseless
from vqaood.structures.questions import Question
from vqaood.structures.scripts import UNSPACED
from vqaood.structures.wording import without_prompts

# A word, with its vowel marks; or one letter of a script that puts no spaces between words.
_UNIT = regex.compile(rf"[{UNSPACED}]\p{{M}}*|[[\w\p{{M}}]--[{UNSPACED}]]+", regex.VERSION1)
# These languages put the asking word anywhere. Without one, the closing particle marks a yes-or-no question.
_ASKS_ANYWHERE = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")
_ASKING_WORD = regex.compile(
    "为什么|為什麼|什么|什麼|多少|是否|是不是|有没有|怎|哪|几|幾|谁|誰|何|どこ|だれ|いつ|どれ|どの|どちら|どんな|いくつ|なぜ|"
    "무엇|무슨|뭐|몇|어디|누구|누가|어떤|어느|왜|อะไร|กี่|ที่ไหน|ใคร|ทำไม"
)
_COMMON_PAIR, _LEAST_SHARE = 100, 0.001
_RARE = "(other)"


def derive_question_types(questions: Sequence[Question], training: Sequence[Question]) -> int:
    """Fill in missing types: the first two words if many training questions open so, else the first.

    A type needs a thousandth of the training questions, so there are never many.
    """
    untyped = [question for question in questions if not question.question_type]
    if not untyped:
        return 0
    bare = without_prompts([question.text for question in part] for part in (training, untyped))

    @cache
    def cue(text: str) -> tuple[str, ...]:
        text = caseless(bare(text))
        if not _ASKS_ANYWHERE.search(text):
            return tuple(_UNIT.findall(text)[:2])
        if asking := _ASKING_WORD.search(text):
            return (asking[0], *_UNIT.findall(text[asking.end() :])[:1])
        return ("".join(_UNIT.findall(text)[-1:]),)

    pairs = Counter(cue(question.text) for question in training)
    singles = Counter(cue(question.text)[:1] for question in training)
    least = _LEAST_SHARE * len(training)
    for question in untyped:
        words = cue(question.text)
        words = words if pairs[words] >= max(_COMMON_PAIR, least) else words[:1]
        question.question_type = " ".join(words) if singles[words[:1]] >= least else _RARE
    return len(untyped)
