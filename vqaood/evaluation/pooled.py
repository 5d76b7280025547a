"""Three scores that answering by a prior, or against it, cannot raise. They are over all reported questions."""

from collections.abc import Callable, Sequence

import numpy as np
import regex

from vqaood.evaluation.statistic import Statistic
from vqaood.structures.answers import lenient
from vqaood.structures.questions import Column, Questions, image_key
from vqaood.structures.wording import squeezed

YES_NO, PRIOR_FREE, PAIRS = POOLED_METRICS = ("yes_no", "prior_free", "pairs")
_LEAST_CLASS = 5
_PUNCTUATION = regex.compile(r"\p{P}+")


def pooled_statistics(test_sets: Sequence[Questions]) -> dict[str, Statistic]:
    """Over the sets' questions, end to end. One that an earlier set also asks counts once.

    A score with no questions behind it is left out.
    """

    def joined(columns: list[Column], rewrite: Callable[[str], str] = str) -> Column:
        return Column.joined(columns).rewritten(rewrite)

    answers = joined([each.main_answers() for each in test_sets], lenient)
    words = joined([each.texts for each in test_sets], lambda text: squeezed(_PUNCTUATION.sub("", text)))
    types, images = joined([each.question_types for each in test_sets]), [each.images for each in test_sets]
    has_text, sets = words.map(bool, bool), np.repeat(np.arange(len(test_sets)), [*map(len, test_sets)])
    content = joined(images, image_key).hashes() + words.hashes() * np.uint64(3) + answers.hashes() * np.uint64(5)
    _, first, same = np.unique(content, return_index=True, return_inverse=True)
    counted = answers.map(bool, bool) & ((sets[first][same] == sets) | ~has_text)

    def is_common(kinds: np.ndarray) -> np.ndarray:
        _, classes = np.unique(types.codes.astype(np.int64) << 32 | kinds, return_inverse=True)
        return np.bincount(classes, counted)[classes] >= _LEAST_CLASS

    kinds = np.where(is_common(answers.codes), answers.codes, len(answers.names))
    statistics = {
        YES_NO: Statistic.over(counted & is_yes_or_no(answers), np.zeros_like(sets), answers.codes),
        PRIOR_FREE: Statistic.over(counted & is_common(kinds), types.codes, kinds),
        PAIRS: Statistic.over(counted & has_text, words.codes, answers.codes, in_pairs=True),
    }
    return {name: statistic for name, statistic in statistics.items() if len(statistic.rows)}


def is_yes_or_no(answers: Column) -> np.ndarray:
    return answers.map(lambda answer: lenient(answer) in ("yes", "no"), bool)
