"""Scores of single questions, from 0 to 1."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vqaood.structures.answers import caseless, credit, lenient, normalize, normalize_punctuation, trim
from vqaood.structures.questions import Column, Questions


class Spelling(NamedTuple):
    """How a prediction and a reference are each rewritten before they are compared."""

    prediction: Callable[[str], str]
    reference: Callable[[str], str]


class Rule(NamedTuple):
    """A spelling for each kind of question."""

    single: Spelling  # One reference answer, or soft scores.
    unanimous: Spelling
    divided: Spelling


def _everywhere(rewrite: Callable[[str], str]) -> Rule:
    return Rule(*[Spelling(rewrite, rewrite)] * 3)


_TRIMMED = Spelling(trim, trim)
RULES = {
    "2021": Rule(_TRIMMED, _TRIMMED, Spelling(normalize, normalize)),
    "2017": Rule(_TRIMMED, Spelling(normalize, str), Spelling(normalize, normalize_punctuation)),
    "normalized": _everywhere(normalize),
    "exact": _everywhere(str),
    "caseless": _everywhere(caseless),
    "lenient": _everywhere(lenient),
}


class AnswerKey:
    """The references of some questions under one rule, ready to score any predictions."""

    def __init__(self, questions: Questions, rule: Rule) -> None:
        self._rule, self._size = rule, len(questions)
        self._spellings: dict[str, int] = {}
        rows, labels = questions.label_rows, questions.label_answers
        plain = labels.map(lambda text: self._code(rule.unanimous.reference(text)))
        distinct = np.bincount(np.unique(self._pairs(rows, plain)) >> 32, minlength=self._size)
        self._kinds = np.where(questions.annotators <= 1, 0, np.where(distinct > 1, 2, 1))

        # References that the rule spells alike pool their votes.
        references = self._spell(labels, self._kinds[rows], [spelling.reference for spelling in rule])
        pairs, pooled = np.unique(self._pairs(rows, references), return_inverse=True)
        self._rows, self._answers = pairs >> 32, pairs & 0xFFFFFFFF
        votes = np.bincount(pooled, questions.label_weights, len(pairs))
        self._credit = np.minimum(credit(votes, questions.annotators[self._rows]), 1)

    def score(self, predictions: Column) -> np.ndarray:
        """Each question's score for its predicted answer."""
        spelt = self._spell(predictions, self._kinds, [spelling.prediction for spelling in self._rule])
        return self._best_where(self._answers == spelt[self._rows])

    def best_reachable(self, answers: Sequence[str]) -> np.ndarray:
        """Each question's score for the best of `answers`."""
        offered = [
            self._pairs(kind, np.array([self._code(spelling.prediction(answer)) for answer in answers], int))
            for kind, spelling in enumerate(self._rule)
        ]
        return self._best_where(np.isin(self._pairs(self._kinds[self._rows], self._answers), offered))

    def _best_where(self, chosen: np.ndarray) -> np.ndarray:
        scores = np.zeros(self._size)
        np.maximum.at(scores, self._rows[chosen], self._credit[chosen])
        return scores

    def _code(self, text: str) -> int:
        return self._spellings.setdefault(text, len(self._spellings))

    def _spell(self, texts: Column, kinds: np.ndarray, rewrites: list[Callable[[str], str]]) -> np.ndarray:
        codes = [[self._code(rewrite(name)) for name in texts.names] for rewrite in rewrites]
        return np.array(codes, np.int64)[kinds, texts.codes]

    @staticmethod
    def _pairs(high: np.ndarray | int, low: np.ndarray) -> np.ndarray:
        return np.asarray(high, np.int64) << 32 | low
